/* The figures by which routes are compared: a peak for each precision, and then bandwidth. */
#ifndef REPORT_PEAKS_H
#define REPORT_PEAKS_H

#include "core/profile.h"

enum { BANDWIDTH = PRECISION_COUNT, FIGURE_COUNT };

const char *figure_name(int figure);
/* In GOP/s or GB/s; 0 where there is none, or the route is not ready. */
double route_figure(const struct route *route, int figure);
/* The longest bar of the figure's kind: all precisions share a scale. */
double figure_scale(const struct accel_profile *profile, int figure);
/* 7.1 TOP/s, 500 GOP/s, 58 GB/s */
struct label show_peak(int figure, double value);

#endif
