/* What a message calls an option: its member, unless the caller's users know it by another name. */
#pragma once

#include "base/text.h"

/* "options.shapes", or "--shape". The compiler checks that there is such a member. */
#define OPTION(options, member)                                                                    \
    ((void)offsetof(struct accel_options, member), option_name(options, "options." #member))
#define OPTION_REFRESH(options) option_name(options, "options.cache_mode=refresh")
const char *option_name(const struct accel_options *options, const char *own);

/* With a value, as in "options.batch=4" or "--batch 4"; a word gets quotes in code. `name` is from
 * OPTION. */
PRINTF(2) struct label option_with(const char *name, const char *format, ...);
