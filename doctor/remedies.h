/* What to do about each cause that keeps an API from a device. */
#ifndef DOCTOR_REMEDIES_H
#define DOCTOR_REMEDIES_H

#include "doctor/context.h"

/* Gives the finding, which has its API, a verdict, the cause as its reason, and the steps. The
 * state stands in for a cause that is missing, or that this version does not know. */
void remedies_apply(struct doctor *doctor, struct finding *finding, int state,
                    const struct reason *cause);

/* Whether the driver that failed is known to serve no GPU of the makers among these facts. */
bool remedies_is_other_vendors(const struct api_status *status, unsigned vendors);

/* Adds only the step for a cause's code. */
void remedies_add_step(struct doctor *doctor, struct finding *finding, enum reason_code code);

#endif
