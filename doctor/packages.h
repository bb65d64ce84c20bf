/* The package that brings an API's driver for a chip, in each family of distributions. */
#ifndef DOCTOR_PACKAGES_H
#define DOCTOR_PACKAGES_H

#include "doctor/exam.h"

/* Adds the steps. False where it is not known that the driver serves the chip. */
bool advise_package(struct exam *exam, struct finding *finding);

#endif
