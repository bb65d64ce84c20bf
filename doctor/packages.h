/* The package that brings an API's driver for a chip, in each family of distributions. */
#ifndef DOCTOR_PACKAGES_H
#define DOCTOR_PACKAGES_H

#include "doctor/context.h"

/* Adds the steps. False where it is not known that the driver serves the chip. */
bool packages_advise(struct doctor *doctor, struct finding *finding);

#endif
