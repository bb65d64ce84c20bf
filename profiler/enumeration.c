/* Finding the devices: the CPU, the bus and each API at once, each in a worker of its own. */
#include "profiler/enumerator.h"

#include "os/os.h"
#include "profiler/isolation.h"
#include "profiler/merge.h"
#include "profiler/route_state.h"

#include <stdlib.h>
#include <string.h>

struct enumerators {
    struct enumerator cpu, bus;
    struct isolation *isolations[API_COUNT];
    struct worker *workers[2 + API_COUNT * MAX_ENUMERATORS];
    size_t worker_count;
};

static double timeout_for(const struct probe_session *session,
                          const struct enumeration *enumeration, enum accel_api api)
{
    const struct api_status *known =
        enumeration->earlier ? profile_api(enumeration->earlier, api) : NULL;
    /* One that has timed out before must not keep the CPU from its benchmarks again. */
    const bool is_favoured = !api_has_loader(api) && session->filter.apis & BIT(api) &&
                             !(enumeration->cpu_waits && known && known->state == STATE_TIMEOUT);
    return session->budget.seconds *
           (is_favoured && VENDOR_APIS & BIT(api)    ? VENDOR_ENUMERATION_SHARE
            : is_favoured || !enumeration->cpu_waits ? LONG_ENUMERATION_SHARE
                                                     : SHORT_ENUMERATION_SHARE);
}

static bool start_enumerators(struct enumerators *enumerators, struct probe_session *session,
                              const struct enumeration *enumeration)
{
    /* The slowest first. */
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++) {
        if (!(enumeration->apis & BIT(api)) || session->host_memory == HOST_MEMORY_SHORT)
            continue;
        enumerators->isolations[api] =
            isolation_start(session, api, timeout_for(session, enumeration, api),
                            enumeration->keeps_workers && session->filter.apis & BIT(api));
        if (!enumerators->isolations[api])
            return false;
        FOR_EACH(enumerator, enumerators->isolations[api]->enumerators, MAX_ENUMERATORS)
            enumerators->workers[enumerators->worker_count++] = &enumerator->worker;
    }
    enumerator_start(&enumerators->cpu, session, "list", ACCEL_API_NATIVE);
    enumerator_start(&enumerators->bus, session, "bus", ACCEL_API_NATIVE);
    enumerators->workers[enumerators->worker_count++] = &enumerators->cpu.worker;
    enumerators->workers[enumerators->worker_count++] = &enumerators->bus.worker;
    return true;
}

static bool has_cpu(const struct enumerators *enumerators)
{
    const struct device *cpu =
        enumerators->cpu.answer ? profile_cpu(enumerators->cpu.answer) : NULL;
    return cpu && cpu->route_count;
}

static bool goes_on(struct enumerators *enumerators, double bus_deadline)
{
    bool busy = enumerators->bus.worker.phase == WORKER_RUNNING && os_now() < bus_deadline;
    if (!has_cpu(enumerators)) /* if the worker cannot even do that, no driver is to blame */
        return enumerators->cpu.worker.phase == WORKER_RUNNING;
    for (int api = 0; api < API_COUNT; api++)
        busy |= enumerators->isolations[api] && isolation_step(enumerators->isolations[api]);
    return busy;
}

/* Only a hang is worth remembering: trying anything else again costs no time. */
static void report_no_cpu(struct enumerators *enumerators, struct probe_session *session,
                          struct accel_profile *profile)
{
    const struct worker *worker = &enumerators->cpu.worker;
    session->transient_failure |= !session_saw_hang(session, worker);
    session->timeouts.hung |= profile_apis(profile);
    FOR_EACH(status, profile->apis, profile->api_count) {
        *status = (struct api_status){.api = status->api,
                                      .state = worker->phase == WORKER_STOPPED ? STATE_TIMEOUT
                                                                               : STATE_FAILED};
        worker_explain(worker, "the worker", &status->reason);
    }
}

static void report_no_bus(struct enumerators *enumerators, struct probe_session *session,
                          struct accel_profile *profile)
{
    const struct worker *worker = &enumerators->bus.worker;
    struct reason reason;
    worker_explain(worker, "the worker", &reason);
    notes_add(&profile->warnings, REASON_BUS_UNREADABLE, "the bus could not be listed: %s",
              reason.message);
    session->transient_failure |=
        worker->phase != WORKER_DIED && !session_saw_hang(session, worker);
}

static size_t count_of(const struct accel_profile *found)
{
    return found ? found->device_count : 0;
}

/* Returns whether the driver has had a fair chance. If not, nothing is said against it. */
static bool note_timeout(struct probe_session *session, struct api_status *status, double waited,
                         bool has_survivors)
{
    const bool was_fair = timeouts_add(&session->timeouts, &session->budget, status->api, waited);
    if (!was_fair && !has_survivors && !strchr(status->reason.message, ';')) {
        SET_TEXT(status->reason.message,
                 "the driver had not started after %s, and may only need longer",
                 show_duration(waited * 1000).text);
        status->environment.lines[0] = '\0';
    }
    return was_fair;
}

/* Adds the API's state, if there is one, and returns the devices that it listed, or NULL. */
static struct accel_profile *settle_api(struct enumerators *enumerators,
                                        struct probe_session *session,
                                        const struct enumeration *enumeration, enum accel_api api,
                                        struct accel_profile *profile)
{
    struct isolation *isolation = enumerators->isolations[api];
    const struct api_status *known =
        enumeration->earlier ? profile_api(enumeration->earlier, api) : NULL;
    if (!(enumeration->apis & BIT(api)) && !known)
        return NULL;
    struct api_status *status = &profile->apis[profile->api_count++];
    struct accel_profile *now = NULL,
                         *before = known ? merge_extract_api(enumeration->earlier, api) : NULL;
    const double waited = isolation ? isolation->waited : 0;
    session_check_alloc(session, !known || before);
    if (isolation)
        now = isolation_end(isolation, status);
    bool keeps = known != NULL;
    if (session->host_memory == HOST_MEMORY_SHORT &&
        (!isolation || state_is_failure(status->state))) {
        *status = (struct api_status){.api = api, .state = STATE_FAILED, .reason = NO_HOST_MEMORY};
        accel_profile_free(now);
        now = NULL;
    } else if (isolation) {
        const bool timed_out = status->state == STATE_TIMEOUT;
        const bool hung = timed_out && note_timeout(session, status, waited, count_of(now));
        keeps &= enumeration->keeps_earlier_on_timeout && timed_out &&
                 count_of(now) < count_of(before) && !(hung && enumeration->reports_hangs);
    }
    if (keeps)
        *status = *known;
    accel_profile_free(keeps ? now : before);
    return keeps ? before : now;
}

static bool gather(struct enumerators *enumerators, struct probe_session *session,
                   const struct enumeration *enumeration, struct accel_profile *profile)
{
    struct accel_profile *found[API_COUNT] = {[ACCEL_API_NATIVE] = enumerators->cpu.answer};
    bool enough_memory = true;
    worker_stop(&enumerators->cpu.worker);
    worker_stop(&enumerators->bus.worker);
    profile->apis[profile->api_count++] = (struct api_status){.api = ACCEL_API_NATIVE};
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++)
        found[api] = settle_api(enumerators, session, enumeration, api, profile);
    if (!has_cpu(enumerators))
        report_no_cpu(enumerators, session, profile);
    else
        enough_memory = merge_devices(profile, enumerators->bus.answer, found);
    if (has_cpu(enumerators) && !enumerators->bus.answer)
        report_no_bus(enumerators, session, profile);
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++)
        accel_profile_free(found[api]);
    enumerator_release(&enumerators->cpu);
    enumerator_release(&enumerators->bus);
    return enough_memory;
}

bool enumeration_run(struct probe_session *session, const struct enumeration *enumeration,
                     struct accel_profile *profile)
{
    struct enumerators *enumerators = calloc(1, sizeof *enumerators);
    if (!enumerators)
        return false;
    const double bus_deadline = os_now() + session->budget.seconds * SHORT_ENUMERATION_SHARE;
    bool enough_memory = start_enumerators(enumerators, session, enumeration);
    while (enough_memory && goes_on(enumerators, bus_deadline) &&
           session_serve(session, enumerators->workers, enumerators->worker_count, 0,
                         "finding devices"))
        continue;
    enough_memory &= gather(enumerators, session, enumeration, profile);
    free(enumerators);
    return enough_memory;
}
