/* Runs a GPU kernel on the CPU. A group's threads take turns, from barrier to barrier. */
#pragma once

#include <stdint.h>

struct grid {
    void *kernel;
    void *operands[3];
    uint32_t shape[4];
    unsigned groups[2], threads;
};

/* Aborts if only some of a group's threads reach a barrier. */
void grid_run(const struct grid *grid);
