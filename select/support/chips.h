/* Which chip a device is, from whatever the profile says of it. */
#ifndef SELECT_SUPPORT_CHIPS_H
#define SELECT_SUPPORT_CHIPS_H

#include "core/profile.h"
#include "select/support/support.h"

struct chip {
    const char *vendor, *family; /* empty if unknown; the first may point into the device */
    char target[16];             /* gfx1100, sm_86 or empty, and so safe in a command */
    unsigned facts;
};

struct chip chip_of(const struct device *device);

/* 86 for sm_86, and 0 for any other kind of target. */
int chip_capability(const struct chip *chip);

#endif
