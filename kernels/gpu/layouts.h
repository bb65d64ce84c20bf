/* A matmul's weights are rearranged for the kernel, as runtimes do once for a model. */
#pragma once

#include "kernels/reference.h"

enum { PANEL = 64 };

enum layout {
    LAYOUT_NONE,
    LAYOUT_PANELS,  /* [panel][step][PANEL], where a step of int8 is a word that holds four rows */
    LAYOUT_COLUMNS, /* [column][depth], as PyTorch keeps a linear layer's */
};

/* Columns and depth are multiples of PANEL. */
void layout_weights(const struct operands *operands, enum layout layout, void *packed);
