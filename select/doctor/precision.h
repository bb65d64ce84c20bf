/* The precision to train in, as `select --train` ranks it. */
#ifndef SELECT_DOCTOR_PRECISION_H
#define SELECT_DOCTOR_PRECISION_H

#include "select/doctor/exam.h"

/* Gives PyTorch's finding its device, autocast and loss scaling on a route that is ready. */
void add_training_settings(struct exam *exam, const struct route *route, struct finding *finding);

#endif
