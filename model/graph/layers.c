#include "model/graph/layers.h"

struct layer layer_elementwise(enum layer_kind kind, double elements)
{
    return (struct layer){.kind = kind,
                          .groups = 1,
                          .repeats = 1,
                          .input_elements = elements,
                          .output_elements = elements};
}

struct layer layer_pool(double window)
{
    return (struct layer){.kind = LAYER_POOL, .groups = 1, .repeats = 1, .k = window};
}

struct layer layer_matmul(double groups, double m, double n, double k)
{
    return (struct layer){.kind = LAYER_MATMUL,
                          .groups = groups,
                          .m = m,
                          .n = n,
                          .k = k,
                          .repeats = 1,
                          .input_elements = groups * m * k,
                          .output_elements = groups * m * n};
}

struct layer layer_batched_matmul(const struct shape *a, const struct shape *b)
{
    double groups = 1, rows = shape_span(a, a->rank - 2, a->rank - 1);
    for (int back = 3; back <= MAX(a->rank, b->rank); back++) {
        const double own = shape_span(b, b->rank - back, b->rank - back + 1);
        groups *= own;
        rows *= own == 1 ? shape_span(a, a->rank - back, a->rank - back + 1) : 1;
    }
    const int contracted = MAX(b->rank - 2, 0);
    return layer_matmul(groups, rows, shape_span(b, contracted + 1, b->rank),
                        shape_span(b, contracted, contracted + 1));
}

struct layer layer_conv(struct convolution conv)
{
    struct layer layer = layer_matmul(conv.groups, conv.positions, conv.filters / conv.groups,
                                      conv.depth * conv.window);
    layer.kind = conv.groups > 1 && conv.depth == 1 ? LAYER_DEPTHWISE : LAYER_CONV;
    layer.window = conv.window;
    layer.dilated = conv.dilated;
    return layer;
}

struct layer layer_conv_transpose(double groups, double channels, double input_elements,
                                  double weight_elements)
{
    struct layer layer = layer_matmul(groups, input_elements / fmax(channels, 1),
                                      weight_elements / fmax(channels, 1), channels / groups);
    layer.kind = LAYER_CONV;
    layer.window = 1;
    return layer;
}

struct attention_layers layer_attention(struct attention a)
{
    const double groups = a.batch * a.heads;
    struct attention_layers layers = {
        .scores = layer_matmul(groups, a.queries, a.keys, a.key_size),
        .softmax = layer_elementwise(LAYER_SOFTMAX, groups * a.queries * a.keys),
        .context = layer_matmul(groups, a.queries, a.value_size, a.keys),
    };
    layers.scores.transient = layers.softmax.transient = a.is_fused;
    return layers;
}
