/* A worker that lists devices, and its answer. */
#ifndef PROFILER_ENUMERATOR_H
#define PROFILER_ENUMERATOR_H

#include "os/linux/drivers.h"
#include "profiler/session.h"

struct lister {
    struct worker worker;
    struct environment environment;
    double started;
    bool stays; /* its worker, for the benchmarks */
    struct accel_profile *answer;
};

/* `job` is "list" or "bus". */
void lister_start(struct lister *lister, struct probe_session *session, const char *job, int api);
/* With only a set of the drivers. It stays idle if no variables can say that. */
void lister_start_with(struct lister *lister, struct probe_session *session,
                       const struct drivers *drivers, uint32_t kept);
void lister_release(struct lister *lister);

bool lister_is_running(const struct lister *lister);
/* Whether it answered, and not with a failure. */
bool lister_is_sound(const struct lister *lister);
/* Of its devices. A real one counts for more than any number of software ones. */
int lister_worth(const struct lister *lister);

/* `trials` has a lister for each driver. */
void try_each_driver(struct probe_session *session, const struct drivers *drivers,
                     struct lister *trials);
uint32_t drivers_with_devices(const struct drivers *drivers, const struct lister *trials);

#endif
