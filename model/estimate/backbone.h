/* Where a convolutional network for images halves its resolution. */
#ifndef MODEL_ESTIMATE_BACKBONE_H
#define MODEL_ESTIMATE_BACKBONE_H

#include "model/estimate/network.h"

/* Sets `shrink` of the convolutions, which are in order and leave out the gates. */
void backbone_guess_strides(struct network *network, struct network_part **convs, size_t count);

#endif
