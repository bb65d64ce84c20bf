/* Repositories of the hub, as folders of placeholders in our cache. A placeholder holds the ranges
 * of its file that readers have needed, and its path ends in the file's hf:// name. */
#pragma once

#include "core/hub_name.h"

struct mirror;

/* Makes readings with `options` use it. Close *mirror whatever this returns. */
int mirror_open(struct mirror **mirror, struct accel_options *options, struct accel_error *error);
/* Gives the path that stands for the name. */
int mirror_add(struct mirror *mirror, const struct hub_name *name, char path[PATH_BYTES],
               struct accel_error *error);
/* Cuts each placeholder's path in `text` down to its hf:// name. */
void mirror_hide_paths(const struct mirror *mirror, char *text);
/* Stores what was fetched. Returns `status`, or that of a fetch that failed. */
int mirror_close(struct mirror *mirror, int status, struct accel_error *error);
