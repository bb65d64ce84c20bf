/* Memory that every test reuses, since touching fresh pages costs more than most tests do. */
#pragma once

#include "base/base.h"

struct workspace {
    char *base;
    size_t capacity, used;
};

/* Settles for less where the address space is short. Pages cost nothing until they are used. */
bool workspace_open(struct workspace *workspace, size_t capacity);
void workspace_close(struct workspace *workspace);

/* Aligned for any vector, and not zeroed; NULL when full. */
void *workspace_take(struct workspace *workspace, size_t bytes);
void workspace_reset(struct workspace *workspace);
