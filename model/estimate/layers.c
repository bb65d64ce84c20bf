/* Turns the parts into layers, and adds the unweighted ones that would lie between them. */
#include "model/graph/layers.h"
#include "base/text.h"
#include "model/estimate/network.h"
#include "model/estimate/paths.h"
#include "model/graph/builder.h"

#include <string.h>

enum { HEAD_WIDTH = 64, ATTENTION_WINDOW = 7 * 7, LONGEST_SHORTCUT = 3 };

/* Activations are batch x positions x channels. */
enum { BATCH, POSITIONS, CHANNELS };

struct lowering {
    const struct network *network;
    const struct network_part *part;
    double batch;
    enum precision precision;
    struct tensor x, gated;
    struct tensor recent[LONGEST_SHORTCUT]; /* the inputs of the last GEMM layers, newest first */
};

static double positions_of(const struct tensor *x)
{
    return x->shape.dims[POSITIONS];
}

static double channels_of(const struct tensor *x)
{
    return x->shape.dims[CHANNELS];
}

static void reshape(struct lowering *lowering, double positions, double channels)
{
    lowering->x.shape = SHAPE(lowering->batch, positions, channels);
}

/* Passes lowering->x, and `other` unless that is NULL, through the layer. */
static void add(struct lowering *lowering, const char *op, struct layer layer,
                const struct tensor *other, double positions, double channels)
{
    layer.op = op;
    layer.name = lowering->part->name;
    layer.precision = layer.dynamic ? INT8 : lowering->precision;
    lowering->x = builder_apply(lowering->network->reading, layer, &lowering->x, other,
                                SHAPE(lowering->batch, positions, channels));
}

static void add_in_place(struct lowering *lowering, const char *op, struct layer layer,
                         const struct tensor *other)
{
    add(lowering, op, layer, other, positions_of(&lowering->x), channels_of(&lowering->x));
}

static void apply(struct lowering *lowering, const char *op, enum layer_kind kind)
{
    add_in_place(lowering, op, layer_elementwise(kind, 0), NULL);
}

static bool is_quantized(const struct network_part *part)
{
    return part_is_gemm(part) && ends_with(part->weight->type, "int8");
}

static struct layer weighted(const struct lowering *lowering, struct layer layer)
{
    layer.dynamic = is_quantized(lowering->part) && lowering->precision != INT8;
    layer.weight_elements = lowering->part->elements;
    layer.weight_bytes = lowering->part->bytes;
    return layer;
}

static double positions_at(const struct network *network, enum input_kind source, double shrink)
{
    const struct declared_shape *input = &network->inputs[source];
    const bool channels_first = source == SOURCE_IMAGE || source == SOURCE_SIGNAL;
    double positions = 1;
    for (int axis = channels_first ? 2 : 1; axis < input->rank - (source == SOURCE_FEATURES);
         axis++) {
        /* A video's stem keeps every frame, and tubes of patches are two frames long. */
        const double thinning = network->windowed ? ceil(shrink / 2) : fmin(shrink, 2);
        positions *=
            ceil((double)input->dims[axis] / (input->rank == 5 && axis == 2 ? thinning : shrink));
    }
    return fmax(positions, 1);
}

static void add_attention(struct lowering *lowering)
{
    const struct network_part *part = lowering->part;
    const bool windowed = lowering->network->windowed && part->source == SOURCE_IMAGE;
    const double queries = positions_of(&lowering->x), heads = ceil(part->in / HEAD_WIDTH);
    const double keys = windowed ? fmin(queries, ATTENTION_WINDOW) : queries;
    const double width = ceil(part->in / heads);
    const struct attention_layers layers =
        layer_attention((struct attention){.batch = lowering->batch,
                                           .heads = heads,
                                           .queries = queries,
                                           .keys = keys,
                                           .key_size = width,
                                           .value_size = width});
    reshape(lowering, queries, part->in);
    apply(lowering, "Transpose", LAYER_TRANSPOSE);
    const struct tensor values = lowering->x;
    add(lowering, "MatMul", layers.scores, &values, queries, heads * keys);
    add_in_place(lowering, "Softmax", layers.softmax, NULL);
    add(lowering, "MatMul", layers.context, &values, queries, part->in);
}

static void add_recurrence(struct lowering *lowering)
{
    const struct network_part *part = lowering->part;
    const double steps = positions_of(&lowering->x);
    struct layer gates = weighted(lowering, layer_matmul(1, lowering->batch, part->out, part->in));
    struct layer activation = layer_elementwise(LAYER_MATH, 0);
    gates.repeats = activation.repeats = steps;
    reshape(lowering, 1, part->in);
    add(lowering, "Gemm", gates, NULL, 1, part->out);
    add(lowering, "Sigmoid", activation, NULL, 1, part->in);
    reshape(lowering, steps, part->in);
}

static double groups_of(const struct network_part *part, double channels)
{
    const bool divides = !fmod(channels, part->in) && !fmod(part->out, channels / part->in);
    if (part->role != ROLE_CONV || part->window == 1 || channels == part->in)
        return 1;
    return part->in == 1 ? part->out : divides && channels == part->out ? channels / part->in : 1;
}

static void add_gemm(struct lowering *lowering)
{
    const struct network_part *part = lowering->part;
    const struct tensor x = lowering->x;
    const double positions =
        part->pooled ? 1 : positions_at(lowering->network, part->source, part->shrink);
    if (part->gate && positions_of(&x) > 1)
        lowering->gated = x;
    if (!part->gate) {
        memmove(lowering->recent + 1, lowering->recent, sizeof lowering->recent - sizeof x);
        lowering->recent[0] = x;
    }
    if (part->pooled && positions_of(&x) > 1 && part->in <= channels_of(&x))
        add(lowering, "GlobalAveragePool", layer_pool(positions_of(&x)), NULL, 1, channels_of(&x));

    const bool is_conv = part->role == ROLE_CONV;
    const struct convolution conv = {.groups = groups_of(part, channels_of(&x)),
                                     .positions = lowering->batch * positions,
                                     .filters = part->out,
                                     .depth = part->in,
                                     .window = part->window};
    const struct layer layer =
        is_conv ? layer_conv(conv)
                : layer_matmul(1, conv.positions, part->out, part->in * part->window);
    reshape(lowering, is_conv ? positions_of(&lowering->x) : positions, part->in * conv.groups);
    add(lowering, is_conv ? "Conv" : "Gemm", weighted(lowering, layer), NULL, positions, part->out);
    if (part->attends)
        add_attention(lowering);
}

/* Adds a shortcut where a block has come back to the shape that it began with. */
static void add_shortcut(struct lowering *lowering)
{
    for (int i = LONGEST_SHORTCUT - 1; i > 0; i--) {
        if (shape_equal(&lowering->recent[i].shape, &lowering->x.shape)) {
            add_in_place(lowering, "Add", layer_elementwise(LAYER_ELEMENTWISE, 0),
                         &lowering->recent[i]);
            memset(lowering->recent, 0, sizeof lowering->recent);
        }
    }
}

/* What follows a GEMM layer and its batch norm, unless they are the network's last. */
static void finish_gemm(struct lowering *lowering, const struct network_part *gemm,
                        const struct network_part *next)
{
    const struct network *network = lowering->network;
    const bool linear = gemm->role == ROLE_LINEAR && !gemm->pooled;
    if (gemm->gate && !next->gate && positions_of(&lowering->gated)) {
        apply(lowering, "Sigmoid", LAYER_MATH);
        const struct tensor scales = lowering->x;
        lowering->x = lowering->gated;
        add_in_place(lowering, "Mul", layer_elementwise(LAYER_ELEMENTWISE, 0), &scales);
    } else if (gemm->attends || next->attends || next->role == ROLE_RECURRENT) {
        return;
    } else if (linear && (network->has_attention || gemm->source == SOURCE_IMAGE)) {
        if (gemm->out > gemm->in)
            apply(lowering, "Gelu", LAYER_MATH);
        else if (!path_ends_in(gemm->name, "q k query key q_* k_*"))
            add_shortcut(lowering);
    } else {
        if (gemm->role == ROLE_CONV && !gemm->gate && !network->plain)
            add_shortcut(lowering);
        if (next->role != ROLE_NORM)
            apply(lowering, "Relu", LAYER_CLAMP);
    }
}

static void add_part(struct lowering *lowering)
{
    const struct network_part *part = lowering->part;
    if (part->role == ROLE_RECURRENT)
        add_recurrence(lowering);
    else if (part_is_gemm(part))
        add_gemm(lowering);
    else if (part->role == ROLE_LOOKUP)
        add(lowering, "Gather", weighted(lowering, layer_elementwise(LAYER_GATHER, 0)), NULL,
            positions_of(&lowering->x), part->out);
    else if (part->role == ROLE_NORM)
        add_in_place(lowering, "LayerNormalization",
                     weighted(lowering, layer_elementwise(LAYER_NORM, 0)), NULL);
    else
        add_in_place(lowering, "BatchNormalization",
                     weighted(lowering, layer_elementwise(LAYER_BATCH_NORM, 0)), NULL);
}

/* PyTorch quantizes convolutions only together with their activations. */
static enum precision activation_precision(const struct network *network)
{
    const int stored = word_find(precision_words, network->reading->workload->weight_format);
    FOR_EACH(part, network->parts, network->count)
        if (part->role == ROLE_CONV && is_quantized(part))
            return INT8;
    return stored == FP16 || stored == BF16 ? stored : FP32;
}

void network_add_layers(struct network *network)
{
    struct lowering lowering = {.network = network, .precision = activation_precision(network)};
    const enum dtype outside =
        dtype_of_precision(lowering.precision == INT8 ? FP32 : lowering.precision);
    for (int source = 0; source < SOURCE_COUNT; source++) {
        const struct declared_shape *input = &network->inputs[source];
        if (!input->name)
            continue;
        inputs_add(network->reading, input, input->holds_integers ? DTYPE_INT64 : outside);
        lowering.batch = (double)input->dims[0];
    }

    const struct network_part *gemm = NULL;
    FOR_EACH(part, network->parts, network->count) {
        if (gemm && part->role != ROLE_BATCH_NORM) {
            finish_gemm(&lowering, gemm, part);
            gemm = NULL;
        }
        const struct declared_shape *input = &network->inputs[part->source];
        if (!lowering.part || part->source != lowering.part->source) {
            lowering.x =
                (struct tensor){.type = dtype_of_precision(lowering.precision), .layer = UNKNOWN};
            reshape(&lowering, positions_at(network, part->source, 1),
                    input->holds_integers ? 1 : (double)input->dims[input->implied_axis]);
        }
        lowering.part = part;
        add_part(&lowering);
        gemm = part->role <= ROLE_LINEAR ? part : gemm;
    }
    /* What the last layer gives is known, but not how the model arranges it. */
    struct tensor y = lowering.x;
    y.type = outside;
    y.guessed = positions_of(&y) != 1;
    y.shape = y.guessed ? y.shape : shape_remove(&y.shape, POSITIONS);
    builder_add_output(network->reading, builder_port("output", &y));
}
