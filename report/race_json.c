#include "report/race_json.h"

static const struct field entrant_fields[] = {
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

static json_t *entrant_json(const struct race_entry *entry)
{
    struct reason reason = {0};
    if (entry->result.failure[0])
        reason_set(&reason, REASON_RUN_FAILED, "%s", entry->result.failure);
    json_t *runs = json_array();
    for (int i = 0; i < entry->run_count; i++)
        runs = json_push(runs, json_figure(entry->runs_ms[i]));
    json_t *json = fields_write(json_object(), entrant_fields, entry->candidate);
    json = json_with(json, "latency_ms", json_figure(entry->result.latency_ms));
    return json_with(json_with(json, "runs_ms", runs), "reason", json_reason(&reason));
}

json_t *race_json(const struct race_log *log)
{
    json_t *entries = json_array();
    FOR_EACH(entry, log->entries, log->entry_count)
        entries = json_push(entries, entrant_json(entry));
    return json_with(fields_write(json_object(), log_fields, log), "entrants", entries);
}
