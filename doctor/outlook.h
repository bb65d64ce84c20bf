/* What the charts add up to: the first sentence, and advice for the machine as a whole. */
#ifndef DOCTOR_OUTLOOK_H
#define DOCTOR_OUTLOOK_H

#include "doctor/context.h"

/* In summary.c. `title` is that of the diagnosis's focus. */
void doctor_summarize(struct doctor *doctor, const char *title);
/* In advice.c. */
void doctor_advise(struct doctor *doctor);

#endif
