/* Filling a profile through workers. What goes wrong ends up in the profile, not in an error. */
#ifndef LIB_MEASURE_H
#define LIB_MEASURE_H

#include "core/os.h"
#include "core/profile.h"

struct mission {
    const struct accel_options *options;
    double deadline;
    bool thorough;
    char worker[PATH_BYTES];
    double fraction;
    bool cancelled;
    bool not_the_machine; /* a failure that says nothing about the next call, so is not stored */
};

/* Calls the progress callback. False once it has cancelled. */
bool mission_report(struct mission *mission, const char *activity);

/* Adds each API's state and devices. */
void mission_list(struct mission *mission, struct accel_profile *profile);
/* Runs the tests that the profile's ready routes still lack. */
void mission_measure(struct mission *mission, struct accel_profile *profile);

#endif
