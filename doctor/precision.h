/* The precision to train in, as `select --train` ranks it. */
#ifndef DOCTOR_PRECISION_H
#define DOCTOR_PRECISION_H

#include "doctor/context.h"

/* Gives PyTorch's finding its device, autocast and loss scaling on a route that is ready. */
void precision_advise(struct doctor *doctor, const struct route *route, struct finding *finding);

#endif
