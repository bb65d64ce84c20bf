/* Every route's peaks as bars, for a terminal. */
#ifndef REPORT_TEXT_PEAK_BARS_H
#define REPORT_TEXT_PEAK_BARS_H

#include "core/profile.h"
#include "report/writer.h"

void text_put_peak_bars(struct writer *out, const struct accel_profile *profile);

#endif
