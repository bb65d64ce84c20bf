/* Turns the parts into layers, and adds the unweighted ones that would lie between them. */
#include "base/text.h"
#include "model/builder.h"
#include "model/estimate/network.h"
#include "model/estimate/paths.h"

#include <math.h>
#include <string.h>

enum { HEAD_WIDTH = 64, ATTENTION_WINDOW = 7 * 7, LONGEST_SHORTCUT = 3 };

/* A tensor of `positions` vectors of `channels` for each sample. */
struct flow {
    int layer;
    double positions, channels;
};

struct maker {
    const struct network *network;
    const struct part *part;
    double batch;
    int precision;
    struct flow x, gated;
    struct flow recent[LONGEST_SHORTCUT]; /* the inputs of the last products, newest first */
};

static struct flow add(struct maker *maker, struct layer layer, struct flow x,
                       const struct flow *other, struct flow result)
{
    int inputs[2];
    if (x.layer != UNKNOWN)
        inputs[layer.input_count++] = x.layer;
    if (other && other->layer != UNKNOWN)
        inputs[layer.input_count++] = other->layer;
    layer.inputs = inputs;
    layer.name = maker->part->name;
    layer.precision = layer.dynamic ? INT8 : maker->precision;
    layer.repeats = fmax(layer.repeats, 1);
    layer.groups = fmax(layer.groups, 1);
    layer.input_elements = maker->batch * (x.positions * x.channels +
                                           (other ? other->positions * other->channels : 0));
    layer.output_elements = maker->batch * result.positions * result.channels;
    layer.output_bytes = layer.output_elements * precision_bytes[maker->precision];
    result.layer = builder_add_layer(maker->network->reading, &layer);
    return result;
}

static struct flow apply(struct maker *maker, struct flow x, const char *op, int kind)
{
    return add(maker, (struct layer){.op = op, .kind = kind}, x, NULL, x);
}

static struct flow combine(struct maker *maker, const char *op, struct flow x, struct flow other)
{
    return add(maker, (struct layer){.op = op, .kind = LAYER_ELEMENTWISE}, x, &other, x);
}

static bool is_quantized(const struct part *part)
{
    return part_is_product(part) && ends_with(part->weight->type, "int8");
}

static struct layer weighted(const struct maker *maker, const char *op, int kind)
{
    return (struct layer){.op = op,
                          .kind = kind,
                          .dynamic = is_quantized(maker->part) && maker->precision != INT8,
                          .weight_elements = maker->part->elements,
                          .weight_bytes = maker->part->bytes};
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

static void add_attention(struct maker *maker, struct flow values)
{
    const struct part *part = maker->part;
    const bool windowed = maker->network->windowed && part->source == SOURCE_IMAGE;
    const double keys = windowed ? fmin(values.positions, ATTENTION_WINDOW) : values.positions;
    const double heads = ceil(part->in / HEAD_WIDTH);
    values.channels = part->in;
    values = apply(maker, values, "Transpose", LAYER_TRANSPOSE);
    struct layer layer = {.op = "MatMul",
                          .kind = LAYER_MATMUL,
                          .groups = maker->batch * heads,
                          .m = values.positions,
                          .n = keys,
                          .k = ceil(part->in / heads)};
    struct flow scores =
        add(maker, layer, values, &values, (struct flow){0, values.positions, heads * keys});
    layer.n = layer.k;
    layer.k = keys;
    maker->x = add(maker, layer, apply(maker, scores, "Softmax", LAYER_SOFTMAX), &values, values);
}

static void add_recurrence(struct maker *maker)
{
    const struct part *part = maker->part;
    struct layer layer = weighted(maker, "Gemm", LAYER_MATMUL);
    layer.m = maker->batch;
    layer.n = part->out;
    layer.k = part->in;
    layer.repeats = maker->x.positions;
    const struct flow state = {maker->x.layer, 1, part->in};
    const struct flow gates = add(maker, layer, state, NULL, (struct flow){0, 1, part->out});
    layer = (struct layer){.op = "Sigmoid", .kind = LAYER_MATH, .repeats = layer.repeats};
    maker->x = (struct flow){add(maker, layer, gates, NULL, state).layer, layer.repeats, part->in};
}

static double groups_of(const struct part *part, double channels)
{
    const bool divides = !fmod(channels, part->in) && !fmod(part->out, channels / part->in);
    if (part->role != ROLE_CONV || part->window == 1 || channels == part->in)
        return 1;
    return part->in == 1 ? part->out : divides && channels == part->out ? channels / part->in : 1;
}

static void add_product(struct maker *maker)
{
    const struct part *part = maker->part;
    struct flow x = maker->x;
    const double positions =
        part->pooled ? 1 : positions_at(maker->network, part->source, part->shrink);
    if (part->gate && x.positions > 1)
        maker->gated = x;
    if (!part->gate) {
        memmove(maker->recent + 1, maker->recent, sizeof maker->recent - sizeof *maker->recent);
        maker->recent[0] = x;
    }
    if (part->pooled && x.positions > 1 && part->in <= x.channels)
        x = add(maker,
                (struct layer){.op = "GlobalAveragePool", .kind = LAYER_POOL, .k = x.positions}, x,
                NULL, (struct flow){0, 1, x.channels});

    const double groups = groups_of(part, x.channels);
    const int kind = part->role != ROLE_CONV       ? LAYER_MATMUL
                     : groups > 1 && part->in == 1 ? LAYER_DEPTHWISE
                                                   : LAYER_CONV;
    struct layer layer = weighted(maker, kind == LAYER_MATMUL ? "Gemm" : "Conv", kind);
    layer.groups = groups;
    layer.m = maker->batch * positions;
    layer.n = part->out / groups;
    layer.k = part->in * part->window;
    layer.window = kind == LAYER_MATMUL ? 0 : part->window;
    x = (struct flow){x.layer, kind == LAYER_MATMUL ? positions : x.positions, part->in * groups};
    maker->x = add(maker, layer, x, NULL, (struct flow){0, positions, part->out});
    if (part->attends)
        add_attention(maker, maker->x);
}

/* A shortcut, where a block has come back to the shape that it began with. */
static void add_shortcut(struct maker *maker)
{
    for (int i = LONGEST_SHORTCUT - 1; i > 0; i--) {
        const struct flow start = maker->recent[i];
        if (start.positions == maker->x.positions && start.channels == maker->x.channels) {
            maker->x = combine(maker, "Add", maker->x, start);
            memset(maker->recent, 0, sizeof maker->recent);
        }
    }
}

/* What follows a product and its batch norm, unless they are the network's last. */
static void finish_product(struct maker *maker, const struct part *product, const struct part *next)
{
    const struct network *network = maker->network;
    const bool linear = product->role == ROLE_LINEAR && !product->pooled;
    if (product->gate && !next->gate && maker->gated.positions) {
        maker->x =
            combine(maker, "Mul", maker->gated, apply(maker, maker->x, "Sigmoid", LAYER_MATH));
    } else if (product->attends || next->attends || next->role == ROLE_RECURRENT) {
        return;
    } else if (linear && (network->has_attention || product->source == SOURCE_IMAGE)) {
        if (product->out > product->in)
            maker->x = apply(maker, maker->x, "Gelu", LAYER_MATH);
        else if (!path_ends_in(product->name, "q k query key q_* k_*"))
            add_shortcut(maker);
    } else {
        if (product->role == ROLE_CONV && !product->gate && !network->plain)
            add_shortcut(maker);
        if (next->role != ROLE_NORM)
            maker->x = apply(maker, maker->x, "Relu", LAYER_CLAMP);
    }
}

static void add_part(struct maker *maker)
{
    const struct part *part = maker->part;
    const struct flow result = {0, maker->x.positions, part->out};
    if (part->role == ROLE_RECURRENT)
        add_recurrence(maker);
    else if (part_is_product(part))
        add_product(maker);
    else if (part->role == ROLE_LOOKUP)
        maker->x = add(maker, weighted(maker, "Gather", LAYER_GATHER), maker->x, NULL, result);
    else if (part->role == ROLE_NORM)
        maker->x =
            add(maker, weighted(maker, "LayerNormalization", LAYER_NORM), maker->x, NULL, maker->x);
    else
        maker->x = add(maker, weighted(maker, "BatchNormalization", LAYER_BATCH_NORM), maker->x,
                       NULL, maker->x);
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

static void add_input(struct maker *maker, const struct declared_shape *input, int precision)
{
    struct port port = {input->name,
                        input->holds_integers ? "int64" : precision_words[precision],
                        input->rank,
                        {0},
                        input->holds_integers ? 8 : precision_bytes[precision]};
    for (int axis = 0; axis < input->rank; axis++)
        port.bytes *= (double)(port.dims[axis] = input->dims[axis]);
    builder_add_input(maker->network->reading, &port);
    maker->batch = (double)input->dims[0];
}

void network_add_layers(struct network *network)
{
    struct maker maker = {network, .precision = activation_precision(network)};
    const int outside = maker.precision == INT8 ? FP32 : maker.precision;
    for (int source = 0; source < SOURCE_COUNT; source++)
        if (network->inputs[source].name)
            add_input(&maker, &network->inputs[source], outside);

    const struct part *product = NULL;
    FOR_EACH(part, network->parts, network->count) {
        if (product && part->role != ROLE_BATCH_NORM) {
            finish_product(&maker, product, part);
            product = NULL;
        }
        const struct declared_shape *input = &network->inputs[part->source];
        if (!maker.part || part->source != maker.part->source)
            maker.x =
                (struct flow){UNKNOWN, positions_at(network, part->source, 1),
                              input->holds_integers ? 1 : (double)input->dims[input->implied_axis]};
        maker.part = part;
        add_part(&maker);
        product = part->role <= ROLE_LINEAR ? part : product;
    }
    /* What the last layer gives is known, but not how the model arranges it. */
    struct port output = {"output",
                          precision_words[outside],
                          UNKNOWN,
                          {0},
                          maker.batch * maker.x.positions * maker.x.channels *
                              precision_bytes[outside]};
    if (maker.x.positions == 1) {
        output.rank = 2;
        output.dims[0] = llround(maker.batch);
        output.dims[1] = llround(maker.x.channels);
    }
    builder_add_output(network->reading, &output);
}
