#include "tools/fit/recordings.h"

#include "base/text.h"
#include "core/profile_json.h"
#include "model/model.h"
#include "os/file.h"
#include "select/evaluate.h"
#include "select/rank.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE_BYTES = 1 << 30 };

/* A workload with its options applied; or, with `text` alone, a line of workloads.txt. */
struct named_workload {
    const char *name, *text;
    struct accel_workload *workload;
};

/* A run inherits what it does not say from its case, and that from the file's first line. */
struct scopes {
    const struct json *run, *owner, *head;
};

noreturn void exit_with(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

static void *allocated(void *memory)
{
    require(memory, "out of memory");
    return memory;
}

static const char *kept(struct recordings *recordings, const char *text)
{
    return text ? allocated(arena_copy(&recordings->arena, text, strlen(text) + 1)) : "";
}

static const struct json *inherited(struct scopes scopes, const char *key)
{
    const struct json *value = json_get(scopes.run, key);
    value = value ? value : json_get(scopes.owner, key);
    return value ? value : json_get(scopes.head, key);
}

static char *read_lines(const char *folder, const char *name)
{
    char path[4096], *text;
    size_t length;
    require(
        !os_read_file(SET_TEXT(path, "%s/%s", folder, name), LARGEST_FILE_BYTES, &text, &length),
        "cannot read %s", path);
    return text;
}

static struct named_workload *find_workload(const struct recordings *recordings, const char *name)
{
    FOR_EACH(each, recordings->workloads, recordings->workload_count)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

static struct accel_workload *workload_for(struct recordings *recordings, const char *source,
                                           const struct json *sizes)
{
    struct accel_options options = {
        .batch = (uint32_t)json_integer_or(json_get(sizes, "batch"), 0),
        .prompt = (uint32_t)json_integer_or(json_get(sizes, "prompt"), 0),
        .generate = (uint32_t)json_integer_or(json_get(sizes, "generate"), 0),
        .context = (uint32_t)json_integer_or(json_get(sizes, "context"), 0),
        .train = json_is(json_get(sizes, "train"), JSON_TYPE_TRUE),
        .weights = json_text(json_get(sizes, "weights")),
    };
    char name[256];
    SET_TEXT(name, "%s %u %u %u %u %u %s", source, options.batch, options.prompt, options.generate,
             options.context, options.train, options.weights ? options.weights : "");
    struct named_workload *known = find_workload(recordings, name);
    if (known)
        return known->workload;
    const struct named_workload *saved = find_workload(recordings, source);
    require(saved, "workloads.txt lacks %s", source);
    const struct accel_model model = {.data = saved->text, .bytes = strlen(saved->text)};
    if (strstr(source, ".gguf")) /* It was saved with its sizes. */
        options = (struct accel_options){0};
    struct accel_error error;
    known = allocated(APPEND(recordings->workloads, recordings->workload_count));
    known->name = kept(recordings, name);
    require(!model_read(&model, &options, &known->workload, &error), "%s: %s", name, error.message);
    return known->workload;
}

static bool is_variant(const struct candidate *candidate, const struct recorded_timing *timing)
{
    const char *variant = candidate->conversion == ACCEL_CONVERSION_INT8_STATIC ? "int8_static"
                          : candidate->conversion == ACCEL_CONVERSION_INT8_DYNAMIC
                              ? "int8_dynamic"
                              : precision_words[candidate->precision];
    return candidate->api == timing->api &&
           (timing->from_own_file || !timing->variant[0] ? !candidate->changes_precision
                                                         : strcmp(variant, timing->variant) == 0);
}

/* Returns false if `select` does not offer the timing's variant. `curves` may be NULL. */
static bool find_candidate(struct recorded_timing *timing, struct candidate *found,
                           struct route_curves *curves)
{
    const bool as_is = timing->from_own_file || !timing->variant[0];
    const int precision = word_find(precision_words, timing->variant);
    struct accel_workload *workload = (struct accel_workload *)timing->scenario.workload;
    const struct accel_options options = {.threads = (uint32_t)MAX(timing->threads, 0)};
    const struct rank_request request = {
        .options = &options,
        .runtime = timing->runtime,
        .apis = BIT(timing->api),
        .precisions = as_is ? 0 : BIT(precision == UNKNOWN ? INT8 : precision)};
    struct accel_ranking *ranking;
    select_choose(&(struct rank_query){timing->profile, &workload, 1, &request}, &ranking, NULL);
    require(ranking, "%s: %s cannot be ranked", timing->recording, timing->model);
    *found = (struct candidate){0};
    FOR_EACH(candidate, ranking->candidates, ranking->ranked_count)
        if (!found->provider && is_variant(candidate, timing))
            *found = *candidate;
    const struct rank_input input = {.profile = timing->profile, .workloads = &workload};
    require(!curves || !found->provider ||
                candidate_scenario(&input, found, timing->threads, curves, &timing->scenario),
            "out of memory");
    accel_ranking_free(ranking);
    return found->provider;
}

double timing_predict_ms(const struct recorded_timing *timing)
{
    struct cost cost;
    require(cost_compute(&timing->scenario, &cost), "out of memory");
    return timing->phase == UNKNOWN ? cost.ms : cost.ms_by_phase[timing->phase];
}

struct candidate timing_candidate(const struct recorded_timing *timing)
{
    struct recorded_timing copy = *timing;
    struct candidate candidate;
    require(find_candidate(&copy, &candidate, NULL), "%s is no longer offered", timing->model);
    const double ms = timing_predict_ms(timing), factor = ms / candidate.latency_ms;
    candidate.latency_ms = candidate.cost_ms = ms;
    candidate.low_ms *= factor;
    candidate.high_ms *= factor;
    candidate.threads = timing->threads;
    return candidate;
}

static bool add_timing(struct recordings *recordings, struct recorded_timing timing)
{
    struct candidate candidate;
    struct route_curves curves;
    if (!find_candidate(&timing, &candidate, &curves))
        return false;
    const struct recorded_timing *twin = NULL;
    for (size_t i = recordings->count; i-- && recordings->timings[i].profile == timing.profile;)
        if (recordings->timings[i].threads == timing.threads &&
            recordings->timings[i].api == timing.api)
            twin = &recordings->timings[i];
    timing.scenario.curves =
        twin ? twin->scenario.curves
             : allocated(arena_copy(&recordings->arena, &curves, sizeof curves));
    *(struct recorded_timing *)allocated(APPEND(recordings->timings, recordings->count)) = timing;
    return true;
}

static const struct accel_profile *profile_for(struct recordings *recordings,
                                               const struct json *json, const struct json **latest)
{
    struct accel_error error;
    if (json != *latest)
        require(
            !profile_from_json(
                json, allocated(APPEND(recordings->profiles, recordings->profile_count)), &error),
            "a profile: %s", error.message);
    *latest = json;
    return recordings->profiles[recordings->profile_count - 1];
}

static void read_run(struct recordings *recordings, struct scopes scopes,
                     struct recorded_timing timing)
{
    const char *api = json_text(inherited(scopes, "api")),
               *phase = json_text(inherited(scopes, "phase")),
               *file = json_text(json_get(scopes.run, "file"));
    const struct json *sizes = inherited(scopes, "options");
    timing.variant = kept(recordings, json_text(inherited(scopes, "variant")));
    timing.api = api ? word_find(api_words, api) : ACCEL_API_NATIVE;
    timing.threads = (int)json_integer_or(inherited(scopes, "threads"), UNKNOWN);
    timing.phase = !phase ? UNKNOWN : strcmp(phase, "prompt") == 0 ? PHASE_FORWARD : PHASE_GENERATE;
    timing.ms = json_number(json_get(scopes.run, "ms"));
    timing.scenario.workload =
        workload_for(recordings, kept(recordings, json_text(inherited(scopes, "source"))), sizes);
    bool is_predicted = add_timing(recordings, timing);
    if (file) {
        timing.from_own_file = true;
        timing.scenario.workload = workload_for(recordings, file, sizes);
        is_predicted = add_timing(recordings, timing);
    }
    require(is_predicted && timing.ms > 0, "%s: nothing predicts %s in %s", timing.recording,
            timing.model, timing.variant);
}

static void read_recording(struct recordings *recordings, const char *folder, const char *name)
{
    char *text = read_lines(folder, name);
    struct arena arena = {0};
    struct scopes scopes = {0};
    const struct json *latest_profile = NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        scopes.owner = json_parse(line, strlen(line), &arena, NULL);
        require(scopes.owner, "%s has a line that is no JSON", name);
        scopes.head = scopes.head ? scopes.head : scopes.owner;
        scopes.run = NULL;
        const char *runtime = json_text(inherited(scopes, "runtime"));
        struct recorded_timing timing = {
            .recording = kept(recordings, json_text(json_get(scopes.head, "machine"))),
            .model = kept(recordings, json_text(inherited(scopes, "model"))),
            .condition = kept(recordings, json_text(inherited(scopes, "condition"))),
            .case_number = recordings->count,
            .held_out = json_is(inherited(scopes, "held_out"), JSON_TYPE_TRUE),
            .published = json_is(inherited(scopes, "published"), JSON_TYPE_TRUE),
            .runtime = runtime ? word_find(runtime_words, runtime) : UNKNOWN,
        };
        JSON_FOR_ITEMS(run, json_get(scopes.owner, "runs")) {
            scopes.run = run;
            timing.profile = profile_for(recordings, inherited(scopes, "profile"), &latest_profile);
            read_run(recordings, scopes, timing);
        }
    }
    arena_free(&arena);
    free(text);
}

void recordings_read(struct recordings *recordings, const char *folder)
{
    *recordings = (struct recordings){0};
    char *workloads = read_lines(folder, "workloads.txt");
    for (char *rest = workloads, *line; (line = strsep(&rest, "\n")) && *line;) {
        struct named_workload *saved =
            allocated(APPEND(recordings->workloads, recordings->workload_count));
        saved->name = kept(recordings, strsep(&line, " "));
        saved->text = line;
    }
    char *index = read_lines(folder, "index");
    for (char *rest = index, *name; (name = strsep(&rest, "\n")) && *name;)
        read_recording(recordings, folder, name);
    free(index);
    free(workloads);
}

void recordings_release(struct recordings *recordings)
{
    FOR_EACH(each, recordings->workloads, recordings->workload_count)
        accel_workload_free(each->workload);
    FOR_EACH(profile, recordings->profiles, recordings->profile_count)
        accel_profile_free(*profile);
    free(recordings->workloads);
    free(recordings->profiles);
    free(recordings->timings);
    arena_free(&recordings->arena);
}
