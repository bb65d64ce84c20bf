#include "doctor/ways.h"

#include "doctor/doubts.h"
#include "doctor/remedies.h"

#include <string.h>

/* In the order in which they are worth trying. */
static const struct api {
    int api;
    unsigned maker;   /* of the only GPUs that it serves; 0 for anyone's */
    unsigned barrier; /* the fact that rules it out */
    const char *makers_name, *build_target;
} apis[] = {
    {ACCEL_API_NATIVE, .maker = 0},
    {ACCEL_API_CUDA, BY_NVIDIA, TOO_OLD, "NVIDIA", "nvcc -arch={target}"},
    {ACCEL_API_ROCM, BY_AMD, TOO_OLD, "AMD", "hipcc --offload-arch={target}"},
    {ACCEL_API_VULKAN, .barrier = NO_VULKAN},
    {ACCEL_API_OPENCL, .barrier = NO_OPENCL},
    {ACCEL_API_NNAPI, .maker = 0},
};

/* People take these for their GPU. */
static void note_software(struct exam *exam, struct finding *finding)
{
    const struct device *cpu = profile_cpu(exam->profile);
    for (size_t i = 0; cpu && i < cpu->route_count; i++) {
        const struct route *route = &cpu->routes[i];
        if (route->software && ((int)route->api == finding->api || exam->device == cpu))
            add_note(finding, REASON_SOFTWARE_ROUTE,
                     say(exam, "%s lists %s, which is the CPU posing as another device",
                         api_titles[route->api], route->driver[0] ? route->driver : "a device"));
    }
}

static void note_failures(struct exam *exam, const struct route *route, struct finding *finding)
{
    FOR_EACH(score, route->scores, route->score_count) {
        const enum reason_code code =
            score->test.library ? REASON_LIBRARY_FAILED : REASON_TEST_FAILED;
        if (score_failed(score) && !tips_have(&finding->notes, code))
            add_note(finding, code,
                     say(exam, "%s failed: %s", score->test.library ? "its BLAS library" : "a test",
                         score->failure.message));
    }
}

static const char *say_exports(struct exam *exam, const char *lines)
{
    char text[2 * ENVIRONMENT_BYTES] = "export";
    for (struct variable variable; environment_next(&lines, &variable);) {
        ADD_TEXT(text, " %s='", variable.name);
        for (const char *at = variable.value; *at;) {
            const int plain = (int)strcspn(at, "'");
            ADD_TEXT(text, "%.*s%s", plain, at, at[plain] ? "'\\''" : "");
            at += plain + (at[plain] != '\0');
        }
        ADD_TEXT(text, "'");
    }
    return strlen(text) + 1 < sizeof text ? say(exam, "%s", text) : NULL;
}

static void judge_override(struct exam *exam, const struct route *route, struct finding *finding)
{
    static const char *const outcomes[] = {
        [VERDICT_WORKS] = "; check your results",
        [VERDICT_FIXABLE] = ", which can fail or hang the GPU",
        [VERDICT_UNKNOWN] = ", which is not known to work",
    };
    const int verdict = override_verdict(exam, route);
    const char *message = say(exam, "HSA_OVERRIDE_GFX_VERSION passes it off as %s%s", route->target,
                              outcomes[verdict]);
    if (verdict == VERDICT_WORKS)
        add_note(finding, REASON_TARGET_OVERRIDDEN, message);
    else
        conclude(finding, verdict,
                 verdict == VERDICT_FIXABLE ? REASON_BAD_OVERRIDE : REASON_TARGET_OVERRIDDEN,
                 message);
    if (verdict == VERDICT_FIXABLE)
        prescribe_also(exam, finding, REASON_BAD_OVERRIDE);
}

static void judge_ready(struct exam *exam, const struct route *route, struct finding *finding)
{
    const struct api_status *status = profile_api(exam->profile, route->api);
    if (status && status->environment.lines[0]) {
        conclude(finding, VERDICT_FIXABLE, REASON_NEEDS_ENVIRONMENT,
                 say(exam, "another driver is broken: %s", status->reason.message));
        add_step(finding, REASON_SET_VARIABLE, "leave it out",
                 say_exports(exam, status->environment.lines));
    } else if (route_has_run(route)) {
        conclude(finding, VERDICT_WORKS, REASON_RAN, "it has run kernels, with the right results");
    } else {
        conclude(finding, VERDICT_WORKS, REASON_LISTED, "it is listed, and has run no kernel yet");
    }
    if (route->api != ACCEL_API_NATIVE && route->precisions[FP32] != SUPPORT_ABSENT &&
        route->precisions[FP16] != SUPPORT_NATIVE)
        add_note(finding, REASON_NO_FP16, "no fp16");
    if (route_is_overridden(exam->device, route))
        judge_override(exam, route, finding);
    note_failures(exam, route, finding);
}

/* With no route, the cause is the device's own, or else the API's. */
static void judge_missing(struct exam *exam, struct finding *finding)
{
    const struct reason *own = &exam->device->reason;
    const struct api_status *status = profile_api(exam->profile, finding->api);
    if (own->code && own->code != REASON_NO_DRIVER)
        prescribe(exam, finding, STATE_ABSENT, own);
    else if (!status && exam->profile->api_count)
        conclude(finding, VERDICT_UNKNOWN, REASON_NOT_PROBED,
                 "the profile was made without this API");
    else if (status && status->state != STATE_READY &&
             !is_anothers_failure(status, exam->chip.vendor[0] ? exam->facts : ~0U) &&
             status->reason.code != REASON_NO_DRIVER && status->reason.code != REASON_NO_DEVICE &&
             status->reason.code != REASON_NO_LOADER)
        prescribe(exam, finding, status->state, &status->reason);
    else
        prescribe(exam, finding, STATE_ABSENT, NULL);
    note_software(exam, finding);
}

/* A missing runtime hides that the nodes are closed as well. */
static void advise_on_access(struct exam *exam, struct finding *finding)
{
    const enum reason_code own = exam->device->reason.code;
    if (own == REASON_NO_DEVICE_NODE || own == REASON_NO_PERMISSION)
        prescribe_also(exam, finding, own);
    else if (exam->profile->host.missing_groups[0])
        prescribe_also(exam, finding, REASON_NO_PERMISSION);
}

static struct way judge(struct exam *exam, const struct api *api, const struct route *route)
{
    struct way way = {route, {.api = api->api}};
    struct finding *finding = &way.finding;
    if (exam->chip.target[0])
        finding->build_target = say_filled(exam, api->build_target);
    /* The CPU runs even if our worker does not. */
    if (route && (route->state == STATE_READY || api->api == ACCEL_API_NATIVE)) {
        judge_ready(exam, route, finding);
    } else if (!facts_hold(exam->facts, api->maker) && exam->chip.vendor[0]) {
        conclude(finding, VERDICT_CANNOT, REASON_OTHER_VENDOR,
                 say(exam, "%s is for %s's GPUs, and this is %s's", api_titles[api->api],
                     api->makers_name, exam->chip.vendor));
    } else if (exam->facts & api->barrier) {
        conclude(finding, VERDICT_CANNOT, REASON_CHIP_TOO_OLD,
                 say(exam, "%s has no support for this chip", api_titles[api->api]));
        if (api->api == ACCEL_API_ROCM)
            add_note(finding, REASON_NO_OVERRIDE,
                     "do not install ROCm. HSA_OVERRIDE_GFX_VERSION won't help");
    } else if (route) {
        prescribe(exam, finding, route->state, &route->reason);
    } else {
        judge_missing(exam, finding);
    }
    if (api->api == ACCEL_API_ROCM && finding->reason.code == REASON_NO_RUNTIME)
        advise_on_access(exam, finding);
    if (api->api == ACCEL_API_NATIVE)
        note_software(exam, finding);
    return way;
}

/* Whether it is worth asking why the device has no route of the API. */
static bool could_have(const struct exam *exam, const struct api *api)
{
    const struct device *device = exam->device;
    /* NNAPI's name for a GPU may be another device of the profile. */
    bool only_nnapi = device->route_count && !device->kernel_driver[0];
    FOR_EACH(route, device->routes, device->route_count)
        only_nnapi &= route->api == ACCEL_API_NNAPI;
    return (device->kind == KIND_IGPU || device->kind == KIND_DGPU) && !only_nnapi &&
           api->barrier && (!api->maker || exam->chip.vendor[0]);
}

void ways_find(struct exam *exam, struct ways *ways)
{
    ways->count = 0;
    FOR_EACH(api, apis, LENGTH(apis)) {
        const size_t before = ways->count;
        FOR_EACH(route, exam->device->routes, exam->device->route_count)
            if ((int)route->api == api->api && !route->software)
                ways->items[ways->count++] = judge(exam, api, route);
        if (ways->count == before && could_have(exam, api))
            ways->items[ways->count++] = judge(exam, api, NULL);
    }
}
