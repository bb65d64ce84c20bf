#include "profiler/route_state.h"

#include "profiler/policy.h"

#include <math.h>

static const struct reason reasons[] = {
    [ROUTE_OPEN] = {.code = REASON_NONE},
    [ROUTE_DEFERRED] = {.code = REASON_PUT_OFF,
                        .message = "it was slow, so the other routes go first"},
    [ROUTE_SHARED] = {.code = REASON_DEVICE_BUSY, .message = "another program was using it"},
    [ROUTE_TIMED_OUT] = {.code = REASON_TIMEOUT,
                         .message = "the driver was still starting or compiling when time ran out"},
    [ROUTE_NO_HOST_MEMORY] = NO_HOST_MEMORY,
};

enum route_state route_state(const struct route *route)
{
    if (state_is_failure(route->state))
        return reason_is_contention(route->reason.code) ? ROUTE_OCCUPIED : ROUTE_FAILED;
    if (route->state != STATE_READY)
        return ROUTE_UNAVAILABLE;
    for (size_t state = 0; state < LENGTH(reasons); state++)
        if (route->reason.code == reasons[state].code)
            return state;
    return ROUTE_OPEN;
}

void route_set_state(struct route *route, enum route_state state)
{
    route->state = STATE_READY;
    route->reason = reasons[state];
}

double route_start_seconds(const struct route *route)
{
    return route->api == ACCEL_API_NATIVE ? 0 : fmax(route->startup_ms / 1000, 0);
}

bool device_is_nearly_full(const struct device *device)
{
    return device->kind == KIND_DGPU &&
           device->available_bytes <
               fmin(CONTEXT_BYTES, device->memory_bytes * CONTEXT_PART_OF_MEMORY);
}

bool device_is_busy(const struct device *device)
{
    return device->utilization > BUSY_UTILIZATION;
}
