#include "report/report.h"

static const struct field entry_fields[] = {
    {FIELD(candidate, model, STRING)},
    {FIELD_AS("variant", candidate, argument, INT)},
    {FIELD(candidate, runtime, STRING)},
    {FIELD(candidate, device, STRING)},
    {FIELD(candidate, api, WORD), .words = api_words},
    {FIELD(candidate, index, INT)},
    {FIELD(candidate, precision, WORD), .words = precision_words},
    {FIELD(candidate, threads, INT)},
    {FIELD_AS("predicted_ms", candidate, latency_ms, NUMBER)},
    {0},
};

static const struct field log_fields[] = {
    {FIELD(race_log, rounds, INT)},
    {FIELD(race_log, wall_time, BOOL)},
    {FIELD(race_log, stored, BOOL)},
    {0},
};

static void entry_to_json(struct json *json, const struct race_entry *entry)
{
    struct reason reason = {0};
    if (entry->result.failure[0])
        reason_set(&reason, REASON_RUN_FAILED, "%s", entry->result.failure);
    fields_write(json, entry_fields, entry->candidate);
    json_put_real(json, "latency_ms", entry->result.latency_ms);
    struct json *runs = json_put_array(json, "runs_ms");
    for (int i = 0; i < entry->run_count; i++)
        json_put_real(runs, NULL, entry->runs_ms[i]);
    fields_put_reason(json, "reason", &reason);
}

void race_to_json(struct json *json, const struct race_log *log)
{
    fields_write(json, log_fields, log);
    struct json *entrants = json_put_array(json, "entrants");
    FOR_EACH(entry, log->entries, log->entry_count)
        entry_to_json(json_put_object(entrants, NULL), entry);
}
