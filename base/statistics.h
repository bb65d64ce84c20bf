#ifndef BASE_STATISTICS_H
#define BASE_STATISTICS_H

#include "base/base.h"

/* Sorts the values. Of two in the middle it takes the lower, since noise only adds time. */
double median(double *values, size_t count);

#endif
