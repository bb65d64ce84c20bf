/* What to do about each cause that keeps an API from a device. */
#ifndef DOCTOR_REMEDIES_H
#define DOCTOR_REMEDIES_H

#include "doctor/exam.h"

/* Gives the finding, which has its API, a verdict, the cause as its reason, and the steps. The
 * state stands in for a cause that is missing, or that this version does not know. */
void prescribe(struct exam *exam, struct finding *finding, int state, const struct reason *cause);

/* Whether the driver that failed is known to serve no GPU of the makers among these facts. */
bool is_anothers_failure(const struct api_status *status, unsigned makers);

/* Adds only the step for a cause's code. */
void prescribe_also(struct exam *exam, struct finding *finding, enum reason_code code);

#endif
