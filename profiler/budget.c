#include "profiler/budget.h"

#include <math.h>

struct budget budget_start(double now, uint32_t given_ms, bool refreshes, unsigned apis)
{
    const double whole = given_ms    ? given_ms / 1000.0
                         : refreshes ? REFRESH_BUDGET_SECONDS
                                     : DEFAULT_BUDGET_SECONDS;
    const double seconds = whole * (1 - CLOSING_SHARE);
    return (struct budget){.seconds = seconds,
                           .deadline = now + seconds,
                           .cpu_share = 1,
                           .graced_apis = given_ms ? 0 : apis & VENDOR_APIS};
}

double budget_grace_left(const struct budget *budget, enum accel_api api)
{
    return budget->graced_apis & BIT(api) ? GRACE_SECONDS - budget->uncharged_seconds : 0;
}

void budget_extend(struct budget *budget, enum accel_api api, double seconds)
{
    const double excused = fmin(seconds, budget_grace_left(budget, api));
    budget->uncharged_seconds += excused;
    budget->deadline += excused;
}

double budget_offered(const struct budget *budget, enum accel_api api)
{
    return budget->seconds + (budget->graced_apis & BIT(api) ? GRACE_SECONDS : 0);
}

double budget_hang_seconds(const struct budget *budget)
{
    return HANG_SECONDS / budget->cpu_share;
}

bool timeouts_add(struct timeouts *timeouts, const struct budget *budget, enum accel_api api,
                  double waited_seconds)
{
    const bool was_fair =
        waited_seconds >= (VENDOR_APIS & BIT(api) ? GRACE_SECONDS : budget_hang_seconds(budget));
    *(was_fair ? &timeouts->hung : &timeouts->short_of_time) |= BIT(api);
    return was_fair;
}
