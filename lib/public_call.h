#pragma once

#include "os/os.h"

#include <fenv.h>

/* Public functions that compute or touch files begin with this; it lasts until they return. NAN
 * stands for "unknown" throughout, which would kill a caller that traps on invalid arithmetic. A
 * thread that was cancelled midway would leave the lock held, and workers behind. */
#define PUBLIC_CALL                                                                                \
    __attribute__((cleanup(os_cancellation_restore), unused)) const int cancellation =             \
        os_cancellation_off();                                                                     \
    __attribute__((cleanup(fesetenv))) fenv_t callers_floats;                                      \
    feholdexcept(&callers_floats)
