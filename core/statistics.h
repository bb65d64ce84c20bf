#ifndef CORE_STATISTICS_H
#define CORE_STATISTICS_H

#include "core/base.h"

/* Sorts the values. Of two in the middle it takes the lower, since noise only adds time. */
double median(double *values, size_t count);

#endif
