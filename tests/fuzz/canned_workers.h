/* Workers that are no processes: each has sent the next part of an input, and has gone. The program
 * must be linked with --wrap for posix_spawn and socketpair. */
#pragma once

#include "tests/fuzz/targets.h"

void canned_workers_load(struct input input);
bool canned_workers_all_ran(void);
