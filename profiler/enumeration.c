#include "profiler/enumeration.h"

#include "profiler/isolation.h"
#include "profiler/merge.h"
#include "profiler/route_state.h"

#include <stdlib.h>
#include <string.h>

struct listers {
    struct lister cpu, bus;
    struct search *searches[API_COUNT];
    struct worker *workers[2 + API_COUNT * MAX_LISTERS];
    size_t worker_count;
};

static double patience_for(const struct probe_session *session,
                           const struct enumeration *enumeration, int api)
{
    const struct api_status *known =
        enumeration->earlier ? profile_api(enumeration->earlier, api) : NULL;
    /* One that has timed out before must not keep the CPU from its benchmarks again. */
    const bool is_favoured = !api_has_loader(api) && session->filter.apis & BIT(api) &&
                             !(enumeration->cpu_waits && known && known->state == STATE_TIMEOUT);
    return session->budget.seconds * (is_favoured && VENDOR_APIS & BIT(api) ? VENDOR_LISTING_SHARE
                                      : is_favoured || !enumeration->cpu_waits
                                          ? LONG_LISTING_SHARE
                                          : SHORT_LISTING_SHARE);
}

static bool start_listers(struct listers *listers, struct probe_session *session,
                          const struct enumeration *enumeration)
{
    /* The slowest first. */
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++) {
        if (!(enumeration->apis & BIT(api)) || session->host_memory == HOST_MEMORY_SHORT)
            continue;
        listers->searches[api] =
            search_start(session, api, patience_for(session, enumeration, api),
                         enumeration->keeps_workers && session->filter.apis & BIT(api));
        if (!listers->searches[api])
            return false;
        FOR_EACH(lister, listers->searches[api]->listers, MAX_LISTERS)
            listers->workers[listers->worker_count++] = &lister->worker;
    }
    lister_start(&listers->cpu, session, "list", ACCEL_API_NATIVE);
    lister_start(&listers->bus, session, "bus", ACCEL_API_NATIVE);
    listers->workers[listers->worker_count++] = &listers->cpu.worker;
    listers->workers[listers->worker_count++] = &listers->bus.worker;
    return true;
}

static bool has_cpu(const struct listers *listers)
{
    const struct device *cpu = listers->cpu.answer ? profile_cpu(listers->cpu.answer) : NULL;
    return cpu && cpu->route_count;
}

static bool goes_on(struct listers *listers, double bus_deadline)
{
    bool busy = listers->bus.worker.phase == WORKER_RUNNING && os_now() < bus_deadline;
    if (!has_cpu(listers)) /* if the worker cannot even do that, no driver is to blame */
        return listers->cpu.worker.phase == WORKER_RUNNING;
    for (int api = 0; api < API_COUNT; api++)
        busy |= listers->searches[api] && search_goes_on(listers->searches[api]);
    return busy;
}

/* Only a hang is worth remembering: trying anything else again costs no time. */
static void report_no_cpu(struct listers *listers, struct probe_session *session,
                          struct accel_profile *profile)
{
    const struct worker *worker = &listers->cpu.worker;
    session->not_the_machine |= !session_saw_hang(session, worker);
    session->timeouts.hung |= profile_apis(profile);
    FOR_EACH(status, profile->apis, profile->api_count) {
        *status = (struct api_status){.api = status->api,
                                      .state = worker->phase == WORKER_STOPPED ? STATE_TIMEOUT
                                                                               : STATE_FAILED};
        worker_explain(worker, "the worker", &status->reason);
    }
}

static void report_no_bus(struct listers *listers, struct probe_session *session,
                          struct accel_profile *profile)
{
    const struct worker *worker = &listers->bus.worker;
    struct reason reason;
    worker_explain(worker, "the worker", &reason);
    notes_add(&profile->warnings, REASON_BUS_UNREADABLE, "the bus could not be listed: %s",
              reason.message);
    session->not_the_machine |= worker->phase != WORKER_DIED && !session_saw_hang(session, worker);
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

/* Adds the API's state, if there is one, and returns its sightings or NULL. */
static struct accel_profile *settle_api(struct listers *listers, struct probe_session *session,
                                        const struct enumeration *enumeration, int api,
                                        struct accel_profile *profile)
{
    struct search *search = listers->searches[api];
    const struct api_status *known =
        enumeration->earlier ? profile_api(enumeration->earlier, api) : NULL;
    if (!(enumeration->apis & BIT(api)) && !known)
        return NULL;
    struct api_status *status = &profile->apis[profile->api_count++];
    struct accel_profile *now = NULL, *before = known ? unmerge(enumeration->earlier, api) : NULL;
    const double waited = search ? search->waited : 0;
    session_needs(session, !known || before);
    if (search)
        now = search_end(search, status);
    bool keeps = known != NULL;
    if (session->host_memory == HOST_MEMORY_SHORT && (!search || state_is_failure(status->state))) {
        *status = (struct api_status){.api = api, .state = STATE_FAILED, .reason = NO_HOST_MEMORY};
        accel_profile_free(now);
        now = NULL;
    } else if (search) {
        const bool timed_out = status->state == STATE_TIMEOUT;
        const bool hung = timed_out && note_timeout(session, status, waited, count_of(now));
        keeps &= enumeration->keeps_more && timed_out && count_of(now) < count_of(before) &&
                 !(hung && enumeration->reports_hangs);
    }
    if (keeps)
        *status = *known;
    accel_profile_free(keeps ? now : before);
    return keeps ? before : now;
}

static bool gather(struct listers *listers, struct probe_session *session,
                   const struct enumeration *enumeration, struct accel_profile *profile)
{
    struct accel_profile *found[API_COUNT] = {[ACCEL_API_NATIVE] = listers->cpu.answer};
    bool enough_memory = true;
    worker_stop(&listers->cpu.worker);
    worker_stop(&listers->bus.worker);
    profile->apis[profile->api_count++] = (struct api_status){.api = ACCEL_API_NATIVE};
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++)
        found[api] = settle_api(listers, session, enumeration, api, profile);
    if (!has_cpu(listers))
        report_no_cpu(listers, session, profile);
    else
        enough_memory = merge_devices(profile, listers->bus.answer, found);
    if (has_cpu(listers) && !listers->bus.answer)
        report_no_bus(listers, session, profile);
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++)
        accel_profile_free(found[api]);
    lister_release(&listers->cpu);
    lister_release(&listers->bus);
    return enough_memory;
}

bool enumerate_devices(struct probe_session *session, const struct enumeration *enumeration,
                       struct accel_profile *profile)
{
    struct listers *listers = calloc(1, sizeof *listers);
    if (!listers)
        return false;
    const double bus_deadline = os_now() + session->budget.seconds * SHORT_LISTING_SHARE;
    bool enough_memory = start_listers(listers, session, enumeration);
    while (enough_memory && goes_on(listers, bus_deadline) &&
           session_serve(session, listers->workers, listers->worker_count, 0, "finding devices"))
        continue;
    enough_memory &= gather(listers, session, enumeration, profile);
    free(listers);
    return enough_memory;
}
