#ifndef LIB_OPTIONS_H
#define LIB_OPTIONS_H

#include "core/base.h"

/* Makes a whole, checked copy of options that may be NULL or come from another version. */
int options_adopt(const struct accel_options *given, struct accel_options *options,
                  struct accel_error *error);

#endif
