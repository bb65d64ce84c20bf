#include "select/runtimes.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *const runtime_words[] = {"any",        "onnxruntime", "pytorch", "litert", "llama.cpp",
                                     "executorch", "ncnn",        "mace",    "all",    NULL};

const struct runtime *const runtimes[] = {&any_runtime, &onnxruntime, &pytorch, &litert,
                                          &llama_cpp,   &executorch,  &ncnn,    &mace};

const struct engine *engine_for_api(int runtime, int api)
{
    FOR_EACH(engine, runtimes[runtime]->engines, runtimes[runtime]->engine_count)
        if (engine->apis & BIT(api))
            return engine;
    return NULL;
}

static const char *target_of(const struct device *device, const struct route *route)
{
    return route->target[0] ? route->target : device->arch;
}

/* A list ends with its newest target. One that is newer still gets the benefit of the doubt. */
static bool has_target(const struct engine *engine, const char *target)
{
    if (!engine->targets || !target[0] || list_has(engine->targets, target))
        return true;
    const char *comma = strrchr(engine->targets, ','), *last = comma ? comma + 1 : engine->targets;
    const size_t stem = strcspn(last, "0123456789");
    return strncmp(last, target, stem) == 0 &&
           strtol(target + stem, NULL, 16) > strtol(last + stem, NULL, 16);
}

const struct engine *engine_find(int runtime, const struct device *device,
                                 const struct route *route, int precision, bool dynamic)
{
    FOR_EACH(engine, runtimes[runtime]->engines, runtimes[runtime]->engine_count)
        if (engine->apis & BIT(route->api) && engine->precisions & BIT(precision) &&
            (engine->dynamic == dynamic || engine->either_int8) &&
            (!engine->native_only || precision == FP32 ||
             route->precisions[precision] == SUPPORT_NATIVE) &&
            has_target(engine, target_of(device, route)))
            return engine;
    return NULL;
}

/* Of "major.minor", whatever follows. */
static double version_number(const char *text)
{
    char *end;
    const double major = (double)strtol(text, &end, 10);
    return major * 1000 + (*end == '.' ? (double)strtol(end + 1, NULL, 10) : 0);
}

bool runtime_can_use(int runtime, const struct device *device, const struct route *route,
                     struct reason *why_not)
{
    const struct engine *engine = engine_for_api(runtime, route->api);
    const char *title = runtimes[runtime]->title;
    struct reason unwanted;
    why_not = why_not ? why_not : &unwanted;
    if (!engine)
        reason_set(why_not, "runtime_lacks_api", "%s cannot use %s", title, api_words[route->api]);
    else if (!engine_find(runtime, device, route, FP32, false))
        reason_set(why_not, "runtime_lacks_target", "%s does not support %s", title,
                   target_of(device, route));
    else if (engine->vendors && device->vendor[0] && !list_has(engine->vendors, device->vendor))
        reason_set(why_not, "runtime_lacks_target", "%s does not use %s on %s's devices", title,
                   api_titles[route->api], device->vendor);
    else if (!engine->sees_portability && list_has(route->features, "portability"))
        reason_set(why_not, "runtime_lacks_target",
                   "%s is not known to ask for Vulkan's portability drivers", title);
    else if (engine->least_version && route->api_version[0] &&
             version_number(route->api_version) < version_number(engine->least_version))
        reason_set(why_not, "api_too_old", "%s needs %s %s, and this is %s", title,
                   api_titles[route->api], engine->least_version, route->api_version);
    else
        return true;
    return false;
}

unsigned runtime_library_precisions(int runtime, int api)
{
    unsigned precisions = 0;
    FOR_EACH(engine, runtimes[runtime]->engines, runtimes[runtime]->engine_count)
        if (engine->apis & BIT(api) & (BIT(ACCEL_API_CUDA) | BIT(ACCEL_API_ROCM)))
            precisions |= engine->precisions & engine->behaviour->library_precisions;
    return precisions & (BIT(PRECISION_COUNT) - 1);
}

bool runtime_calls_library(int runtime, int api)
{
    return runtime_library_precisions(runtime, api) != 0;
}

bool runtime_can_run(int runtime, const struct accel_workload *workload)
{
    const bool takes_tokens = workload->input_count && starts_with(workload->inputs->type, "int");
    return !runtimes[runtime]->generates_only ||
           list_has(runtimes[runtime]->formats, workload->format) ||
           (workload->language.context && takes_tokens);
}

bool runtime_can_train(int runtime, int api)
{
    for (int other = ANY_RUNTIME + 1; other < RUNTIME_COUNT; other++)
        FOR_EACH(engine, runtimes[other]->engines, runtimes[other]->engine_count)
            if ((runtime == other || runtime == ANY_RUNTIME) && engine->apis & BIT(api) &&
                engine->training_settings)
                return true;
    return false;
}

const char *runtime_for_format(const char *format)
{
    for (int runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        if (list_has(runtimes[runtime]->formats, format))
            return runtime_words[runtime];
    return NULL;
}

int runtime_of(struct accel_workload *const *variants, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (strcmp(variants[i]->runtime, variants[0]->runtime) != 0)
            return ALL_RUNTIMES;
    const int named = word_find(runtime_words, variants[0]->runtime);
    return named == UNKNOWN || named == ALL_RUNTIMES ? ANY_RUNTIME : named;
}

const struct export_way *runtime_export(const struct runtime *runtime, const char *format)
{
    FOR_EACH(way, runtime->ways_in, LENGTH(runtime->ways_in))
        if (way->formats && list_has(way->formats, format))
            return way;
    return NULL;
}

const char *runtime_way_in(int runtime, const char *format)
{
    const struct export_way *way = runtime_export(runtimes[runtime], format);
    return way ? way->way : NULL;
}

void runtimes_for_route(const struct device *device, const struct route *route, char *list,
                        size_t size)
{
    const char *names[RUNTIME_COUNT];
    int count = 0;
    for (int runtime = ANY_RUNTIME + 1; runtime < RUNTIME_COUNT; runtime++)
        if (!runtimes[runtime]->dormant && runtime_can_use(runtime, device, route, NULL))
            names[count++] = runtime_words[runtime];
    if (route->api == ACCEL_API_NATIVE)
        text_set(list, size, "all");
    else if (count > 2)
        text_set(list, size, "%s, %d more", names[0], count - 1);
    else
        text_set(list, size, "%s%s%s", count ? names[0] : "", count > 1 ? ", " : "",
                 count > 1 ? names[1] : "");
}
