#include "model/diffusion/denoiser.h"

#include "base/text.h"
#include "model/estimate/paths.h"
#include "model/graph/builder.h"
#include "model/graph/layers.h"
#include "model/sidecar.h"

#include <string.h>

enum { USUAL_HEAD_SIZE = 64, MOST_LEVELS = 16 };

/* These are diffusers' names for modules, as path_has takes them. */
static const char timestep_words[] = "time* t_embedder guidance* add_embedding class_embed* norm* "
                                     "adaln* *modulation* *_mod proj_out_1";
static const char text_words[] =
    "*context* txt* text* cap* encoder_hid* add_q_proj add_k_proj add_v_proj to_add_out";
static const char cross_words[] = "attn2 cross_attn* cross_attention";
static const char query_words[] = "to_q query q_proj wq *qkv*";
static const char key_words[] = "to_k to_v to_kv k_proj v_proj";

struct step {
    const struct denoiser *denoiser;
    const char *name; /* of the tensor at hand */
    int last;
};

static bool is_matrix(const struct stored_tensor *tensor)
{
    return tensor->shape.rank >= 2 && tensor->elements && path_ends_in(tensor->name, "weight");
}

/* Returns the 2 of down_blocks.2.resnets, or UNKNOWN if the name begins otherwise. */
static int block_number(const char *name, const char *list)
{
    const char *number = path_piece_is(name, list) ? path_piece_after(name) : NULL;
    return number ? (int)MIN(path_piece_number(number, NULL), MOST_LEVELS) : UNKNOWN;
}

void denoiser_survey(struct denoiser *denoiser)
{
    FOR_EACH(tensor, denoiser->tensors.items, denoiser->tensors.count) {
        const char *name = tensor->name;
        if (!is_matrix(tensor))
            continue;
        denoiser->levels = MAX(denoiser->levels, block_number(name, "down_blocks") + 1);
        denoiser->has_cross |= path_has(name, cross_words);
        denoiser->has_text |= path_has(name, text_words) || denoiser->has_cross;
        denoiser->has_streams |= path_has(name, "add_q_proj");
        denoiser->has_classes |= path_has(name, "class_embedder");
        denoiser->embeds_scale |= path_has(name, "guidance_embed* cond_proj");
    }
    /* Beside two streams, a second attention is the image's alone, as in Stable Diffusion 3.5. */
    denoiser->has_cross &= !denoiser->has_streams;
}

/* Returns how often a UNet has halved the image where this layer writes its result. */
static int level_of(const struct denoiser *denoiser, const char *name)
{
    const int down = block_number(name, "down_blocks"), up = block_number(name, "up_blocks");
    if (down != UNKNOWN)
        return down + path_has(name, "downsamplers");
    if (up != UNKNOWN)
        return MAX(denoiser->levels - 1 - up - path_has(name, "upsamplers"), 0);
    return path_piece_is(name, "mid_block") ? MAX(denoiser->levels - 1, 0) : 0;
}

/* Whether the image and the prompt go through the block as one sequence. */
static bool is_single_stream(const struct denoiser *denoiser, const char *name)
{
    const char *second = path_piece_after(name);
    if (denoiser->has_streams)
        return path_piece_is(name, "single_*");
    return denoiser->has_text && !denoiser->has_cross && !denoiser->levels && second &&
           path_piece_number(second, NULL) != UNKNOWN && path_piece_is(name, "*blocks layers");
}

/* Returns the rows of one sample that the layer works on. */
static double rows_of(const struct denoiser *denoiser, const char *name)
{
    const double shrink = exp2(level_of(denoiser, name));
    if (path_has(name, timestep_words))
        return 1;
    if (path_has(name, text_words) ||
        (denoiser->has_cross && path_has(name, cross_words) && path_has(name, key_words)))
        return denoiser->text_tokens;
    return denoiser->frames * ceil(denoiser->height / shrink) * ceil(denoiser->width / shrink) +
           (is_single_stream(denoiser, name) ? denoiser->text_tokens : 0);
}

static void add(struct step *step, const char *op, struct layer layer)
{
    layer.name = step->name;
    layer.op = op;
    layer.precision = step->denoiser->precision;
    layer.output_bytes = layer.output_elements * precision_bytes[layer.precision];
    layer.weight_bytes = layer.weight_elements * precision_bytes[layer.precision];
    layer.inputs = &step->last;
    layer.input_count = 1;
    step->last = builder_add_layer(step->denoiser->reading, &layer);
}

static void apply(struct step *step, const char *op, enum layer_kind kind, double elements)
{
    struct layer layer = layer_elementwise(kind, elements);
    layer.input_elements *= kind == LAYER_ELEMENTWISE ? 2 : 1;
    add(step, op, layer);
}

/* A transformer scales and shifts the result by the timestep. */
static void normalize(struct step *step, double elements)
{
    apply(step, "norm", LAYER_NORM, elements);
    for (int i = 0; i < 2 && !step->denoiser->levels; i++)
        apply(step, "modulation", LAYER_ACTIVATION, elements);
}

/* A conditional UNet's attention_head_dim is the number of its heads, at each level or at all. */
static double heads_of(const struct step *step, double width)
{
    const struct denoiser *denoiser = step->denoiser;
    const struct json *given = json_get(denoiser->config, "num_attention_heads");
    const struct json *head_dim = json_get(denoiser->config, "attention_head_dim");
    if (!json_is_given(given) && denoiser->levels && denoiser->has_cross)
        given = head_dim;
    if (json_length(given))
        given = json_item(given, (size_t)level_of(denoiser, step->name));
    const double size = (double)sidecar_as_size(head_dim), heads = (double)sidecar_as_size(given);
    return heads ? heads : ceil(width / (size ? size : USUAL_HEAD_SIZE));
}

static void attend(struct step *step, double rows, double width)
{
    const struct denoiser *denoiser = step->denoiser;
    const bool is_second = path_has(step->name, cross_words);
    const bool joins = denoiser->has_streams && !is_second && !path_has(step->name, text_words) &&
                       !is_single_stream(denoiser, step->name);
    const double queries = rows + (joins ? denoiser->text_tokens : 0);
    const double heads = heads_of(step, width);
    /* A UNet for video attends within each frame. */
    const double frames = denoiser->levels ? denoiser->frames : 1;
    const struct attention_layers layers = layer_attention((struct attention){
        .batch = denoiser->batch * frames,
        .heads = heads,
        .queries = ceil(queries / frames),
        .keys = is_second && denoiser->has_cross ? denoiser->text_tokens : ceil(queries / frames),
        .key_size = ceil(width / heads),
        .value_size = ceil(width / heads),
        .is_fused = true});
    normalize(step, denoiser->batch * queries * width);
    add(step, "attention", layers.scores);
    add(step, "attention", layers.softmax);
    add(step, "attention", layers.context);
    apply(step, "add", LAYER_ELEMENTWISE, denoiser->batch * queries * width);
}

static void add_module(struct step *step, const struct stored_tensor *tensor)
{
    const struct denoiser *denoiser = step->denoiser;
    const double out = tensor->shape.dims[0], in = tensor->shape.dims[1];
    const double own_rows = rows_of(denoiser, tensor->name), rows = denoiser->batch * own_rows;
    const bool is_conv = tensor->shape.rank > 2, is_resnet = path_has(tensor->name, "resnets");
    const double window = tensor->elements / out / in;
    const double groups = is_conv && in == 1 && !path_piece_is(tensor->name, "conv_in") ? out : 1;
    struct layer layer = is_conv ? layer_conv((struct convolution){.groups = groups,
                                                                   .positions = rows,
                                                                   .filters = out,
                                                                   .depth = in,
                                                                   .window = window})
                                 : layer_matmul(1, rows, out, in);
    layer.weight_elements = tensor->elements;
    layer.input_elements = rows * in * groups;
    step->name = tensor->name;
    if (is_resnet && window > 1) {
        normalize(step, rows * in);
        apply(step, "activation", LAYER_MATH, rows * in);
    }
    add(step, is_conv ? "conv" : "linear", layer);
    if (own_rows == 1)
        return;
    if (path_has(tensor->name, query_words))
        attend(step, own_rows, path_has(tensor->name, "*qkv*") ? in : out);
    if (!is_conv && out >= 2 * in) /* It opens a feed-forward block. */
        apply(step, "activation", LAYER_MATH, rows * out);
    if (is_resnet ? window > 1 : in >= 2 * out)
        apply(step, "add", LAYER_ELEMENTWISE, rows * out);
    if (!is_conv && in >= 2 * out)
        normalize(step, rows * out);
}

/* The layers follow the file's order, since PyTorch fuses none of them. */
void denoiser_add_layers(const struct denoiser *denoiser)
{
    struct step step = {.denoiser = denoiser, .last = UNKNOWN};
    FOR_EACH(tensor, denoiser->tensors.items, denoiser->tensors.count)
        if (is_matrix(tensor) && !path_has(tensor->name, "embedding_table"))
            add_module(&step, tensor);
}
