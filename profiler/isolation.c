#include "profiler/isolation.h"

#include <math.h>
#include <stdlib.h>

/* The Vulkan loader gives up when one driver reports an error, and in the same words when none has
 * a device. Only trying each tells which. */
static bool is_conclusive(const struct lister *lister)
{
    if (!lister->answer || !lister->answer->api_count)
        return false;
    const struct api_status *status = lister->answer->apis;
    return !api_has_loader(status->api) ||
           (lister_is_sound(lister) && status->reason.code != REASON_NO_DEVICE);
}

/* Overlays and the like load into every Vulkan program, whichever driver it uses. */
static void split(struct search *search)
{
    struct lister *bare = &search->listers[WITHOUT_LAYERS];
    search->split = true;
    drivers_find(&search->drivers, search->api, &bare->environment);
    session_needs(search->session, !search->drivers.out_of_memory);
    if (search->api == ACCEL_API_VULKAN &&
        environment_add(&bare->environment, "VK_LOADER_LAYERS_DISABLE", "~implicit~"))
        lister_start(bare, search->session, "list", search->api);
    try_each_driver(search->session, &search->drivers, search->listers + FIRST_DRIVER);
}

static bool any_is_running(const struct search *search, int first)
{
    for (int i = first; i < MAX_LISTERS; i++)
        if (lister_is_running(&search->listers[i]))
            return true;
    return false;
}

static void stop_from(struct search *search, int first)
{
    for (int i = first; i < MAX_LISTERS; i++)
        if (lister_is_running(&search->listers[i]))
            worker_kill(&search->listers[i].worker);
    for (int i = first; i < MAX_LISTERS; i++)
        if (lister_is_running(&search->listers[i]))
            worker_stop(&search->listers[i].worker);
}

static void search_free(struct search *search)
{
    stop_from(search, AS_IT_IS);
    FOR_EACH(lister, search->listers, MAX_LISTERS)
        lister_release(lister);
    free(search);
}

struct search *search_start(struct probe_session *session, int api, double patience,
                            bool keeps_worker)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return NULL;
    search->session = session;
    search->api = api;
    search->started = os_now();
    search->patience = patience;
    search->listers[AS_IT_IS].stays = keeps_worker;
    lister_start(&search->listers[AS_IT_IS], session, "list", api);
    return search;
}

/* Starts again with each one that is found, so that little is left to do when patience ends. */
static void list_survivors(struct search *search)
{
    const uint32_t found = drivers_with_devices(&search->drivers, search->listers + FIRST_DRIVER);
    if (found == search->survivors || __builtin_popcount(found) < 2)
        return;
    lister_release(&search->listers[SURVIVORS]);
    search->listers[SURVIVORS] = (struct lister){0};
    search->survivors = found;
    lister_start_with(&search->listers[SURVIVORS], search->session, &search->drivers, found);
}

/* A crash that no driver repeats alone may have been chance. */
static void try_again_if_unexplained(struct search *search)
{
    struct lister *whole = &search->listers[AS_IT_IS];
    bool unexplained = !search->tried_again && whole->worker.phase == WORKER_DIED;
    for (size_t i = 0; i < search->drivers.count; i++)
        unexplained &= lister_is_sound(&search->listers[FIRST_DRIVER + i]);
    if (unexplained)
        lister_start(whole, search->session, "list", search->api);
    search->tried_again |= unexplained;
}

bool search_goes_on(struct search *search)
{
    const struct lister *whole = &search->listers[AS_IT_IS];
    const struct budget *budget = &search->session->budget;
    const double spent = os_now() - search->started;
    const double patience =
        search->patience + (budget->graced_apis & BIT(search->api) ? budget->uncharged_seconds : 0);
    search->waited = search->ended ? search->waited : spent;
    search->ended |= is_conclusive(whole) || whole->worker.phase == WORKER_NOT_STARTED ||
                     search->session->host_memory == HOST_MEMORY_SHORT;
    if (!search->ended && !search->split && spent < patience &&
        (!lister_is_running(whole) ||
         spent > fmin(patience * ISOLATION_SHARE, LATEST_ISOLATION_SECONDS)))
        split(search);
    if (!search->ended && search->split) {
        list_survivors(search);
        try_again_if_unexplained(search);
    }
    if (spent >= patience)
        stop_from(search, lister_is_running(&search->listers[SURVIVORS]) && spent < 2 * patience
                              ? FIRST_DRIVER
                              : AS_IT_IS);
    search->ended |= !any_is_running(search, AS_IT_IS);
    if (search->ended)
        stop_from(search, AS_IT_IS);
    return !search->ended;
}

static void explain(const struct lister *lister, const char *subject, struct reason *reason)
{
    if (lister_is_sound(lister))
        reason_set(reason, REASON_DRIVER_ERROR, "%s listed no device", subject);
    else if (lister->answer && lister->answer->api_count)
        reason_set(reason, REASON_DRIVER_ERROR, "%s %s", subject,
                   lister->answer->apis[0].reason.message);
    else
        worker_explain(&lister->worker, subject, reason);
}

static void blame(struct api_status *status, const struct lister *lister, const char *subject)
{
    struct reason own;
    explain(lister, subject, &own);
    ADD_TEXT(status->reason.message, "%s%s", status->reason.code ? "; " : "", own.message);
    if (status->state != STATE_TIMEOUT) { /* which may yet turn out well */
        status->state = lister->worker.phase == WORKER_STOPPED ? STATE_TIMEOUT : STATE_FAILED;
        status->reason.code =
            status->state == STATE_TIMEOUT ? REASON_DRIVER_TIMEOUT : REASON_DRIVER_FAILED;
    }
}

static void name_culprits(const struct search *search, struct api_status *status)
{
    const struct lister *whole = &search->listers[AS_IT_IS];
    for (size_t i = 0; i < search->drivers.count; i++) {
        const struct lister *trial = &search->listers[FIRST_DRIVER + i];
        if (trial->worker.phase != WORKER_IDLE && !lister_is_sound(trial))
            blame(status, trial, search->drivers.items[i].manifest);
    }
    if (!status->reason.code)
        blame(status, whole,
              search->drivers.count > 1 ? "the drivers, when loaded together,"
              : search->drivers.count   ? "the loader"
                                        : "the driver");
}

/* For when sound drivers go unused, because they were not listed together. */
static void admit_loss(const struct search *search, const struct lister *kept,
                       struct api_status *status)
{
    const struct lister *survivors = &search->listers[SURVIVORS];
    if (survivors->worker.phase != WORKER_IDLE)
        blame(status, survivors, "the others together");
    ADD_TEXT(status->reason.message, "; only %s is used",
             search->drivers.items[kept - search->listers - FIRST_DRIVER].manifest);
}

/* The lister whose devices count, or NULL. */
static struct lister *conclude(struct search *search, struct api_status *status)
{
    struct lister *listers = search->listers, *best = NULL;
    *status = (struct api_status){.api = search->api};
    if (is_conclusive(&listers[AS_IT_IS]) ||
        (lister_is_sound(&listers[AS_IT_IS]) &&
         !drivers_with_devices(&search->drivers, search->listers + FIRST_DRIVER))) {
        *status = listers[AS_IT_IS].answer->apis[0];
        return &listers[AS_IT_IS];
    }
    for (int i = SURVIVORS; i < MAX_LISTERS; i++)
        if (lister_worth(&listers[i]) > (best ? lister_worth(best) : 0))
            best = &listers[i];
    if (is_conclusive(&listers[WITHOUT_LAYERS])) {
        best = &listers[WITHOUT_LAYERS];
        blame(status, &listers[AS_IT_IS], "an implicit layer");
    } else {
        name_culprits(search, status);
        if (search->survivors && best != &listers[SURVIVORS])
            admit_loss(search, best, status);
    }
    if (best)
        status->environment = best->environment;
    else if (search->drivers.count)
        drivers_keep_only(&search->drivers, 0, "", &status->environment);
    return best;
}

struct accel_profile *search_end(struct search *search, struct api_status *status)
{
    stop_from(search, AS_IT_IS);
    struct lister *best = conclude(search, status);
    struct accel_profile *found = best ? best->answer : NULL;
    if (best == &search->listers[AS_IT_IS] && found->device_count) {
        session_keep_worker(search->session, &best->worker);
        search->session->listing_seconds[search->api] = search->waited;
    }
    if (best)
        best->answer = NULL;
    search_free(search);
    return found;
}
