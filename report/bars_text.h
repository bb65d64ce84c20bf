/* Every route's peaks as bars, for a terminal. */
#ifndef REPORT_BARS_TEXT_H
#define REPORT_BARS_TEXT_H

#include "core/profile.h"
#include "report/page.h"

void put_peak_bars(struct page *page, const struct accel_profile *profile);

#endif
