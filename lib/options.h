#ifndef LIB_OPTIONS_H
#define LIB_OPTIONS_H

#include "core/base.h"

#include <fenv.h>

/* NAN stands for "unknown" throughout, which would kill a caller that traps on invalid arithmetic.
 * Public functions that compute begin with this; it lasts until they return. */
#define WITHOUT_FLOAT_TRAPS                                                                        \
    __attribute__((cleanup(fesetenv))) fenv_t callers_floats;                                      \
    feholdexcept(&callers_floats)

/* Makes a whole, checked copy of options that may be NULL or come from another version. */
int options_adopt(const struct accel_options *given, struct accel_options *options,
                  struct accel_error *error);

#endif
