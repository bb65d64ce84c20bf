/* The verdict on a runtime. What it can use is for select/runtimes/ to say. */
#ifndef DOCTOR_USES_H
#define DOCTOR_USES_H

#include "doctor/ways.h"

/* Fills one finding for each API that the runtime and the device share, the best first, or else one
 * that says why there is none. Returns how many. */
size_t uses_find(struct exam *exam, const struct ways *ways, int runtime,
                 struct finding findings[API_COUNT]);

#endif
