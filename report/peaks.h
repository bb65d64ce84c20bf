/* The measurements by which routes are compared: a peak for each precision, and then bandwidth. */
#pragma once

#include "core/profile.h"

enum { PEAK_BANDWIDTH = PRECISION_COUNT, PEAK_COUNT };

const char *peak_name(int metric);
/* In GOP/s or GB/s; 0 where there is none, or the route is not ready. */
double peak_value(const struct route *route, int metric);
/* The longest bar of the measurement's kind: all precisions share a scale. */
double peak_scale(const struct accel_profile *profile, int metric);
/* 7.1 TOP/s, 500 GOP/s, 58 GB/s */
struct label peak_show(int metric, double value);
