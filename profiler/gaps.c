#include "profiler/gaps.h"

#include "profiler/exclusion.h"
#include "profiler/measure.h"
#include "profiler/retry.h"
#include "profiler/turn.h"

#include <string.h>

#define BE_PATIENT "--refresh waits longer"

bool covers_apis(const struct accel_profile *profile, const struct scope *scope)
{
    return !(scope->listed_apis & ~profile_apis(profile));
}

bool awaits_tests(const struct accel_profile *profile, const struct scope *scope)
{
    FOR_EACH_IN_SCOPE(device, route, profile, scope)
        if (route_awaits_tests(route))
            return true;
    return false;
}

static bool might_have_won(const struct route *route)
{
    if (route->state == STATE_FAILED) /* the CPU runs without us, and memory comes free */
        return route->api == ACCEL_API_NATIVE ||
               list_has("out_of_memory,device_busy", route->reason.code);
    return route->state == STATE_TIMEOUT || (route->state == STATE_READY && !route->complete);
}

/* Why the worker could not even list the CPU, so that no other device is known; or NULL. */
static const struct reason *why_unlisted(const struct accel_profile *profile)
{
    const struct api_status *native = profile_api(profile, ACCEL_API_NATIVE);
    return native && state_is_failure(native->state) ? &native->reason : NULL;
}

bool is_complete(const struct accel_profile *profile, const struct scope *scope)
{
    if (has_slow_api(profile, scope) || why_unlisted(profile))
        return false;
    FOR_EACH_IN_SCOPE(device, route, profile, scope)
        if (might_have_won(route))
            return false;
    return covers_apis(profile, scope);
}

void warn_of_drivers(struct accel_profile *profile, const struct scope *scope)
{
    FOR_EACH(status, profile->apis, profile->api_count) {
        if (!(scope->apis & BIT(status->api)) || !starts_with(status->reason.code, "driver_"))
            continue;
        struct reason whole;
        reason_set(&whole, status->reason.code, "%s: %s%s", api_titles[status->api],
                   status->reason.message,
                   status->state == STATE_TIMEOUT ? " (" BE_PATIENT ")" : "");
        add_exclusion(&whole, &status->environment,
                      strchr(status->reason.message, ';') ? "them" : "it");
        note(&profile->warnings, whole.code, "%s", whole.message);
    }
}

static void warn_of_route(struct notes *warnings, const struct device *device,
                          const struct route *route)
{
    char name[128];
    SET_TEXT(name, "%s", device->id);
    if (route->api != ACCEL_API_NATIVE)
        ADD_TEXT(name, " through %s", api_titles[route->api]);
    if (route->driver[0] && route->api != ACCEL_API_NATIVE)
        ADD_TEXT(name, " (%s)", route->driver);
    if (state_is_failure(route->state)) {
        const char *code = route->api == ACCEL_API_NATIVE  ? route->reason.code
                           : route->state == STATE_TIMEOUT ? "driver_timeout"
                                                           : "driver_failed";
        note(warnings, code, "%s was not timed: %s%s", name, route->reason.message,
             route->state == STATE_TIMEOUT ? " (" BE_PATIENT ")" : "");
        return;
    }
    if (route_rests(route)) {
        note(warnings, "driver_timeout", "%s was timed only in part: %s (" BE_PATIENT ")", name,
             route->reason.message);
        return;
    }
    FOR_EACH(score, route->scores, route->score_count) {
        if (score_failed(score)) {
            note(warnings, "test_failed", "%s: %s%s", name, score->failure.message,
                 strcmp(score->failure.code, "timeout") == 0 ? " (" BE_PATIENT ")" : "");
            return;
        }
    }
}

void warn_of_routes(struct accel_profile *profile, const struct scope *scope)
{
    FOR_EACH_IN_SCOPE(device, route, profile, scope)
        warn_of_route(&profile->warnings, device, route);
    const struct reason *unlisted = why_unlisted(profile);
    if (unlisted && !notes_have(&profile->warnings, unlisted->code))
        note(&profile->warnings, unlisted->code, "no device could be sought: %s",
             unlisted->message);
}
