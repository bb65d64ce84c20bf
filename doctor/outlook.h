/* What the charts add up to: the first sentence, and advice for the machine as a whole. */
#ifndef DOCTOR_OUTLOOK_H
#define DOCTOR_OUTLOOK_H

#include "doctor/exam.h"

/* In summary.c. `title` is that of the diagnosis's focus. */
void summarize(struct exam *exam, const char *title);
/* In advice.c. */
void advise(struct exam *exam);

#endif
