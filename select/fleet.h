/* Many machines' rankings in; their names, order and groups out. */
#pragma once

#include "core/fleet.h"

/* Adds a machine, whose `path` must outlast the fleet. Without a `ranking`, `error` says why it has
 * none. NULL when memory is short. */
struct fleet_host *fleet_add(struct fleet *fleet, const char *name, const char *path,
                             const struct accel_ranking *ranking, const struct accel_error *error);
/* Below 0 if `a` is the better place for the model. */
int fleet_host_compare(const struct fleet_host *a, const struct fleet_host *b);
/* After the last machine is added. False when memory is short. */
bool fleet_arrange(struct fleet *fleet);
/* Makes the ranking of the fleet's first machine speak for all, and hands the fleet over to it. */
void fleet_attach(struct fleet *fleet, struct accel_ranking *ranking);
