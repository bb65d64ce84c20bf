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

static json_t *entrant_json(const struct entrant *entrant)
{
    struct reason reason = {0};
    if (entrant->result.failure[0])
        reason_set(&reason, "run_failed", "%s", entrant->result.failure);
    json_t *runs = json_array();
    for (int i = 0; i < entrant->run_count; i++)
        runs = json_push(runs, json_figure(entrant->runs_ms[i]));
    json_t *json = fields_write(json_object(), entrant_fields, entrant->candidate);
    json = json_with(json, "latency_ms", json_figure(entrant->result.latency_ms));
    return json_with(json_with(json, "runs_ms", runs), "reason", json_reason(&reason));
}

json_t *race_json(const struct race_log *log)
{
    json_t *entrants = json_array();
    FOR_EACH(entrant, log->entrants, log->entrant_count)
        entrants = json_push(entrants, entrant_json(entrant));
    return json_with(fields_write(json_object(), log_fields, log), "entrants", entrants);
}
