/* The profiles of a fleet, among the files and folders that name it. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

enum { MAX_FLEET = 100000 };

struct fleet_files {
    const char **paths; /* in order, each once */
    size_t count;
    struct arena arena;
};

/* Whether the paths, which may be NULL, are several or a folder. */
bool fleet_files_is_fleet(const char *const *paths);
/* Finds at least one. Release `files` whatever this returns. */
int fleet_files_find(const char *const *paths, struct fleet_files *files,
                     struct accel_error *error);
void fleet_files_release(struct fleet_files *files);

int profile_read_file(const char *path, struct accel_profile **profile, struct accel_error *error);
