/* The search for one API's devices. One worker lists them as the application would. If it dies or
 * is slow, one worker a driver finds the culprits, and one more lists the survivors together. */
#ifndef LIB_SEARCH_H
#define LIB_SEARCH_H

#include "lib/drivers.h"
#include "lib/mission.h"

struct lister {
    struct worker worker;
    struct environment environment;
    double started;
    struct accel_profile *answer;
};

/* The first listers; then one for each driver. */
enum {
    AS_IT_IS,
    WITHOUT_LAYERS,
    SURVIVORS,
    FIRST_DRIVER,
    MAX_LISTERS = FIRST_DRIVER + MAX_DRIVERS
};

struct search {
    const struct mission *mission;
    int api;
    double started, patience;
    bool split, tried_again, ended;
    uint32_t survivors; /* the drivers that SURVIVORS lists */
    struct drivers drivers;
    struct lister listers[MAX_LISTERS];
};

/* `job` is "list" or "bus". */
void lister_start(struct lister *lister, const struct mission *mission, const char *job, int api);
void lister_release(struct lister *lister);

/* A driver has `patience` seconds; listing the survivors may take longer. NULL when memory is
 * short. */
struct search *search_start(const struct mission *mission, int api, double patience);
/* Call this while the listers' workers are served, until it returns false. */
bool search_goes_on(struct search *search);
/* Frees the search. Returns the devices that it found, for accel_profile_free, or NULL. */
struct accel_profile *search_end(struct search *search, struct api_status *status);

/* Adds to a failed route's reason its driver's file, and the variable that leaves that out. */
void search_name_driver(struct mission *mission, const struct environment *environment,
                        const struct device *device, struct route *route);

/* "; NAME=value leaves it out", or nothing. */
void add_exclusion(struct reason *reason, const struct environment *environment, const char *what);

#endif
