#include "select/candidates.h"

#include "base/cpu_list.h"
#include "base/option_names.h"
#include "base/text.h"
#include "select/threads_choice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A form that the model could be in. */
static const struct form {
    int precision, conversion;
    bool dynamic;
} forms[] = {
    {FP32, ACCEL_CONVERSION_FP32, false},        {FP16, ACCEL_CONVERSION_FP16, false},
    {BF16, ACCEL_CONVERSION_BF16, false},        {INT8, ACCEL_CONVERSION_INT8_STATIC, false},
    {INT8, ACCEL_CONVERSION_INT8_DYNAMIC, true},
};

static void add(struct appraisal *appraisal, const struct candidate *candidate)
{
    struct candidate *place = APPEND(appraisal->ranking->candidates, appraisal->ranking->count);
    if (place)
        *place = *candidate;
    appraisal->out_of_memory |= !place;
}

static bool is_dynamic(const struct accel_workload *workload)
{
    for (size_t i = 0; i < workload->layer_count; i++)
        if (workload->layers[i].dynamic)
            return true;
    return false;
}

/* NULL, with the rejection, if the runtime cannot do it there. */
static const struct engine *engine_for(const struct appraisal *appraisal, const struct form *form,
                                       struct candidate *candidate)
{
    const int runtime = appraisal->runtime;
    const bool emulated = appraisal->route->precisions[form->precision] == SUPPORT_EMULATED;
    const struct engine *engine =
        engine_find(runtime, appraisal->device, appraisal->route, form->precision, form->dynamic);
    if (engine &&
        (!candidate->trains || (engine->training_settings && !emulated && form->precision != INT8)))
        return engine;
    reason_set(&candidate->rejection, "runtime_lacks_precision", "%s does not %s %s%s there",
               runtimes[runtime]->title, candidate->trains ? "train in" : "run",
               form->dynamic ? "dynamic " : "", precision_words[form->precision]);
    return NULL;
}

static bool is_switch(const struct runtime *runtime, const struct engine *engine,
                      const struct accel_workload *workload, const struct form *form)
{
    const bool among_floats = workload->precision != INT8 && form->precision != INT8;
    return workload->training.batch || (runtime->casts && among_floats) ||
           (engine && engine->switch_from & BIT(workload->precision));
}

static void consider(struct appraisal *appraisal, struct candidate candidate,
                     const struct form *form)
{
    const struct question *question = appraisal->question;
    const struct accel_workload *workload = question->workloads[candidate.variant];
    const struct runtime *runtime = runtimes[appraisal->runtime];
    const struct engine *engine = engine_for(appraisal, form, &candidate);
    const unsigned asked = question->request->precisions;
    const bool as_is =
        form->precision == workload->precision && form->dynamic == is_dynamic(workload);
    const bool by_switch = is_switch(runtime, engine, workload, form);
    const bool is_native = appraisal->route->precisions[form->precision] == SUPPORT_NATIVE;
    const bool usual = candidate.trains
                           ? form->precision != INT8
                           : form->precision != BF16 || as_is || (runtime->casts && is_native);
    const bool wanted = asked ? asked & BIT(form->precision) : usual;
    const bool may_convert = (question->workload_count == 1 || appraisal->options->convert) &&
                             (!question->request->without_offers || choice_may_convert(question));
    /* A conversion is offered only where the way is known, or else for the hardware alone. */
    const bool offered =
        runtime->how_to_convert[form->conversion]
            ? engine || !form->dynamic
            : !form->dynamic && (by_switch || asked || appraisal->runtime == ANY_RUNTIME);
    if (!as_is && (workload->keeps_weights || !(wanted && offered && (may_convert || by_switch))))
        return;

    candidate.precision = form->precision;
    candidate.changes_precision = !as_is;
    candidate.weight_format = as_is ? candidate.weight_format : NULL;
    candidate.from_original = !as_is && workload->precision != FP32 && form->precision != FP32;
    candidate.loss_scaling = candidate.trains && form->precision == FP16;
    if (!as_is && !by_switch) {
        candidate.conversion = form->conversion;
        candidate.how_to_convert = runtime->how_to_convert[form->conversion];
    }
    if (!wanted)
        reason_set(&candidate.rejection, "precision_excluded",
                   "not among the precisions asked for");
    else if (engine && workload->keeps_weights && workload->precision == INT8 &&
             !engine->behaviour->like_llama_cpp)
        reason_set(&candidate.rejection, "runtime_lacks_precision", "%s does not read %s weights",
                   runtime->title, workload->weight_format);
    else if (engine)
        price(appraisal, engine, &candidate);
    add(appraisal, &candidate);
}

static void check_route(const struct appraisal *appraisal, const struct accel_workload *workload,
                        struct reason *rejection)
{
    const struct question *question = appraisal->question;
    const struct device *device = appraisal->device;
    const struct route *route = appraisal->route;
    const struct runtime *runtime = runtimes[appraisal->runtime];
    const char *devices = appraisal->options->devices;
    const bool only_unmeasured = route->api == ACCEL_API_NATIVE && route->state >= STATE_FAILED;
    if (question->request->apis && !(question->request->apis & BIT(route->api)))
        reason_set(rejection, "api_excluded", "not among the APIs asked for");
    else if (!route_is_wanted(devices, question->profile, device, route))
        reason_set(rejection, "device_excluded", "not among the devices asked for");
    else if (route->state != STATE_READY && !only_unmeasured &&
             engine_for_api(appraisal->runtime, route->api)) /* or mending it would not help */
        reason_set(rejection, "route_not_ready", "%s%s%s", state_words[route->state],
                   route->reason.code[0] ? ": " : "", route->reason.message);
    else if (route->software && !appraisal->options->allow_software)
        reason_set(rejection, "software_route", "the CPU posing as a GPU (%s)",
                   OPTION(appraisal->options, allow_software));
    else if (workload->training.batch && !runtime->trains)
        reason_set(rejection, "runtime_cannot_train", "%s cannot train", runtime->title);
    else if (workload->training.batch && appraisal->runtime == ANY_RUNTIME &&
             !runtime_can_train(ANY_RUNTIME, route->api))
        reason_set(rejection, "runtime_cannot_train", "no runtime that we know trains over %s",
                   api_titles[route->api]);
    else if (!runtime_can_run(appraisal->runtime, workload))
        reason_set(rejection, "runtime_lacks_model", "%s runs only models that read and write text",
                   runtime->title);
    else if (runtime_can_use(appraisal->runtime, device, route, rejection) &&
             profile_environment(question->profile, route->api)->lines[0] &&
             !appraisal->options->allow_environment)
        reason_set(rejection, "needs_environment",
                   "a broken %s driver must be left out, and the caller sets no variables "
                   "(%s)",
                   api_titles[route->api], OPTION(appraisal->options, allow_environment));
}

static void set_export(const struct appraisal *appraisal, int own, struct candidate *candidate)
{
    const struct question *question = appraisal->question;
    const char *format = question->workloads[candidate->variant]->format;
    if (own == appraisal->runtime)
        return;
    candidate->last_resort = candidate->dormant;
    if (own == ANY_RUNTIME || list_has(runtimes[appraisal->runtime]->formats, format))
        return;
    const char *way = runtime_way_in(appraisal->runtime, format);
    candidate->last_resort |= !way;
    candidate->how_to_export = way ? way : "start from the model's PyTorch source";
}

static void list_variant(struct appraisal *appraisal, struct candidate candidate)
{
    const struct question *question = appraisal->question;
    const struct accel_workload *workload = question->workloads[candidate.variant];
    const struct route *route = appraisal->route;
    const int own = question->mixed_runtimes
                        ? runtime_of(&question->workloads[candidate.variant], 1)
                        : question->own_runtime;
    if (own != appraisal->runtime && own != ANY_RUNTIME &&
        question->mixed_runtimes & BIT(appraisal->runtime))
        return; /* another variant is that export */
    candidate.model = keep_text(appraisal, workload->name);
    candidate.path = keep_text(appraisal, workload->path);
    candidate.argument = question->request->arguments
                             ? question->request->arguments[candidate.variant]
                             : candidate.variant;
    candidate.precision = workload->precision;
    candidate.weight_format = keep_text(appraisal, workload->weight_format);
    set_export(appraisal, own, &candidate);
    check_route(appraisal, workload, &candidate.rejection);
    if (candidate.rejection.code[0]) {
        add(appraisal, &candidate);
        return;
    }
    if (!appraisal->has_speeds) {
        appraisal_make_speeds(appraisal, candidate.threads);
        appraisal->ranking->complete &= route->complete;
    }
    FOR_EACH(form, forms, LENGTH(forms))
        consider(appraisal, candidate, form);
}

static double free_bytes(const struct device *device)
{
    return isnan(device->available_bytes) ? device->memory_bytes * (1 - RESERVED_SHARE)
                                          : device->available_bytes;
}

/* In steps that are too large for a desktop's windows or a stray context to tip the order. */
static int fullness_of(const struct accel_profile *profile, const struct device *device)
{
    const double step = fmax(1024 * MIB, device->memory_bytes / 20);
    double lacking = 0;
    FOR_EACH(other, profile->devices, profile->device_count)
        if (other->kind == device->kind && strcmp(other->name, device->name) == 0 &&
            device_is_reached(other) &&
            isnan(other->available_bytes) == isnan(device->available_bytes))
            lacking = fmax(lacking, free_bytes(other) - free_bytes(device));
    return (int)fmin(lacking / step, 1000);
}

static void list_route(struct appraisal *appraisal)
{
    const struct question *question = appraisal->question;
    const struct device *device = appraisal->device;
    const struct route *route = appraisal->route;
    struct candidate candidate = {
        .host = keep_text(appraisal, question->profile->host.name),
        .runtime = runtime_words[appraisal->runtime],
        .runtime_title = runtimes[appraisal->runtime]->title,
        .dormant = runtimes[appraisal->runtime]->dormant,
        .device = keep_text(appraisal, device->id),
        .name = keep_text(appraisal, device->name),
        .pci = keep_text(appraisal, device->pci),
        .uuid = keep_text(appraisal, device->uuid),
        .driver = keep_text(appraisal, route->driver),
        .environment =
            keep_text(appraisal, profile_environment(question->profile, route->api)->lines),
        .kind = device->kind,
        .fullness = fullness_of(question->profile, device),
        .api = route->api,
        .index = route->index,
        .platform_index = route->platform_index,
        .threads = most_threads(appraisal, device, route),
        .latency_ms = NAN,
        .low_ms = NAN,
        .high_ms = NAN,
        .cost_ms = NAN,
        .startup_ms = NAN,
        .memory_bytes = NAN,
        .room_bytes = NAN,
        .cpu_share = NAN,
        .break_even_runs = NAN,
        .host_memory_bytes = NAN,
        .prompt_tokens_per_s = NAN,
        .generate_tokens_per_s = NAN,
        .gpu_layers = UNKNOWN,
        .fitting_context = NAN,
        .trains = question->workloads[0]->training.batch,
        .max_batch = NAN,
        .settings = "{}",
        .snippet = "",
        .recipe = "",
        .needs = "",
    };
    char cpus[CPU_LIST_BYTES];
    candidate.cpus = keep_text(appraisal, cpus_for_threads(&device->cpu, candidate.threads, cpus));
    for (; candidate.variant < (int)question->workload_count; candidate.variant++)
        list_variant(appraisal, candidate);
}

bool candidates_list(const struct question *question, struct accel_ranking *ranking)
{
    struct appraisal appraisal = {question, question->request->options, .ranking = ranking};
    FOR_EACH(device, question->profile->devices, question->profile->device_count) {
        for (size_t r = 0; r < device->route_count && !appraisal.out_of_memory; r++) {
            appraisal_turn_to(&appraisal, device, r);
            for (appraisal.runtime = 0; appraisal.runtime < RUNTIME_COUNT; appraisal.runtime++)
                if (question->runtimes & BIT(appraisal.runtime))
                    list_route(&appraisal);
        }
    }
    appraisal_release(&appraisal);
    return !appraisal.out_of_memory;
}
