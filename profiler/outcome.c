#include "profiler/outcome.h"

#include "profiler/route_state.h"

#include <string.h>

/* Records the test as failed. A variant that crashed is struck off, so that the next worker tries
 * the others. Returns the stored score, or NULL when memory is short. */
static const struct score *blame_test(const struct job_outcome *outcome, struct route *route)
{
    struct score score = outcome->test;
    const struct score *before = route_find_score(route, &score.test);
    if (before)
        memcpy(score.failed_variants, before->failed_variants, sizeof score.failed_variants);
    if (outcome->ending == ENDING_DIED && score.implementation[0])
        ADD_ITEM(score.failed_variants, score.implementation);
    reason_set(&score.failure, outcome->reason.code, "%s, at %s%s%s in %s", outcome->reason.message,
               kernel_words[score.test.kernel], kernel_rank[score.test.kernel] ? " " : "",
               test_show_shape(&score.test).text, test_precision_word(&score.test));
    if (score.implementation[0])
        ADD_TEXT(score.failure.message, " (%s)", score.implementation);
    return route_set_score(route, &score) ? route_find_score(route, &score.test) : NULL;
}

static bool is_in_library(const struct job_outcome *outcome)
{
    return outcome->has_test && outcome->test.test.library;
}

/* A library that aborts or hangs costs only its own scores. */
static enum next_step give_up_library(const struct job_outcome *outcome, struct route *route)
{
    route->finished_parts |= (int)suite_parts(GROUP_LIBRARY, BIT(PRECISION_COUNT) - 1);
    return blame_test(outcome, route) ? NEXT_JOB : NEXT_NO_MEMORY;
}

static enum next_step after_death(const struct job_outcome *outcome, struct route *route)
{
    if (outcome->ending == ENDING_DIED && is_in_library(outcome))
        return give_up_library(outcome, route);
    /* One test is at fault only if another has run. */
    if (outcome->ending == ENDING_DIED && outcome->has_test &&
        outcome->crashes_before < MAX_CRASHES &&
        (route->api == ACCEL_API_NATIVE || route_has_run(route)))
        return blame_test(outcome, route) ? NEXT_WORKER : NEXT_NO_MEMORY;
    route->state = STATE_FAILED;
    route->reason = outcome->reason;
    return NEXT_JOB;
}

static enum next_step after_timeout_on_cpu(const struct job_outcome *outcome,
                                           const struct budget *budget, struct route *route,
                                           struct timeouts *timeouts)
{
    const bool hung = outcome->silent_seconds >= budget_hang_seconds(budget);
    /* A test that alone outlasts the budget would stop every later call at the same place. */
    const bool blocks = outcome->tests_begun == 1 && outcome->silent_seconds >= SLOW_TEST_SECONDS;
    if (outcome->has_test && (hung || blocks))
        return blame_test(outcome, route) ? NEXT_JOB : NEXT_NO_MEMORY;
    if (hung) {
        route->state = STATE_TIMEOUT;
        route->reason = outcome->reason;
        timeouts->hung |= BIT(ACCEL_API_NATIVE);
    }
    return NEXT_JOB;
}

/* No other test is risked, since each may freeze the desktop. The scores so far stay of use, if
 * they are enough to judge the route by. */
static enum next_step after_hang_in_kernel(const struct job_outcome *outcome, struct route *route)
{
    if (is_in_library(outcome))
        return give_up_library(outcome, route);
    const struct score *blamed = blame_test(outcome, route);
    if (!blamed)
        return NEXT_NO_MEMORY;
    route_summarize(route);
    route->reason = blamed->failure;
    if (!route_has_peak(route))
        route->state = STATE_TIMEOUT;
    return NEXT_JOB;
}

static enum next_step after_timeout(const struct job_outcome *outcome, const struct budget *budget,
                                    struct route *route, struct timeouts *timeouts)
{
    if (outcome->activity == ACTIVITY_TESTING && outcome->has_test &&
        outcome->silent_seconds >= budget_hang_seconds(budget)) {
        timeouts->hung |= BIT(route->api);
        return after_hang_in_kernel(outcome, route);
    }
    if (outcome->stalled_seconds >= budget->seconds * STALLED_SHARE) {
        timeouts_add(timeouts, budget, route->api, outcome->stalled_seconds);
        if (is_in_library(outcome))
            return give_up_library(outcome, route);
        route_set_state(route, ROUTE_TIMED_OUT);
        return NEXT_JOB;
    }
    timeouts->interrupted |= BIT(route->api);
    if (!outcome->scores && route_state(route) == ROUTE_OPEN)
        route_set_state(route, ROUTE_DEFERRED);
    return NEXT_JOB;
}

enum next_step outcome_apply(const struct job_outcome *outcome, const struct budget *budget,
                             struct route *route, struct timeouts *timeouts)
{
    if ((outcome->scores || outcome->ending == ENDING_ANSWERED) &&
        route_state(route) == ROUTE_DEFERRED)
        route_set_state(route, ROUTE_OPEN);
    switch (outcome->ending) {
    case ENDING_ANSWERED:
        return NEXT_JOB;
    case ENDING_OUT_OF_HOST_MEMORY:
        route_set_state(route, ROUTE_NO_HOST_MEMORY);
        return NEXT_JOB;
    case ENDING_OUT_OF_TIME:
        return (route->api == ACCEL_API_NATIVE ? after_timeout_on_cpu
                                               : after_timeout)(outcome, budget, route, timeouts);
    default:
        return after_death(outcome, route);
    }
}
