/* Well-known networks, for people with no model at hand. Batch norms are folded, as in an export.
 */
#include "base/text.h"
#include "model/formats.h"
#include "model/graph/builder.h"
#include "model/inputs.h"

#include <math.h>
#include <string.h>

/* A tensor of `batch` x `height` x `width` vectors of `channels`. Text has a width of 1. */
struct flow {
    struct reading *reading;
    int layer;
    double batch, height, width, channels;
};

static double rows_of(struct flow x)
{
    return x.batch * x.height * x.width;
}

static double elements_of(struct flow x)
{
    return rows_of(x) * x.channels;
}

/* Adds `layer`, which turns `x` and perhaps `other` into `result`. */
static struct flow add(struct layer layer, struct flow x, const struct flow *other,
                       struct flow result)
{
    struct accel_workload *workload = x.reading->workload;
    char name[48];
    int inputs[2];
    if (x.layer != UNKNOWN)
        inputs[layer.input_count++] = x.layer;
    if (other)
        inputs[layer.input_count++] = other->layer;
    layer.inputs = inputs;
    layer.name = SET_TEXT(name, "%s_%zu", layer.op, workload->layer_count);
    layer.repeats = 1;
    layer.groups = fmax(layer.groups, 1);
    layer.input_elements = elements_of(x) + (other ? elements_of(*other) : 0);
    layer.output_elements = elements_of(result);
    layer.output_bytes = layer.output_elements * sizeof(float);
    layer.weight_bytes = layer.weight_elements * sizeof(float);
    workload->parameters += layer.weight_elements;
    workload->weight_bytes += layer.weight_bytes;
    result.layer = builder_add_layer(x.reading, &layer);
    return result;
}

static struct flow apply(struct flow x, const char *op, int kind)
{
    double scale_and_shift = kind == LAYER_NORM ? 2 * x.channels : 0;
    return add((struct layer){.op = op, .kind = kind, .weight_elements = scale_and_shift}, x, NULL,
               x);
}

static struct flow relu(struct flow x)
{
    return apply(x, "Relu", LAYER_CLAMP);
}

static struct flow sum(struct flow x, struct flow other)
{
    return add((struct layer){.op = "Add", .kind = LAYER_ELEMENTWISE}, x, &other, x);
}

static struct flow strided(struct flow x, int stride, double channels)
{
    x.height = ceil(x.height / stride);
    x.width = ceil(x.width / stride);
    x.channels = channels;
    return x;
}

static struct flow product(struct flow x, struct flow result, struct layer layer)
{
    layer.groups = layer.kind == LAYER_DEPTHWISE ? x.channels : 1;
    layer.m = rows_of(result);
    layer.n = result.channels / layer.groups;
    layer.k = x.channels / layer.groups * fmax(layer.window, 1);
    layer.weight_elements = result.channels * (layer.k + 1);
    return add(layer, x, NULL, result);
}

static struct flow conv(struct flow x, double channels, int size, int stride)
{
    return product(x, strided(x, stride, channels),
                   (struct layer){.op = "Conv", .kind = LAYER_CONV, .window = size * size});
}

static struct flow depthwise(struct flow x, int stride)
{
    return product(x, strided(x, stride, x.channels),
                   (struct layer){.op = "Conv", .kind = LAYER_DEPTHWISE, .window = 9});
}

static struct flow dense(struct flow x, double channels)
{
    return product(x, strided(x, 1, channels), (struct layer){.op = "Gemm", .kind = LAYER_MATMUL});
}

static struct flow classify(struct flow x)
{
    struct flow pooled = x;
    pooled.height = pooled.width = 1;
    struct layer pool = {.op = "GlobalAveragePool", .kind = LAYER_POOL, .k = x.height * x.width};
    return dense(add(pool, x, NULL, pooled), 1000);
}

static struct flow resnet50(struct flow x)
{
    static const int blocks[] = {3, 4, 6, 3};
    x = relu(conv(x, 64, 7, 2));
    x = add((struct layer){.op = "MaxPool", .kind = LAYER_POOL, .k = 9}, x, NULL,
            strided(x, 2, 64));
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
            struct flow y =
                stage->expansion > 1 ? relu(conv(x, x.channels * stage->expansion, 1, 1)) : x;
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
        parts[i] = apply(dense(x, x.channels), "Transpose", LAYER_TRANSPOSE);
    struct layer layer = {.op = "MatMul",
                          .kind = LAYER_MATMUL,
                          .groups = x.batch * heads,
                          .m = x.height,
                          .n = x.height,
                          .k = x.channels / heads};
    struct flow scores = add(layer, parts[0], &parts[1], strided(x, 1, heads * x.height));
    layer.n = layer.k;
    layer.k = x.height;
    struct flow mixed = add(layer, apply(scores, "Softmax", LAYER_SOFTMAX), &parts[2], x);
    return dense(apply(mixed, "Transpose", LAYER_TRANSPOSE), x.channels);
}

static struct flow bert_base(struct flow x)
{
    const double hidden = 768, embeddings = 30522 + 512 + 2; /* words, positions, segments */
    struct layer lookup = {
        .op = "Gather", .kind = LAYER_GATHER, .weight_elements = embeddings * hidden};
    x = apply(add(lookup, x, NULL, strided(x, 1, hidden)), "LayerNormalization", LAYER_NORM);
    for (int block = 0; block < 12; block++) {
        x = apply(sum(self_attention(x, 12), x), "LayerNormalization", LAYER_NORM);
        struct flow y = dense(apply(dense(x, 4 * hidden), "Gelu", LAYER_MATH), hidden);
        x = apply(sum(y, x), "LayerNormalization", LAYER_NORM);
    }
    return x;
}

static const struct declared_shape image = {"input",
                                            4,
                                            {UNKNOWN, 3, UNKNOWN, UNKNOWN},
                                            {"batch", NULL, "height", "width"},
                                            .holds_integers = false};
static const struct declared_shape tokens = {
    "input_ids", 2, {UNKNOWN, UNKNOWN}, {"batch", "sequence_length"}, .holds_integers = true};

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
    const int64_t *dims = input.dims;
    if (workload->assumptions.count) { /* one note says it all */
        workload->assumptions.count = 0;
        notes_add(&workload->assumptions, REASON_DEFAULT_AXIS, "input %s",
                  show_dims(dims, input.rank).text);
    }
    const bool text = input.holds_integers;
    struct flow x = {reading,
                     UNKNOWN,
                     (double)dims[0],
                     (double)dims[text ? 1 : 2],
                     text ? 1 : (double)dims[3],
                     text ? 1 : 3};
    builder_add_input(reading, &(struct port){input.name,
                                              text ? "int64" : "fp32",
                                              input.rank,
                                              {dims[0], dims[1], dims[2], dims[3]},
                                              elements_of(x) * (text ? 8 : 4)});
    struct flow y = builtins[index].build(x);
    struct port output = {"output", "fp32", 0, {0}, elements_of(y) * sizeof(float)};
    output.dims[output.rank++] = dims[0];
    if (text)
        output.dims[output.rank++] = dims[1];
    output.dims[output.rank++] = (int64_t)y.channels;
    builder_add_output(reading, &output);
}
