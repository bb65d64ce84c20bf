#include "model/transformer/pass.h"

#include "base/text.h"
#include "model/graph/builder.h"
#include "model/graph/layers.h"

enum { MAX_FEEDS = 8 };
/* A state is costed as square heads of this side. */
enum { STATE_SIDE = 128 };

struct feeds {
    int layers[MAX_FEEDS], count;
};

#define FROM(...) ((struct feeds){{__VA_ARGS__}, LENGTH(((int[]){__VA_ARGS__}))})

static const struct layer *layer_at(const struct forward_pass *pass, int index)
{
    return &pass->reading->workload->layers[index];
}

static double rows_of(const struct forward_pass *pass)
{
    return pass->batch * pass->tokens;
}

/* Without sizes of its own, a layer takes all that feeds it and gives as much as the first. */
static int add(const struct forward_pass *pass, const char *name, const char *op,
               struct layer layer, struct feeds feeds)
{
    char full_name[160];
    const bool sized = layer.input_elements;
    FOR_EACH(feed, feeds.layers, feeds.count) {
        const double elements = *feed == UNKNOWN ? 0 : layer_at(pass, *feed)->output_elements;
        layer.input_elements += sized ? 0 : elements;
        layer.output_elements = layer.output_elements ? layer.output_elements : elements;
    }
    layer.name = SET_TEXT(full_name, "%s%s", pass->prefix, name);
    layer.op = op;
    layer.inputs = feeds.layers;
    layer.input_count = feeds.count;
    layer.precision = layer.precision ? layer.precision : pass->plan->precision;
    layer.output_bytes = layer.output_elements * precision_bytes[pass->plan->precision];
    layer.repeats = pass->repeats;
    layer.phase = pass->phase;
    layer.block = pass->block;
    layer.reuses_weights |= pass->reuses_weights && layer.weight_elements;
    return builder_add_layer(pass->reading, &layer);
}

static int apply(const struct forward_pass *pass, const char *op, enum layer_kind kind,
                 struct feeds feeds)
{
    return add(pass, op, op, layer_elementwise(kind, 0), feeds);
}

static struct layer weighted(const struct weight *weight, struct layer layer)
{
    layer.precision = weight->precision;
    layer.dynamic = weight->precision == INT8 && layer_is_gemm(&layer);
    layer.weight_elements = weight->elements;
    layer.weight_bytes = weight->bytes;
    layer.reuses_weights = weight->tied;
    return layer;
}

static struct layer linear(const struct weight *weight, double rows)
{
    return weighted(weight, layer_matmul(1, rows, weight->n, weight->k));
}

static int add_linear(const struct forward_pass *pass, const struct weight *weight, int x)
{
    const double active = weight->experts ? fmin(pass->plan->active_experts, weight->experts) : 1;
    struct layer layer = linear(weight, rows_of(pass) * active);
    layer.experts = weight->experts;
    return add(pass, weight->name, "linear", layer, FROM(x));
}

static struct feeds add_linears(const struct forward_pass *pass, const struct block *block,
                                enum weight_role role, int x)
{
    struct feeds made = {0};
    FOR_EACH(weight, block->weights, block->count) {
        if (weight->role != role)
            continue;
        const int layer = add_linear(pass, weight, x);
        if (made.count < MAX_FEEDS)
            made.layers[made.count++] = layer;
    }
    return made;
}

/* A block's first norm holds all of its small weights. */
static int norm(const struct forward_pass *pass, const struct block *block, int x)
{
    struct layer layer = layer_elementwise(LAYER_NORM, 0);
    for (size_t i = 0; block && i < block->count; i++) {
        const struct weight *weight = &block->weights[i];
        layer.weight_elements += weight->role == ROLE_SMALL ? weight->elements : 0;
        layer.weight_bytes += weight->role == ROLE_SMALL ? weight->bytes : 0;
        layer.reuses_weights |= weight->role == ROLE_SMALL && weight->tied;
    }
    return add(pass, "norm", "norm", layer, FROM(x));
}

static int join(const struct forward_pass *pass, int x, struct feeds branches)
{
    FOR_EACH(branch, branches.layers, branches.count)
        x = apply(pass, "add", LAYER_ELEMENTWISE,
                  FROM(x, pass->plan->drops_out ? apply(pass, "dropout", LAYER_VIEW, FROM(*branch))
                                                : *branch));
    return x;
}

static int attend(const struct forward_pass *pass, const struct block *block, struct feeds in,
                  double seen)
{
    struct attention_layers layers =
        layer_attention((struct attention){.batch = pass->batch,
                                           .heads = block->heads,
                                           .queries = pass->tokens,
                                           .keys = seen,
                                           .key_size = block->key_width,
                                           .value_size = block->value_width,
                                           .is_fused = true});
    /* The keys and the values are each half of the KV cache, which may have fewer heads. */
    const double half_cache = ceil(pass->batch * seen * block->cached_width / 2);
    layers.scores.input_elements += half_cache;
    layers.context.input_elements += half_cache;
    int x = add(pass, "scores", "attention", layers.scores, in);
    x = add(pass, "softmax", "attention", layers.softmax, FROM(x));
    if (pass->plan->drops_attention) {
        layers.softmax.kind = LAYER_VIEW;
        x = add(pass, "dropout", "dropout", layers.softmax, FROM(x));
    }
    return add(pass, "mix", "attention", layers.context, FROM(x));
}

/* Scores each token against each distance. The batch shares the distances' keys and queries. */
static int score_distances(const struct forward_pass *pass, const struct block *block,
                           const struct weight *weight, int tokens)
{
    const double distances = pass->plan->distances;
    const int table = add(pass, weight->name, "linear", linear(weight, distances), FROM(UNKNOWN));
    struct layer layer =
        layer_matmul(pass->batch * block->heads, pass->tokens, distances, block->key_width);
    layer.input_elements = 0;
    return add(pass, "distances", "matmul", layer, FROM(tokens, table));
}

static int self_attention(const struct forward_pass *pass, const struct block *block, int x)
{
    struct feeds in = add_linears(pass, block, ROLE_ATTENTION_IN, x);
    for (int i = 0; pass->plan->rotary && i < MIN(in.count, 2); i++)
        in.layers[i] = apply(pass, "rope", LAYER_ELEMENTWISE, FROM(in.layers[i]));
    FOR_EACH(weight, block->weights, block->count)
        if (weight->role == ROLE_DISTANCES && in.count < MAX_FEEDS)
            in.layers[in.count++] = score_distances(pass, block, weight, in.layers[0]);
    if (!(block->kind & ATTENDS)) /* Those projections were a recurrent mixer's. */
        return join(pass, x, in);
    if (!in.count) /* Its weights are stored with another block. */
        in = FROM(x);
    return attend(pass, block, in, block->window ? fmin(pass->seen, block->window) : pass->seen);
}

/* For each token, a recurrent mixer updates its state and then reads it. */
static int recur(const struct forward_pass *pass, const struct block *block, int x)
{
    const double heads = ceil(block->state_elements / STATE_SIDE / STATE_SIDE);
    struct layer layer =
        layer_matmul(pass->batch * heads, 2 * pass->tokens, STATE_SIDE, STATE_SIDE);
    layer.output_elements = rows_of(pass) * pass->plan->width;
    layer.input_elements = layer.output_elements + 2 * pass->batch * block->state_elements;
    return add(pass, "scan", "scan", layer, FROM(x));
}

/* Each matrix back down takes the ones up that come before it: one, or a gate and another. */
static int feed_forward(const struct forward_pass *pass, const struct block *block, int x)
{
    const int normed = norm(pass, NULL, x);
    int wide = UNKNOWN;
    FOR_EACH(weight, block->weights, block->count) {
        if (weight->role == ROLE_UP) {
            const int up = add_linear(pass, weight, normed);
            wide = wide == UNKNOWN ? apply(pass, "activation", LAYER_MATH, FROM(up))
                                   : apply(pass, "mul", LAYER_ELEMENTWISE, FROM(wide, up));
        } else if (weight->role == ROLE_DOWN) {
            x = join(pass, x, FROM(add_linear(pass, weight, wide)));
            wide = UNKNOWN;
        }
    }
    return x;
}

static int through_block(const struct forward_pass *pass, const struct block *block, int x)
{
    const int normed = norm(pass, block, x);
    const int mixed = self_attention(pass, block, normed);
    const struct feeds out = add_linears(pass, block, ROLE_ATTENTION_OUT, mixed);
    x = join(pass, x, out.count || mixed == normed ? out : FROM(mixed));
    x = join(pass, x, add_linears(pass, block, ROLE_OTHER, normed));
    x = join(pass, x, add_linears(pass, block, ROLE_MIXER, normed));
    if (block->state_elements)
        x = recur(pass, block, x);
    if (plan_find(block, NULL, ROLE_CROSS_QUERY)) {
        const struct feeds query = add_linears(pass, block, ROLE_CROSS_QUERY, norm(pass, NULL, x));
        x = join(
            pass, x,
            add_linears(pass, block, ROLE_CROSS_OUT, attend(pass, block, query, pass->encoded)));
    }
    return plan_find(block, NULL, ROLE_UP) || plan_find(block, NULL, ROLE_DOWN)
               ? feed_forward(pass, block, x)
               : x;
}

int pass_stack(struct forward_pass *pass, const struct stack *stack, const char *name, int x)
{
    const double repeats = pass->repeats;
    for (size_t i = 0; i < stack->count; i++) {
        SET_TEXT(pass->prefix, "%s.%zu.", name, i);
        pass->block = (int)i + 1;
        pass->repeats = repeats * fmax(stack->blocks[i].passes, 1);
        x = through_block(pass, &stack->blocks[i], x);
    }
    pass->repeats = repeats;
    pass->prefix[0] = '\0';
    pass->block = (int)stack->count + 1;
    return x;
}

void pass_cross_keys(struct forward_pass *pass, int encoded)
{
    const struct stack *decoder = &pass->plan->decoder;
    for (size_t i = 0; i < decoder->count; i++) {
        SET_TEXT(pass->prefix, "dec.blk.%zu.", i);
        add_linears(pass, &decoder->blocks[i], ROLE_CROSS_KEYS, encoded);
    }
    pass->prefix[0] = '\0';
}

/* For speech there are two, of which the second halves the frames. */
static int stem(const struct forward_pass *pass, const struct weight *weight, int x)
{
    const struct transformer *plan = pass->plan;
    const bool is_speech = plan->medium == MEDIUM_SPEECH;
    const double rows = is_speech ? rows_of(pass) * (x == UNKNOWN ? 2 : 1)
                                  : pass->batch * (pass->tokens - plan->extra_tokens);
    const double window = is_speech ? 3 : plan->patch * plan->patch;
    const struct convolution conv = {.groups = 1,
                                     .positions = rows,
                                     .filters = weight->n,
                                     .depth = weight->k / window,
                                     .window = window};
    x = add(pass, weight->name, "conv", weighted(weight, layer_conv(conv)), FROM(x));
    return is_speech ? apply(pass, "activation", LAYER_MATH, FROM(x)) : x;
}

int pass_front(struct forward_pass *pass, bool through_stem)
{
    const struct block *front = &pass->plan->front;
    int x = UNKNOWN;
    pass->block = 0;
    FOR_EACH(weight, front->weights, front->count) {
        if (weight->role == ROLE_STEM && through_stem)
            x = stem(pass, weight, x);
        if (weight->role == ROLE_OTHER && !through_stem)
            x = add_linear(pass, weight, x);
        if (weight->role != ROLE_TABLE || through_stem)
            continue;
        /* A lookup keeps the sizes of its table. */
        struct layer layer = linear(weight, rows_of(pass));
        layer.kind = LAYER_GATHER;
        layer.dynamic = false;
        layer.input_elements = rows_of(pass);
        layer.precision = pass->plan->precision;
        layer.output_elements = rows_of(pass) * pass->plan->width;
        const int rows = add(pass, weight->name, "embedding", layer, FROM(UNKNOWN));
        x = x == UNKNOWN ? rows : apply(pass, "add", LAYER_ELEMENTWISE, FROM(x, rows));
    }
    /* With an image's class token and positions. */
    struct layer whole = layer_elementwise(LAYER_ELEMENTWISE, 0);
    whole.output_elements = rows_of(pass) * pass->plan->width;
    return through_stem || x == UNKNOWN ? add(pass, "add", "add", whole, FROM(x)) : x;
}

int pass_back(struct forward_pass *pass, int x)
{
    const struct block *back = &pass->plan->back;
    x = norm(pass, back, x);
    FOR_EACH(weight, back->weights, back->count)
        if (weight->role == ROLE_HEAD)
            x = add_linear(pass, weight, x);
    return x;
}
