/* Every route's peaks as bars, for a terminal. */
#ifndef REPORT_TEXT_PEAK_BARS_H
#define REPORT_TEXT_PEAK_BARS_H

#include "core/profile.h"
#include "report/writer.h"

void put_peak_bars(struct page *page, const struct accel_profile *profile);

#endif
