/* Weights do not hold strides, but nearly all backbones halve an image five times, and they leave
 * signs of where. */
#pragma once

#include "model/estimate/network.h"

enum { HALVINGS = 5, MAX_SIGNS = 16 };

struct backbone {
    struct network_part **convs;
    size_t count;
    size_t shared; /* the length of what begins every name */
};

/* Indices of convolutions before or at which the resolution may halve. */
struct downsamplings {
    size_t at[MAX_SIGNS];
    int count;
};

/* The end of the run of convolutions whose names agree up to their first number. */
size_t backbone_stage_end(const struct backbone *backbone, size_t first, size_t limit);

/* Unweighted layers in a numbered sequence. */
struct downsamplings downsamplings_at_pools(const struct backbone *backbone);
/* Three or four stages in the names, or no signs. */
struct downsamplings downsamplings_at_stages(const struct backbone *backbone);
/* Blocks that widen. If there are more than `wanted`, the last are the likeliest. */
struct downsamplings downsamplings_at_widenings(const struct backbone *backbone, int wanted);

void downsamplings_add(struct downsamplings *downsamplings, size_t at);
void downsamplings_keep_last(struct downsamplings *downsamplings, int count);

/* In backbone.c. Sets `shrink` of the convolutions, which are in order and leave out the gates. */
void backbone_guess_strides(struct network *network, struct network_part **convs, size_t count);
