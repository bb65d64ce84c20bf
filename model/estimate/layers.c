/* Turns the parts into layers, and adds the unweighted ones that would lie between them. */
#include "base/text.h"
#include "model/estimate/network.h"
#include "model/estimate/paths.h"
#include "model/graph/builder.h"

#include <math.h>
#include <string.h>

enum { HEAD_WIDTH = 64, ATTENTION_WINDOW = 7 * 7, LONGEST_SHORTCUT = 3 };

/* A tensor of `positions` vectors of `channels` for each sample. */
struct flow {
    int layer;
    double positions, channels;
};

struct lowering {
    const struct network *network;
    const struct network_part *part;
    double batch;
    int precision;
    struct flow x, gated;
    struct flow recent[LONGEST_SHORTCUT]; /* the inputs of the last products, newest first */
};

static struct flow add(struct lowering *lowering, struct layer layer, struct flow x,
                       const struct flow *other, struct flow result)
{
    int inputs[2];
    if (x.layer != UNKNOWN)
        inputs[layer.input_count++] = x.layer;
    if (other && other->layer != UNKNOWN)
        inputs[layer.input_count++] = other->layer;
    layer.inputs = inputs;
    layer.name = lowering->part->name;
    layer.precision = layer.dynamic ? INT8 : lowering->precision;
    layer.repeats = fmax(layer.repeats, 1);
    layer.groups = fmax(layer.groups, 1);
    layer.input_elements = lowering->batch * (x.positions * x.channels +
                                              (other ? other->positions * other->channels : 0));
    layer.output_elements = lowering->batch * result.positions * result.channels;
    layer.output_bytes = layer.output_elements * precision_bytes[lowering->precision];
    result.layer = builder_add_layer(lowering->network->reading, &layer);
    return result;
}

static struct flow apply(struct lowering *lowering, struct flow x, const char *op, int kind)
{
    return add(lowering, (struct layer){.op = op, .kind = kind}, x, NULL, x);
}

static struct flow combine(struct lowering *lowering, const char *op, struct flow x,
                           struct flow other)
{
    return add(lowering, (struct layer){.op = op, .kind = LAYER_ELEMENTWISE}, x, &other, x);
}

static bool is_quantized(const struct network_part *part)
{
    return part_is_gemm(part) && ends_with(part->weight->type, "int8");
}

static struct layer weighted(const struct lowering *lowering, const char *op, int kind)
{
    return (struct layer){.op = op,
                          .kind = kind,
                          .dynamic = is_quantized(lowering->part) && lowering->precision != INT8,
                          .weight_elements = lowering->part->elements,
                          .weight_bytes = lowering->part->bytes};
}

static double positions_at(const struct network *network, int source, double shrink)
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

static void add_attention(struct lowering *lowering, struct flow values)
{
    const struct network_part *part = lowering->part;
    const bool windowed = lowering->network->windowed && part->source == SOURCE_IMAGE;
    const double keys = windowed ? fmin(values.positions, ATTENTION_WINDOW) : values.positions;
    const double heads = ceil(part->in / HEAD_WIDTH);
    values.channels = part->in;
    values = apply(lowering, values, "Transpose", LAYER_TRANSPOSE);
    struct layer layer = {.op = "MatMul",
                          .kind = LAYER_MATMUL,
                          .groups = lowering->batch * heads,
                          .m = values.positions,
                          .n = keys,
                          .k = ceil(part->in / heads)};
    struct flow scores =
        add(lowering, layer, values, &values, (struct flow){0, values.positions, heads * keys});
    layer.n = layer.k;
    layer.k = keys;
    lowering->x =
        add(lowering, layer, apply(lowering, scores, "Softmax", LAYER_SOFTMAX), &values, values);
}

static void add_recurrence(struct lowering *lowering)
{
    const struct network_part *part = lowering->part;
    struct layer layer = weighted(lowering, "Gemm", LAYER_MATMUL);
    layer.m = lowering->batch;
    layer.n = part->out;
    layer.k = part->in;
    layer.repeats = lowering->x.positions;
    const struct flow state = {lowering->x.layer, 1, part->in};
    const struct flow gates = add(lowering, layer, state, NULL, (struct flow){0, 1, part->out});
    layer = (struct layer){.op = "Sigmoid", .kind = LAYER_MATH, .repeats = layer.repeats};
    lowering->x =
        (struct flow){add(lowering, layer, gates, NULL, state).layer, layer.repeats, part->in};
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
    struct flow x = lowering->x;
    const double positions =
        part->pooled ? 1 : positions_at(lowering->network, part->source, part->shrink);
    if (part->gate && x.positions > 1)
        lowering->gated = x;
    if (!part->gate) {
        memmove(lowering->recent + 1, lowering->recent,
                sizeof lowering->recent - sizeof *lowering->recent);
        lowering->recent[0] = x;
    }
    if (part->pooled && x.positions > 1 && part->in <= x.channels)
        x = add(lowering,
                (struct layer){.op = "GlobalAveragePool", .kind = LAYER_POOL, .k = x.positions}, x,
                NULL, (struct flow){0, 1, x.channels});

    const double groups = groups_of(part, x.channels);
    const int kind = part->role != ROLE_CONV       ? LAYER_MATMUL
                     : groups > 1 && part->in == 1 ? LAYER_DEPTHWISE
                                                   : LAYER_CONV;
    struct layer layer = weighted(lowering, kind == LAYER_MATMUL ? "Gemm" : "Conv", kind);
    layer.groups = groups;
    layer.m = lowering->batch * positions;
    layer.n = part->out / groups;
    layer.k = part->in * part->window;
    layer.window = kind == LAYER_MATMUL ? 0 : part->window;
    x = (struct flow){x.layer, kind == LAYER_MATMUL ? positions : x.positions, part->in * groups};
    lowering->x = add(lowering, layer, x, NULL, (struct flow){0, positions, part->out});
    if (part->attends)
        add_attention(lowering, lowering->x);
}

/* A shortcut, where a block has come back to the shape that it began with. */
static void add_shortcut(struct lowering *lowering)
{
    for (int i = LONGEST_SHORTCUT - 1; i > 0; i--) {
        const struct flow start = lowering->recent[i];
        if (start.positions == lowering->x.positions && start.channels == lowering->x.channels) {
            lowering->x = combine(lowering, "Add", lowering->x, start);
            memset(lowering->recent, 0, sizeof lowering->recent);
        }
    }
}

/* What follows a product and its batch norm, unless they are the network's last. */
static void finish_gemm(struct lowering *lowering, const struct network_part *gemm,
                        const struct network_part *next)
{
    const struct network *network = lowering->network;
    const bool linear = gemm->role == ROLE_LINEAR && !gemm->pooled;
    if (gemm->gate && !next->gate && lowering->gated.positions) {
        lowering->x = combine(lowering, "Mul", lowering->gated,
                              apply(lowering, lowering->x, "Sigmoid", LAYER_MATH));
    } else if (gemm->attends || next->attends || next->role == ROLE_RECURRENT) {
        return;
    } else if (linear && (network->has_attention || gemm->source == SOURCE_IMAGE)) {
        if (gemm->out > gemm->in)
            lowering->x = apply(lowering, lowering->x, "Gelu", LAYER_MATH);
        else if (!path_ends_in(gemm->name, "q k query key q_* k_*"))
            add_shortcut(lowering);
    } else {
        if (gemm->role == ROLE_CONV && !gemm->gate && !network->plain)
            add_shortcut(lowering);
        if (next->role != ROLE_NORM)
            lowering->x = apply(lowering, lowering->x, "Relu", LAYER_CLAMP);
    }
}

static void add_part(struct lowering *lowering)
{
    const struct network_part *part = lowering->part;
    const struct flow result = {0, lowering->x.positions, part->out};
    if (part->role == ROLE_RECURRENT)
        add_recurrence(lowering);
    else if (part_is_gemm(part))
        add_gemm(lowering);
    else if (part->role == ROLE_LOOKUP)
        lowering->x =
            add(lowering, weighted(lowering, "Gather", LAYER_GATHER), lowering->x, NULL, result);
    else if (part->role == ROLE_NORM)
        lowering->x = add(lowering, weighted(lowering, "LayerNormalization", LAYER_NORM),
                          lowering->x, NULL, lowering->x);
    else
        lowering->x = add(lowering, weighted(lowering, "BatchNormalization", LAYER_BATCH_NORM),
                          lowering->x, NULL, lowering->x);
}

/* PyTorch quantizes convolutions only together with their activations. */
static int activation_precision(const struct network *network)
{
    const int stored = word_find(precision_words, network->reading->workload->weight_format);
    FOR_EACH(part, network->parts, network->count)
        if (part->role == ROLE_CONV && is_quantized(part))
            return INT8;
    return stored == FP16 || stored == BF16 ? stored : FP32;
}

static void add_input(struct lowering *lowering, const struct declared_shape *input, int precision)
{
    struct port port = {input->name,
                        input->holds_integers ? "int64" : precision_words[precision],
                        input->rank,
                        {0},
                        input->holds_integers ? 8 : precision_bytes[precision]};
    for (int axis = 0; axis < input->rank; axis++)
        port.bytes *= (double)(port.dims[axis] = input->dims[axis]);
    builder_add_input(lowering->network->reading, &port);
    lowering->batch = (double)input->dims[0];
}

void network_add_layers(struct network *network)
{
    struct lowering lowering = {network, .precision = activation_precision(network)};
    const int outside = lowering.precision == INT8 ? FP32 : lowering.precision;
    for (int source = 0; source < SOURCE_COUNT; source++)
        if (network->inputs[source].name)
            add_input(&lowering, &network->inputs[source], outside);

    const struct network_part *gemm = NULL;
    FOR_EACH(part, network->parts, network->count) {
        if (gemm && part->role != ROLE_BATCH_NORM) {
            finish_gemm(&lowering, gemm, part);
            gemm = NULL;
        }
        const struct declared_shape *input = &network->inputs[part->source];
        if (!lowering.part || part->source != lowering.part->source)
            lowering.x =
                (struct flow){UNKNOWN, positions_at(network, part->source, 1),
                              input->holds_integers ? 1 : (double)input->dims[input->implied_axis]};
        lowering.part = part;
        add_part(&lowering);
        gemm = part->role <= ROLE_LINEAR ? part : gemm;
    }
    /* What the last layer gives is known, but not how the model arranges it. */
    struct port output = {"output",
                          precision_words[outside],
                          UNKNOWN,
                          {0},
                          lowering.batch * lowering.x.positions * lowering.x.channels *
                              precision_bytes[outside]};
    if (lowering.x.positions == 1) {
        output.rank = 2;
        output.dims[0] = llround(lowering.batch);
        output.dims[1] = llround(lowering.x.channels);
    }
    builder_add_output(network->reading, &output);
}
