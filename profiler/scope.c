#include "profiler/scope.h"

#include "select/request.h"
#include "select/runtimes.h"

int scope_make(struct scope *scope, enum depth depth, const struct accel_options *options,
               const char *runtime, struct accel_error *error)
{
    struct request request;
    int status = request_parse(options, &request, error);
    if (status)
        return status;
    if (request.runtime == UNKNOWN && runtime)
        request.runtime = word_find(runtime_words, runtime);
    const unsigned asked = request.apis ? request.apis & PROBED_APIS : PROBED_APIS;
    *scope = (struct scope){
        .listed_apis = asked | BIT(ACCEL_API_NATIVE),
        .devices = options->devices && options->devices[0] ? options->devices : NULL,
        .software = depth == DEPTH_BENCH || options->allow_software,
        .behind_variables = depth != DEPTH_CHOICE || options->allow_environment,
    };
    for (int api = 0; api < API_COUNT; api++)
        if (request.runtime == UNKNOWN || request.runtime == ALL_RUNTIMES ||
            engine_for_api(request.runtime, api))
            scope->apis |= asked & BIT(api);
    return ACCEL_OK;
}

bool scope_has(const struct scope *scope, const struct accel_profile *profile,
               const struct device *device, const struct route *route)
{
    return scope->apis & BIT(route->api) && route_is_listed(route) &&
           (scope->software || !route->software) &&
           (!scope->devices || devices_include(scope->devices, device->id, device->kind)) &&
           (scope->behind_variables || !profile_environment(profile, route->api)->lines[0]);
}
