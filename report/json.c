/* Workloads, rankings and errors as JSON. What is read back too has its JSON in core/. */
#include "core/fields.h"
#include "core/fleet.h"
#include "core/workload_json.h"
#include "report/race_json.h"
#include "report/report.h"

#include <math.h>

static const struct field candidate_fields[] = {
    {FIELD(candidate, host, STRING)},
    {FIELD(candidate, model, STRING)},
    {FIELD_AS("variant", candidate, argument, INT)},
    {FIELD(candidate, runtime, STRING)},
    {FIELD(candidate, device, STRING)},
    {FIELD(candidate, name, STRING)},
    {FIELD(candidate, pci, STRING)},
    {FIELD(candidate, uuid, STRING)},
    {FIELD(candidate, api, WORD), .words = api_words},
    {FIELD(candidate, driver, STRING)},
    {FIELD(candidate, index, INT)},
    {FIELD(candidate, platform_index, INT)},
    {FIELD(candidate, precision, WORD), .words = precision_words},
    {FIELD(candidate, weight_format, STRING)},
    {FIELD(candidate, threads, INT)},
    {FIELD(candidate, cpus, STRING)},
    {FIELD(candidate, latency_ms, NUMBER)},
    {CUSTOM_FIELD("latency_range_ms")},
    {FIELD(candidate, startup_ms, NUMBER)},
    {FIELD(candidate, memory_bytes, COUNT)},
    {FIELD(candidate, cpu_share, NUMBER)},
    {FIELD(candidate, fallback_operator, STRING)},
    {FIELD(candidate, break_even_runs, COUNT)},
    {FIELD(candidate, host_memory_bytes, COUNT)},
    {CUSTOM_FIELD("conversion")},
    {CUSTOM_FIELD("basis")},
    {FIELD(candidate, needs, STRING)},
    {FIELD(candidate, withheld, REASON)},
    {FIELD(candidate, snippet, STRING)},
    {FIELD(candidate, recipe, STRING)},
    {FIELD(candidate, prompt_tokens_per_s, NUMBER)},
    {FIELD(candidate, generate_tokens_per_s, NUMBER)},
    {FIELD(candidate, gpu_layers, INT)},
    {FIELD_AS("fitting_context_tokens", candidate, fitting_context, COUNT)},
    {FIELD(candidate, fitting_weights, STRING)},
    {CUSTOM_FIELD("training")},
    {0},
};

static const struct field layer_cost_fields[] = {
    {FIELD(layer_cost, name, STRING)},
    {FIELD(layer_cost, op, STRING)},
    {FIELD(layer_cost, precision, WORD), .words = precision_words},
    {FIELD_AS("latency_ms", layer_cost, ms, NUMBER)},
    {FIELD(layer_cost, limit, WORD), .words = limit_words},
    {0},
};

static const struct field member_fields[] = {
    {FIELD_AS("host", fleet_host, name, STRING)},
    {FIELD_AS("profile", fleet_host, path, STRING)},
    {FIELD(fleet_host, group, INT)},
    {FIELD(fleet_host, complete, BOOL)},
    {0},
};

static const struct field skipped_fields[] = {
    {FIELD_AS("profile", skipped_profile, path, STRING)},
    {FIELD(skipped_profile, reason, REASON)},
    {0},
};

static const struct field ranking_fields[] = {
    {FIELD(accel_ranking, runtime, STRING)},
    {FIELD(accel_ranking, complete, BOOL)},
    {CUSTOM_FIELD("choice")},
    {CUSTOM_FIELD("offer")},
    {CUSTOM_FIELD("if_converted")},
    {CUSTOM_FIELD("other_runtime")},
    {CUSTOM_FIELD("runtimes")},
    {CUSTOM_FIELD("hosts")},
    {CUSTOM_FIELD("rejected_hosts")},
    {CUSTOM_FIELD("skipped_profiles")},
    {CUSTOM_FIELD("ranking")},
    {CUSTOM_FIELD("rejected")},
    {CUSTOM_FIELD("explanation")},
    {FIELD(accel_ranking, assumptions, NOTES)},
    {FIELD(accel_ranking, warnings, NOTES)},
    {0},
};

char *workload_json(const struct accel_workload *workload)
{
    return json_to_text(workload_to_json(workload), true);
}

static json_t *conversion_json(const struct candidate *candidate)
{
    struct reason way;
    const char *export = candidate->how_to_export;
    /* Its code names what to convert to, and is no reason code. */
    reason_from_text(&way, conversion_words[candidate_conversion(candidate)], "");
    SET_TEXT(way.message, "%s%s%s", export ? export : "",
             export && candidate->conversion ? "; then " : "",
             !candidate->conversion      ? ""
             : candidate->how_to_convert ? candidate->how_to_convert
                                         : "convert it with your runtime's tools");
    return json_reason(&way);
}

static json_t *candidate_json(const struct candidate *candidate)
{
    if (!candidate)
        return json_null();
    json_t *json = fields_write(json_object(), candidate_fields, candidate);
    if (!isnan(candidate->latency_ms))
        json = json_with(json, "latency_range_ms",
                         json_pack("[ff]", candidate->low_ms, candidate->high_ms));
    if (candidate_conversion(candidate))
        json = json_with(json, "conversion", conversion_json(candidate));
    if (candidate->basis)
        json = json_with(json, "basis", json_string(basis_words[candidate->basis]));
    if (candidate->trains)
        json = json_with(
            json, "training",
            json_pack("{ss?sbso}", "autocast",
                      candidate->precision == FP32 ? NULL : precision_words[candidate->precision],
                      "loss_scaling", candidate->loss_scaling, "max_batch",
                      isnan(candidate->max_batch) ? json_null()
                                                  : json_count(candidate->max_batch)));
    json = json_with(json, "settings", json_parse(candidate->settings));
    json = json_with(json, "environment", json_environment(candidate->environment));
    return candidate->rejection.code ? json_with(json, "reason", json_reason(&candidate->rejection))
                                     : json;
}

static json_t *candidates_json(const struct candidate *candidates, size_t first, size_t end)
{
    json_t *array = json_array();
    for (size_t i = first; i < end; i++)
        array = json_push(array, candidate_json(&candidates[i]));
    return array;
}

static json_t *member_json(const struct fleet_host *member)
{
    json_t *json = member->candidate ? candidate_json(member->candidate) : json_object();
    json_t *warnings = json_array();
    FOR_EACH(warning, member->warnings, member->warning_count)
        warnings = json_push(warnings, json_reason(warning));
    json = json_with(fields_write(json, member_fields, member), "warnings", warnings);
    return member->rejection.code ? json_with(json, "reason", json_reason(&member->rejection))
                                  : json;
}

static json_t *with_hosts(json_t *json, const struct accel_ranking *ranking)
{
    /* One machine is written as a fleet of one. */
    struct fleet_host only = {.name = ranking->choice ? ranking->choice->host : "",
                              .candidate = (struct candidate *)ranking->choice,
                              .complete = ranking->complete,
                              .warnings = ranking->warnings.items,
                              .warning_count = ranking->warnings.count};
    const struct fleet alone = {.hosts = &only, .count = ranking->choice != NULL};
    const struct fleet *fleet = ranking->fleet ? ranking->fleet : &alone;
    json_t *lists[] = {json_array(), json_array()}, *skipped = json_array();
    FOR_EACH(member, fleet->hosts, fleet->count) {
        json_t **list = &lists[member->rejection.code != REASON_NONE];
        *list = json_push(*list, member_json(member));
    }
    FOR_EACH(profile, fleet->skipped, fleet->skipped_count)
        skipped = json_push(skipped, fields_write(json_object(), skipped_fields, profile));
    json = json_with(json_with(json, "hosts", lists[0]), "rejected_hosts", lists[1]);
    return json_with(json, "skipped_profiles", skipped);
}

static json_t *breakdown_json(const struct breakdown *breakdown)
{
    json_t *json = json_object(), *layers = json_array();
    char key[32];
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        json = json_with(json, SET_TEXT(key, "%s_ms", limit_words[limit]),
                         json_figure(breakdown->ms_by_limit[limit]));
    for (size_t i = 0; i < breakdown->costliest_count; i++)
        layers = json_push(
            layers, fields_write(json_object(), layer_cost_fields, &breakdown->costliest[i]));
    return json_with(json_with(json, "transfer_ms", json_figure(breakdown->transfer_ms)),
                     "costliest_layers", layers);
}

static json_t *with_error(json_t *json, const struct accel_error *error)
{
    char code[sizeof error->code], message[sizeof error->message];
    SET_TEXT(code, "%.*s", (int)sizeof code - 1, error->code);
    SET_TEXT(message, "%.*s", (int)sizeof message - 1, error->message);
    return json_with(json, "error", json_pack("{ssss}", "code", code, "message", message));
}

char *ranking_json(const struct accel_ranking *ranking)
{
    const struct candidate *choice = ranking->choice;
    json_t *json = choice ? json_document() : with_error(json_document(), &ranking->error);
    json = fields_write(json, ranking_fields, ranking);
    json = json_with(json, "choice", candidate_json(choice));
    json = json_with(json, "offer", candidate_json(ranking->offer));
    json = json_with(json, "if_converted", candidate_json(ranking->if_converted));
    json = json_with(json, "other_runtime", candidate_json(ranking->other_runtime));
    json_t *best_per_runtime = json_array();
    FOR_EACH(leader, ranking->best_per_runtime, ranking->best_per_runtime_count)
        best_per_runtime = json_push(best_per_runtime, candidate_json(*leader));
    json = json_with(json, "runtimes", best_per_runtime);
    json = with_hosts(json, ranking);
    json =
        json_with(json, "ranking", candidates_json(ranking->candidates, 0, ranking->ranked_count));
    json = json_with(json, "rejected",
                     candidates_json(ranking->candidates, ranking->ranked_count, ranking->count));
    if (choice && choice->basis)
        json = json_with(json, "explanation", breakdown_json(&choice->breakdown));
    if (ranking->race)
        json = json_with(json, "race", race_json(ranking->race));
    return json_to_text(json, true);
}

char *error_json(const struct accel_error *error)
{
    return json_to_text(with_error(json_document(), error), true);
}
