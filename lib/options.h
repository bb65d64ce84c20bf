#ifndef LIB_OPTIONS_H
#define LIB_OPTIONS_H

#include "base/base.h"

#include <fenv.h>
#include <pthread.h>

/* Android has no cancellation. */
static inline int cancellation_off(void)
{
    int state = 0;
#ifdef PTHREAD_CANCEL_DISABLE
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
#endif
    return state;
}

static inline void cancellation_back(const int *state __attribute__((unused)))
{
#ifdef PTHREAD_CANCEL_DISABLE
    pthread_setcancelstate(*state, &(int){0});
#endif
}

/* Public functions that compute or touch files begin with this; it lasts until they return. NAN
 * stands for "unknown" throughout, which would kill a caller that traps on invalid arithmetic. A
 * thread that was cancelled midway would leave the lock held, and workers behind. */
#define PUBLIC_CALL                                                                                \
    __attribute__((cleanup(cancellation_back), unused)) const int cancellation =                   \
        cancellation_off();                                                                        \
    __attribute__((cleanup(fesetenv))) fenv_t callers_floats;                                      \
    feholdexcept(&callers_floats)

/* Makes a whole, checked copy of options that may be NULL or come from another version. */
int options_adopt(const struct accel_options *given, struct accel_options *options,
                  struct accel_error *error);

#endif
