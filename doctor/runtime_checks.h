/* The verdict on a runtime. What it can use is for select/runtimes/ to say. */
#ifndef DOCTOR_RUNTIME_CHECKS_H
#define DOCTOR_RUNTIME_CHECKS_H

#include "doctor/api_checks.h"

/* Fills one finding for each API that the runtime and the device share, the best first, or else one
 * that says why there is none. Returns how many. */
size_t runtime_checks_run(struct doctor *doctor, const struct api_checks *checks, int runtime,
                          struct finding findings[API_COUNT]);

#endif
