/* A fleet's machines, in groups. */
#ifndef REPORT_FLEET_TEXT_H
#define REPORT_FLEET_TEXT_H

#include "core/fleet.h"
#include "report/page.h"

/* Returns how many machines went unnamed. */
size_t put_fleet(struct page *page, const struct accel_ranking *ranking);

#endif
