#include "profiler/enumerator.h"

#include "core/profile_json.h"

static enum verdict receive_list(void *context, const struct tree *record)
{
    struct lister *lister = context;
    const int status = profile_from_json(tree_get(record, "profile"), &lister->answer, NULL);
    if (status)
        return verdict_on(status);
    /* Until it is timed, a route is expected to take as long to open as it took to list. */
    FOR_EACH(device, lister->answer->devices, lister->answer->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            if (route->api != ACCEL_API_NATIVE)
                route->startup_ms = (os_now() - lister->started) * 1000;
    return FINISHED;
}

void lister_start(struct lister *lister, struct probe_session *session, const char *job, int api)
{
    lister->started = os_now();
    lister->worker =
        (struct worker){.receive = receive_list, .context = lister, .stays = lister->stays};
    session_send(session, &lister->worker, json_pack("{ss}", "job", job), api, &lister->environment,
                 session_seconds_left(session));
}

void lister_release(struct lister *lister)
{
    worker_stop(&lister->worker);
    accel_profile_free(lister->answer);
    lister->answer = NULL;
}

bool lister_is_running(const struct lister *lister)
{
    return lister->worker.phase == WORKER_RUNNING;
}

bool lister_is_sound(const struct lister *lister)
{
    return lister->answer && lister->answer->api_count &&
           lister->answer->apis[0].state != STATE_FAILED;
}

int lister_worth(const struct lister *lister)
{
    static const int worths[] = {[KIND_IGPU] = 100, [KIND_DGPU] = 1000, [KIND_NPU] = 10};
    int worth = 0;
    for (size_t i = 0; lister_is_sound(lister) && i < lister->answer->device_count; i++) {
        const struct device *device = &lister->answer->devices[i];
        worth += device->route_count && device->routes[0].software ? 1 : worths[device->kind];
    }
    return worth;
}

void lister_start_with(struct lister *lister, struct probe_session *session,
                       const struct drivers *drivers, uint32_t kept)
{
    if (drivers_keep_only(drivers, kept, session->cache.folder, &lister->environment))
        lister_start(lister, session, "list", drivers->api);
}

void try_each_driver(struct probe_session *session, const struct drivers *drivers,
                     struct lister *trials)
{
    for (size_t i = 0; i < drivers->count; i++)
        lister_start_with(&trials[i], session, drivers, BIT(i));
}

uint32_t drivers_with_devices(const struct drivers *drivers, const struct lister *trials)
{
    uint32_t found = 0;
    for (size_t i = 0; i < drivers->count; i++)
        found |= lister_worth(&trials[i]) ? BIT(i) : 0;
    return found;
}
