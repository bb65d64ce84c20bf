/* How a race went, and then the answer. */
#include "core/results.h"
#include "report/report.h"
#include "report/text/ranking_tables.h"
#include "report/writer.h"

#include <stdlib.h>

enum { FAILURE_INDENT = 6, LAST_COLUMN = 24 };

static void put_entry(struct writer *out, const struct race_entry *entry, bool named)
{
    const struct candidate *candidate = entry->candidate;
    const struct result *result = &entry->result;
    char range[300] = "", row[600];
    if (!result->failure[0])
        SET_TEXT(range, "(%s-%s)", show_number(result->low_ms).text,
                 show_number(result->high_ms).text);
    SET_TEXT(row, "%-6s %-6s %s %-13s %9s  %s", candidate->device, api_words[candidate->api],
             text_show_pair(candidate_precision_name(candidate),
                            result->failure[0] ? "failed" : show_number(result->latency_ms).text,
                            12)
                 .text,
             range, show_number(candidate->latency_ms).text,
             writer_fit(named ? candidate->model : candidate->runtime, LAST_COLUMN).text);
    writer_put(out, "  %s\n", text_trim(row));
    if (!result->failure[0])
        return;
    writer_put(out, "%*s", FAILURE_INDENT, "");
    writer_wrapped(out, STYLE_WARNING, FAILURE_INDENT, FAILURE_INDENT, "%s", result->failure);
}

static void put_runs(struct writer *out, const struct accel_ranking *ranking)
{
    const struct race_log *log = ranking->race;
    const bool named = ranking->variant_count > 1;
    writer_put(out, "Raced %zu candidate%s for %d round%s%s.\n", log->entry_count,
               log->entry_count == 1 ? "" : "s", log->rounds, log->rounds == 1 ? "" : "s",
               log->stored ? "; later answers use the results" : "");
    writer_styled(out, STYLE_DIM, "  DEVICE ROUTE  PRECISION MS (RANGE)     PREDICTED  %s\n",
                  named ? "FILE" : "RUNTIME");
    FOR_EACH(entry, log->entries, log->entry_count)
        put_entry(out, entry, named);
    if (log->wall_time)
        writer_put(out, "These are wall times. To leave loading out, print latency_ms=N.\n");
    if (ranking->if_converted)
        writer_put(out, "To race a converted copy, make it and name it as another model.\n");
    writer_put(out, "\n");
}

char *race_text(const struct accel_ranking *ranking, unsigned flags)
{
    if (flags & (ACCEL_TEXT_BRIEF | ACCEL_TEXT_WARNINGS))
        return ranking_text(ranking, flags);
    const bool all_failed = reason_code_find(ranking->error.code) == REASON_RACE_FAILED;
    char *answer = all_failed ? NULL : ranking_text(ranking, flags);
    if (!answer && !all_failed)
        return NULL;
    struct writer out;
    writer_open(&out, flags);
    put_runs(&out, ranking);
    if (answer)
        writer_put(&out, "%s", answer);
    else
        writer_styled(&out, STYLE_BAD,
                      "Every run failed, so nothing is stored. Check the command.\n");
    free(answer);
    return writer_close(&out);
}
