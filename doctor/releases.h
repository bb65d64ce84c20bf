/* The packages that a release of Debian or Ubuntu lacks, or has in a version too old for a chip. */
#ifndef DOCTOR_RELEASES_H
#define DOCTOR_RELEASES_H

#include "select/support/chips.h"

/* Whether the command names such a package. A codename that is not known is taken for the
 * distribution's newest. Other distributions lack nothing. */
bool release_lacks(const char *distribution, const char *codename, const char *command,
                   const struct chip *chip);

#endif
