#include "profiler/listing.h"

#include "profiler/merge.h"
#include "profiler/search.h"

#include <stdlib.h>

struct party {
    struct lister cpu, bus;
    struct search *searches[API_COUNT];
    struct worker *workers[2 + API_COUNT * MAX_LISTERS];
    size_t worker_count;
};

static bool set_out(struct party *party, struct mission *mission, const struct listing *listing)
{
    /* The slowest first. */
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++) {
        if (!(listing->apis & BIT(api)))
            continue;
        const double patience = api_has_loader(api) ? listing->patience : listing->vendors_patience;
        if (!(party->searches[api] = search_start(mission, api, patience)))
            return false;
        FOR_EACH(lister, party->searches[api]->listers, MAX_LISTERS)
            party->workers[party->worker_count++] = &lister->worker;
    }
    lister_start(&party->cpu, mission, "list", ACCEL_API_NATIVE);
    lister_start(&party->bus, mission, "bus", ACCEL_API_NATIVE);
    party->workers[party->worker_count++] = &party->cpu.worker;
    party->workers[party->worker_count++] = &party->bus.worker;
    return true;
}

static bool has_cpu(const struct party *party)
{
    const struct device *cpu = party->cpu.answer ? profile_cpu(party->cpu.answer) : NULL;
    return cpu && cpu->route_count;
}

static bool goes_on(struct party *party, double bus_deadline)
{
    bool busy = party->bus.worker.phase == WORKER_RUNNING && os_now() < bus_deadline;
    if (!has_cpu(party)) /* if the worker cannot even do that, no driver is to blame */
        return party->cpu.worker.phase == WORKER_RUNNING;
    for (int api = 0; api < API_COUNT; api++)
        busy |= party->searches[api] && search_goes_on(party->searches[api]);
    return busy;
}

/* Only a hang is worth remembering: trying anything else again costs no time. */
static void report_no_cpu(struct party *party, struct mission *mission,
                          struct accel_profile *profile)
{
    const struct worker *worker = &party->cpu.worker;
    mission->not_the_machine |= !has_hung(worker, HANG_SECONDS);
    FOR_EACH(status, profile->apis, profile->api_count) {
        *status = (struct api_status){.api = status->api,
                                      .state = worker->phase == WORKER_STOPPED ? STATE_TIMEOUT
                                                                               : STATE_FAILED};
        worker_explain(worker, "the worker", &status->reason);
    }
}

static void report_no_bus(struct party *party, struct mission *mission,
                          struct accel_profile *profile)
{
    const struct worker *worker = &party->bus.worker;
    struct reason reason;
    worker_explain(worker, "the worker", &reason);
    note(&profile->warnings, "bus_unreadable", "the bus could not be listed: %s", reason.message);
    mission->not_the_machine |= worker->phase != WORKER_DIED && !has_hung(worker, HANG_SECONDS);
}

static size_t count_of(const struct accel_profile *found)
{
    return found ? found->device_count : 0;
}

/* Adds the API's state, if there is one, and returns its sightings or NULL. */
static struct accel_profile *settle_api(struct party *party, struct mission *mission,
                                        const struct listing *listing, int api,
                                        struct accel_profile *profile)
{
    struct search *search = party->searches[api];
    const struct api_status *known = listing->earlier ? profile_api(listing->earlier, api) : NULL;
    if (!search && !known)
        return NULL;
    struct api_status *status = &profile->apis[profile->api_count++];
    struct accel_profile *now = NULL, *before = known ? unmerge(listing->earlier, api) : NULL;
    mission_needs(mission, !known || before);
    if (search)
        now = search_end(search, status);
    const bool keeps =
        known && (!search || (listing->keeps_more && status->state == STATE_TIMEOUT &&
                              count_of(now) < count_of(before)));
    if (keeps)
        *status = *known;
    accel_profile_free(keeps ? now : before);
    return keeps ? before : now;
}

static bool gather(struct party *party, struct mission *mission, const struct listing *listing,
                   struct accel_profile *profile)
{
    struct accel_profile *found[API_COUNT] = {[ACCEL_API_NATIVE] = party->cpu.answer};
    bool enough_memory = true;
    worker_stop(&party->cpu.worker);
    worker_stop(&party->bus.worker);
    profile->apis[profile->api_count++] = (struct api_status){.api = ACCEL_API_NATIVE};
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++)
        found[api] = settle_api(party, mission, listing, api, profile);
    if (!has_cpu(party))
        report_no_cpu(party, mission, profile);
    else
        enough_memory = merge_devices(profile, party->bus.answer, found);
    if (has_cpu(party) && !party->bus.answer)
        report_no_bus(party, mission, profile);
    for (int api = ACCEL_API_NATIVE + 1; api < API_COUNT; api++)
        accel_profile_free(found[api]);
    lister_release(&party->cpu);
    lister_release(&party->bus);
    return enough_memory;
}

bool mission_list(struct mission *mission, const struct listing *listing,
                  struct accel_profile *profile)
{
    struct party *party = calloc(1, sizeof *party);
    if (!party)
        return false;
    const double bus_deadline = os_now() + listing->patience;
    bool enough_memory = set_out(party, mission, listing);
    while (enough_memory && goes_on(party, bus_deadline) &&
           mission_serve(mission, party->workers, party->worker_count, mission->deadline,
                         "finding devices"))
        continue;
    enough_memory &= gather(party, mission, listing, profile);
    free(party);
    return enough_memory;
}
