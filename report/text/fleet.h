/* A fleet's machines, in groups. */
#ifndef REPORT_TEXT_FLEET_H
#define REPORT_TEXT_FLEET_H

#include "core/fleet.h"
#include "report/writer.h"

/* Returns how many machines went unnamed. */
size_t text_put_fleet(struct writer *out, const struct accel_ranking *ranking);

#endif
