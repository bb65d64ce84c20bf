/* Well-known networks, for people with no model at hand. Batch norms are folded, as in an export.
 */
#include "base/text.h"
#include "model/formats.h"
#include "model/graph/builder.h"
#include "model/graph/layers.h"
#include "model/inputs.h"

#include <string.h>

/* Activations are batch x height x width x channels. Text has a width of 1. */
enum { BATCH, HEIGHT, WIDTH, CHANNELS };

/* A tensor, with the reading that its layers go to. */
struct flow {
    struct reading *reading;
    struct tensor tensor;
};

static double size_of(struct flow x, int axis)
{
    return x.tensor.shape.dims[axis];
}

static struct shape strided(struct flow x, int stride, double channels)
{
    return SHAPE(size_of(x, BATCH), ceil(size_of(x, HEIGHT) / stride),
                 ceil(size_of(x, WIDTH) / stride), channels);
}

static struct flow add(const char *op, struct layer layer, struct flow x, const struct flow *other,
                       struct shape shape)
{
    struct accel_workload *workload = x.reading->workload;
    char name[48];
    layer.op = op;
    layer.name = SET_TEXT(name, "%s_%zu", op, workload->layer_count);
    layer.weight_bytes = layer.weight_elements * sizeof(float);
    workload->parameters += layer.weight_elements;
    workload->weight_bytes += layer.weight_bytes;
    x.tensor = builder_apply(x.reading, layer, &x.tensor, other ? &other->tensor : NULL, shape);
    return x;
}

static struct flow apply(struct flow x, const char *op, enum layer_kind kind)
{
    struct layer layer = layer_elementwise(kind, 0);
    layer.weight_elements = kind == LAYER_NORM ? 2 * size_of(x, CHANNELS) : 0;
    return add(op, layer, x, NULL, x.tensor.shape);
}

static struct flow relu(struct flow x)
{
    return apply(x, "Relu", LAYER_CLAMP);
}

static struct flow sum(struct flow x, struct flow other)
{
    return add("Add", layer_elementwise(LAYER_ELEMENTWISE, 0), x, &other, x.tensor.shape);
}

/* Each output channel has a bias. */
static struct flow add_gemm(const char *op, struct layer layer, struct flow x, struct shape shape)
{
    layer.weight_elements = shape.dims[CHANNELS] * (layer.k + 1);
    return add(op, layer, x, NULL, shape);
}

static struct flow grouped_conv(struct flow x, double groups, double channels, int size, int stride)
{
    const struct shape shape = strided(x, stride, channels);
    const struct convolution conv = {.groups = groups,
                                     .positions = shape_span(&shape, 0, CHANNELS),
                                     .filters = channels,
                                     .depth = size_of(x, CHANNELS) / groups,
                                     .window = size * size};
    return add_gemm("Conv", layer_conv(conv), x, shape);
}

static struct flow conv(struct flow x, double channels, int size, int stride)
{
    return grouped_conv(x, 1, channels, size, stride);
}

static struct flow depthwise(struct flow x, int stride)
{
    return grouped_conv(x, size_of(x, CHANNELS), size_of(x, CHANNELS), 3, stride);
}

static struct flow dense(struct flow x, double channels)
{
    const double rows = tensor_span(&x.tensor, 0, CHANNELS);
    return add_gemm("Gemm", layer_matmul(1, rows, channels, size_of(x, CHANNELS)), x,
                    strided(x, 1, channels));
}

static struct flow classify(struct flow x)
{
    const struct layer pool = layer_pool(size_of(x, HEIGHT) * size_of(x, WIDTH));
    const struct shape pooled = SHAPE(size_of(x, BATCH), 1, 1, size_of(x, CHANNELS));
    return dense(add("GlobalAveragePool", pool, x, NULL, pooled), 1000);
}

static struct flow resnet50(struct flow x)
{
    static const int blocks[] = {3, 4, 6, 3};
    x = relu(conv(x, 64, 7, 2));
    x = add("MaxPool", layer_pool(9), x, NULL, strided(x, 2, 64));
    for (int stage = 0; stage < 4; stage++) {
        for (int block = 0; block < blocks[stage]; block++) {
            int width = 64 << stage, stride = stage && !block ? 2 : 1;
            struct flow shortcut = block ? x : conv(x, 4 * width, 1, stride);
            x = relu(conv(relu(conv(x, width, 1, 1)), width, 3, stride));
            x = relu(sum(conv(x, 4 * width, 1, 1), shortcut));
        }
    }
    return classify(x);
}

static struct flow mobilenet_v2(struct flow x)
{
    static const struct mobilenet_stage {
        int expansion, channels, blocks, stride;
    } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
    x = relu(conv(x, 32, 3, 2));
    for (const struct mobilenet_stage *stage = stages; stage < stages + LENGTH(stages); stage++) {
        for (int block = 0; block < stage->blocks; block++) {
            struct flow y = stage->expansion > 1
                                ? relu(conv(x, size_of(x, CHANNELS) * stage->expansion, 1, 1))
                                : x;
            y = conv(relu(depthwise(y, block ? 1 : stage->stride)), stage->channels, 1, 1);
            x = block ? sum(y, x) : y;
        }
    }
    return classify(relu(conv(x, 1280, 1, 1)));
}

static struct flow self_attention(struct flow x, int heads)
{
    struct flow parts[3];
    for (size_t i = 0; i < LENGTH(parts); i++)
        parts[i] = apply(dense(x, size_of(x, CHANNELS)), "Transpose", LAYER_TRANSPOSE);
    const double tokens = size_of(x, HEIGHT), width = size_of(x, CHANNELS) / heads;
    const struct attention_layers layers =
        layer_attention((struct attention){.batch = size_of(x, BATCH),
                                           .heads = heads,
                                           .queries = tokens,
                                           .keys = tokens,
                                           .key_size = width,
                                           .value_size = width});
    struct flow scores =
        add("MatMul", layers.scores, parts[0], &parts[1], strided(x, 1, heads * tokens));
    scores = add("Softmax", layers.softmax, scores, NULL, scores.tensor.shape);
    const struct flow mixed = add("MatMul", layers.context, scores, &parts[2], x.tensor.shape);
    return dense(apply(mixed, "Transpose", LAYER_TRANSPOSE), size_of(x, CHANNELS));
}

static struct flow bert_base(struct flow x)
{
    const double hidden = 768, embeddings = 30522 + 512 + 2; /* words, positions, segments */
    struct layer lookup = layer_elementwise(LAYER_GATHER, 0);
    lookup.weight_elements = embeddings * hidden;
    x = apply(add("Gather", lookup, x, NULL, strided(x, 1, hidden)), "LayerNormalization",
              LAYER_NORM);
    for (int block = 0; block < 12; block++) {
        x = apply(sum(self_attention(x, 12), x), "LayerNormalization", LAYER_NORM);
        struct flow y = dense(apply(dense(x, 4 * hidden), "Gelu", LAYER_MATH), hidden);
        x = apply(sum(y, x), "LayerNormalization", LAYER_NORM);
    }
    return x;
}

static const struct declared_shape image = {.name = "input",
                                            .rank = 4,
                                            .dims = {UNKNOWN, 3, UNKNOWN, UNKNOWN},
                                            .symbols = {"batch", NULL, "height", "width"},
                                            .holds_integers = false};
static const struct declared_shape tokens = {.name = "input_ids",
                                             .rank = 2,
                                             .dims = {UNKNOWN, UNKNOWN},
                                             .symbols = {"batch", "sequence_length"},
                                             .holds_integers = true};

static const char *const builtin_words[] = {"@resnet50", "@mobilenet-v2", "@bert-base",
                                            "@llama3-8b", NULL};
static const struct builtin {
    struct flow (*build)(struct flow input);
    const struct declared_shape *input;
} builtins[] = {{resnet50, &image}, {mobilenet_v2, &image}, {bert_base, &tokens}};

static const char llama3_8b[] =
    "{\"model_type\": \"llama\", \"dtype\": \"float16\", \"vocab_size\": 128256, \"hidden_size\": "
    "4096,"
    " \"intermediate_size\": 14336, \"num_hidden_layers\": 32, \"num_attention_heads\": 32,"
    " \"num_key_value_heads\": 8, \"max_position_embeddings\": 8192}";

static void read_config(struct reading *reading, const char *config)
{
    reading->window = (const uint8_t *)config;
    reading->window_end = reading->size = strlen(config);
    hf_model_read(reading, reading_json(reading, 0, reading->size));
}

const char *builtin_meant(const char *path)
{
    char name[32];
    return accel_suggest(SET_TEXT(name, "@%s", path), builtin_words);
}

void builtin_read(struct reading *reading, const char *name)
{
    int index = word_find(builtin_words, name);
    if (index == UNKNOWN) {
        fail_word(reading->error, ACCEL_ERROR_USAGE, "built-in workload", name, builtin_words);
        longjmp(reading->escape, 1);
    }
    struct accel_workload *workload = reading->workload;
    workload->format = "builtin";
    workload->runtime = "any";
    workload->weight_format = "fp32";
    workload->convertible = true;
    if ((size_t)index >= LENGTH(builtins)) {
        read_config(reading, llama3_8b);
        return;
    }

    struct declared_shape input = *builtins[index].input;
    inputs_resolve(reading, (struct declared_shape *[]){&input}, 1);
    if (workload->assumptions.count) { /* one note says it all */
        workload->assumptions.count = 0;
        notes_add(&workload->assumptions, REASON_DEFAULT_AXIS, "input %s",
                  show_dims(input.dims, input.rank).text);
    }
    const bool text = input.holds_integers;
    const struct tensor fed = inputs_add(reading, &input, text ? DTYPE_INT64 : DTYPE_FP32);
    const double *sizes = fed.shape.dims;
    struct flow x = {.reading = reading, .tensor = {.type = DTYPE_FP32, .layer = UNKNOWN}};
    x.tensor.shape =
        text ? SHAPE(sizes[0], sizes[1], 1, 1) : SHAPE(sizes[0], sizes[2], sizes[3], 3);
    struct tensor y = builtins[index].build(x).tensor;
    y.shape = shape_reduce(&y.shape, BIT(WIDTH) | (text ? 0 : BIT(HEIGHT)), false);
    builder_add_output(reading, builder_port("output", &y));
}
