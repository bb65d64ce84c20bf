/* The table of verdicts, and the file of recordings. */
#include "tools/hardware-kit/kit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROW "%-4s  %-34s %s\n"

static const char *const outcome_words[] = {[PASS] = "pass", [FAIL] = "FAIL", [SKIP] = "skip"};
static const char *const recorded_words[] = {[PASS] = "pass", [FAIL] = "fail", [SKIP] = "skip"};

/* Each row is printed at once, so that a run that is killed still shows what it found. */
void verdict(struct kit *kit, const char *check, enum check_result outcome, const char *format, ...)
{
    char figure[400];
    va_list arguments;
    va_start(arguments, format);
    text_vset(figure, sizeof figure, format, arguments);
    va_end(arguments);
    text_trim(figure);
    if (strstr(figure, NO_TIME) || (interrupted && outcome == FAIL))
        outcome = SKIP;
    printf(ROW, outcome_words[outcome], check, anonymize_text(figure));
    fflush(stdout);
    json_array_append_new(at(kit->recordings, "verdicts"),
                          json_pack("{ssssssss}", "step", kit->step, "check", check, "verdict",
                                    recorded_words[outcome], "figure", figure));
}

void remark(const char *check, const char *text)
{
    printf(ROW, "", check, anonymize_text(text_clean(formatted("%s", text))));
    fflush(stdout);
}

size_t summarize(const struct kit *kit)
{
    size_t counts[LENGTH(recorded_words)] = {0}, index;
    json_t *row;
    json_array_foreach(at(kit->recordings, "verdicts"), index, row)
        for (size_t outcome = 0; outcome < LENGTH(counts); outcome++)
            counts[outcome] += has_text(row, "verdict", recorded_words[outcome]);
    printf("\n%zu passed, %zu failed and %zu skipped, in %.0f s.\n", counts[PASS], counts[FAIL],
           counts[SKIP], number_at(kit->recordings, "seconds"));
    return counts[FAIL];
}

json_t *recordings_new(void)
{
    return json_pack("{sisss[]s{}s[]}", "kit", 1, "version", ACCEL_VERSION, "verdicts", "profiles",
                     "runs");
}

const char *record_profile(struct kit *kit, const char *name, json_t *profile)
{
    if (!at(profile, "devices"))
        return NULL;
    const char *path = formatted("%s/%s.json", kit->work, name);
    json_object_set(at(kit->recordings, "profiles"), name, profile);
    return json_dump_file(profile, path, JSON_COMPACT) == 0 ? path : NULL;
}

bool recordings_save(const struct kit *kit)
{
    json_t *copy = anonymize(kit->recordings);
    const bool saved =
        copy && json_dump_file(copy, kit->output, JSON_COMPACT | JSON_REAL_PRECISION(12)) == 0;
    json_decref(copy);
    return saved;
}
