/* One builder for each kind of layer. A builder returns the layer's kind and sizes; the caller adds
 * the names, the precision and the weights. */
#pragma once

#include "model/graph/shape.h"

static inline bool layer_only_moves(enum layer_kind kind)
{
    return kind >= LAYER_COPY && kind <= LAYER_VIEW && kind != LAYER_CONVERT;
}

/* Builds a layer that makes one pass over its elements, such as an activation or a copy. */
struct layer layer_elementwise(enum layer_kind kind, double elements);
struct layer layer_pool(double window);

/* Builds `groups` multiplications of an m x k by a k x n matrix. */
struct layer layer_matmul(double groups, double m, double n, double k);
/* Builds NumPy's matmul. Batches that share one right-hand matrix become one tall matmul. */
struct layer layer_batched_matmul(const struct shape *a, const struct shape *b);

struct convolution {
    double groups;
    double positions; /* of the result, over the whole batch */
    double filters;   /* of all groups */
    double depth;     /* the input channels that one filter sees */
    double window;    /* the kernel's area */
    bool dilated;
};

/* Builds the convolution as its im2col matmul, and recognizes a depthwise one. */
struct layer layer_conv(struct convolution conv);
/* Builds a matmul over the input's pixels, whose results are then scattered. */
struct layer layer_conv_transpose(double groups, double channels, double input_elements,
                                  double weight_elements);

struct attention {
    double batch, heads, queries, keys, key_size, value_size;
    bool is_fused; /* The runtime never stores the scores. */
};

/* The layers of scaled dot-product attention, in their order. */
struct attention_layers {
    struct layer scores, softmax, context;
};

struct attention_layers layer_attention(struct attention attention);
