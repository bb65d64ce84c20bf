#include "model/transformer/tensor_plan.h"

#include "base/text.h"
#include "model/names.h"
#include "os/file.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each list has parts of names. Multi-token prediction drafts further tokens, and is not loaded. */
#define DRAFTS "mtp,nextn"
#define SCALES                                                                                     \
    "scale,zeros,zero_point,g_idx,absmax,quant_map,quant_state,.scb.,weight_shape,.biases"
#define SMALL "norm,conv1d,_conv,conv.conv,a_log,bias,encoder_attn,cross_attn,crossattention"
#define MIXERS "mamba,linear_attn,ssm"
#define FEED_FORWARD                                                                               \
    "mlp,ffn,feed_forward,moe,expert,fc1,fc2,intermediate,mixer.up,mixer.down,mixer.gate"
#define DOWN "down,w2,fc2,c_proj,4h_to_h,output_linear,fc_out,w_out,ffn.2,value"
#define HEADS "lm_head,unembed,embed_out,predictions.decoder,.head.,.output."

/* For the matrices of attention, in llama.cpp's words. The first row that fits counts. */
static const struct {
    const char *parts, *name;
    enum weight_role role;
} attention_names[] = {
    {"index,compress,hyper,hc_", "attn_other", ROLE_MIXER},
    {"kv_a", "attn_kv_a", ROLE_ATTENTION_IN},
    {".q_proj,.query.,.wq.,.wq_,.q_a_proj,.q_b_proj", "attn_q", ROLE_ATTENTION_IN},
    {".k_proj.,.key.,.wk.", "attn_k", ROLE_ATTENTION_IN},
    {".v_proj,.value.,.wv.", "attn_v", ROLE_ATTENTION_IN},
    {".o_proj,.out_proj,.wo,.dense.,.c_proj,.out.,_out.", "attn_output", ROLE_ATTENTION_OUT},
    {"qkv,kv,query_key,c_attn,w_pack", "attn_qkv", ROLE_ATTENTION_IN},
    {".", "attn_other", ROLE_MIXER},
};

/* The blocks that share a prefix, such as "model.layers". */
struct group {
    size_t first, count;
};

struct sorter {
    struct config *config;
    const struct weight_packing *packing;
    struct transformer *plan;
    struct names groups;
    struct group **in_order;
    size_t group_count;
    double experts; /* as the config states them */
    double scale_bytes, packed_bytes;
    struct towers *towers;
};

/* A tensor's name in lower case and between dots, so that a part can ask for a whole word. */
struct tensor_name {
    char text[256];
    const char *rest; /* what follows the block's number, or NULL outside the blocks */
    size_t prefix_length, block;
};

/* A list of single matrices, such as lm_heads.0.weight, is no stack of blocks. */
static void parse_name(const char *name, struct tensor_name *parsed)
{
    size_t length = 0;
    parsed->text[length++] = '.';
    for (; *name && length < sizeof parsed->text - 2; name++)
        parsed->text[length++] = (char)(*name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name);
    memcpy(parsed->text + length, ".", 2);
    parsed->rest = NULL;
    for (const char *dot = parsed->text; dot && !parsed->rest; dot = strchr(dot + 1, '.')) {
        char *end;
        parsed->block = isdigit((unsigned char)dot[1]) ? strtoul(dot + 1, &end, 10) : SIZE_MAX;
        if (parsed->block != SIZE_MAX && *end == '.' && end[1] && !list_has(".weight.,.bias.", end))
            parsed->rest = end;
        parsed->prefix_length = (size_t)(dot - parsed->text);
    }
}

static bool is_draft(const struct sorter *sorter, const struct tensor_name *name)
{
    return name_has_part(name->text, DRAFTS) ||
           (name->rest && (double)name->block >= sorter->config->depth &&
            config_hint(sorter->config, "num_nextn_predict_layers"));
}

/* Returns NULL if the tensor is in no block. Only a matrix starts a group. */
static struct group *group_of(struct sorter *sorter, const struct tensor_name *name, bool may_start)
{
    struct reading *reading = sorter->config->reading;
    char prefix[sizeof name->text];
    text_copy(prefix, name->prefix_length + 1, name->text);
    struct group *group = name->rest ? names_get(&sorter->groups, prefix) : NULL;
    if (group || !may_start)
        return group;
    group = reading_alloc(reading, 1, sizeof *group + sizeof prefix);
    names_put(reading, &sorter->groups, memcpy(group + 1, prefix, sizeof prefix), group);
    return *(struct group **)READING_APPEND(reading, sorter->in_order, sorter->group_count) = group;
}

/* Packed weights are integers that each hold several. bitsandbytes may keep them in one column of
 * any type. */
static bool is_packed(const struct sorter *sorter, const struct stored_tensor *tensor)
{
    return tensor->shape.rank >= 2 &&
           (!list_has("fp32,fp16,bf16,fp64,int64,bool", tensor->type) ||
            (sorter->packing->method && tensor->shape.dims[1] == 1 && tensor->shape.rank == 2));
}

static double elements_of(const struct sorter *sorter, const struct stored_tensor *tensor)
{
    return is_packed(sorter, tensor) && sorter->packing->method &&
                   !list_has("int8,fp8,fp4,fp6", tensor->type)
               ? floor(tensor->bytes * 8 / sorter->packing->value_bits)
               : tensor->elements;
}

/* Like matrices become one, since checkpoints split and fuse them as they please. One side of it is
 * taken to be the model's width, which makes the work right whichever way it is stored. */
static struct weight *merge(struct sorter *sorter, struct block *block, const char *name,
                            enum weight_role role, const struct stored_tensor *tensor)
{
    struct weight *weight = plan_find(block, name, role);
    weight = weight ? weight : plan_add(sorter->config->reading, block, name, role, 0, 0);
    weight->elements += elements_of(sorter, tensor);
    weight->bytes += tensor->bytes;
    weight->precision = sorter->plan->precision;
    if (is_packed(sorter, tensor) && role != ROLE_SMALL) {
        weight->packed_share = 1;
        if (!sorter->packing->is_uniform)
            config_doubt(sorter->config, "it is unknown how many weights its packed tensors hold");
    }
    return weight;
}

static void add_feed_forward(struct sorter *sorter, struct block *block, const char *rest,
                             const struct stored_tensor *tensor)
{
    const double stated = sorter->experts, *dims = tensor->shape.dims;
    const char *list = strstr(rest, ".experts.");
    const bool is_stacked = tensor->shape.rank > 2 && (list || dims[0] == stated);
    const bool is_down = name_has_part(rest, DOWN) || starts_with(rest, ".output.");
    const int nth = is_down ? 2 : name_has_part(rest, "gate_proj,.w1.") ? 0 : 1;
    if (!strstr(rest, "shared") && (list || is_stacked)) {
        const char *name = (const char *[]){"ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"}[nth];
        struct weight *weight = merge(sorter, block, name, is_down ? ROLE_DOWN : ROLE_UP, tensor);
        const char *number = list ? list + strlen(".experts.") : "";
        weight->experts = fmax(weight->experts,
                               isdigit((unsigned char)*number)
                                   ? fmin((double)strtoul(number, NULL, 10) + 1, MAX_STORED_TENSORS)
                               : is_stacked ? dims[0]
                                            : stated);
    } else if (name_has_part(rest, "router,.gate.,expert_gate")) {
        merge(sorter, block, "ffn_gate_inp", ROLE_OTHER, tensor);
    } else {
        merge(sorter, block, (const char *[]){"ffn_gate", "ffn_up", "ffn_down"}[nth],
              is_down ? ROLE_DOWN : ROLE_UP, tensor);
    }
}

static void add_to_block(struct sorter *sorter, struct block *block, const char *rest,
                         const struct stored_tensor *tensor)
{
    size_t row = 0;
    if (tensor->shape.rank < 2 ||
        name_has_part(strstr(rest, "norm_attn_norm.attn") ? "" : rest, SMALL)) {
        merge(sorter, block, "", ROLE_SMALL, tensor);
    } else if (strstr(rest, "embed") && tensor->shape.dims[0] > sorter->plan->vocabulary / 2) {
        merge(sorter, &sorter->plan->front, "per_layer_token_embd", ROLE_TABLE, tensor);
    } else if (!name_has_part(rest, "attn,attention,hyper") &&
               (name_has_part(rest, FEED_FORWARD) || starts_with(rest, ".output."))) {
        add_feed_forward(sorter, block, rest, tensor);
    } else if (!(block->kind & ATTENDS) || name_has_part(rest, MIXERS)) {
        merge(sorter, block, "ssm_in", ROLE_MIXER, tensor);
    } else {
        while (!name_has_part(rest, attention_names[row].parts))
            row++;
        struct weight *weight =
            merge(sorter, block, attention_names[row].name, attention_names[row].role, tensor);
        /* A stored matrix has a row for each output, unless it is packed or GPT-2's. */
        weight->n += weight->packed_share || tensor->shape.dims[0] == sorter->plan->width
                         ? elements_of(sorter, tensor) / sorter->plan->width
                         : tensor->shape.dims[0];
    }
}

static bool has_vocabulary_rows(const struct sorter *sorter, const struct stored_tensor *tensor)
{
    return tensor->shape.rank == 2 && tensor->elements &&
           fmax(tensor->shape.dims[0], tensor->shape.dims[1]) >= sorter->plan->vocabulary * 0.9;
}

static void add_outside(struct sorter *sorter, const char *name, const struct stored_tensor *tensor)
{
    struct transformer *plan = sorter->plan;
    if (has_vocabulary_rows(sorter, tensor) && name_has_part(name, HEADS) &&
        !name_has_part(name, "dense,transform"))
        merge(sorter, &plan->back, "output", ROLE_HEAD, tensor);
    else if (has_vocabulary_rows(sorter, tensor) && !name_has_part(name, "pos,proj,.wpe."))
        merge(sorter, &plan->front,
              strstr(name, "per_layer") ? "per_layer_token_embd" : "token_embd", ROLE_TABLE,
              tensor);
    else
        merge(sorter, &plan->back, "", ROLE_SMALL, tensor);
}

static void add_tensor(struct sorter *sorter, const struct stored_tensor *tensor)
{
    const double *dims = tensor->shape.dims;
    const bool is_mask = tensor->shape.rank == 4 && dims[0] == 1 && dims[1] == 1;
    struct tensor_name name;
    parse_name(tensor->name, &name);
    if (tensor->tied || is_mask || is_draft(sorter, &name))
        return;
    const struct group *group = group_of(sorter, &name, false);
    const bool is_scale = sorter->packing->method && name_has_part(name.text, SCALES);
    if (name_has_part(name.text, TOWER_NAMES)) {
        sorter->towers->elements += is_scale ? 0 : elements_of(sorter, tensor);
        sorter->towers->bytes += tensor->bytes;
    } else if (is_scale) {
        sorter->scale_bytes += tensor->bytes;
    } else if (group && name.block < group->count) {
        add_to_block(sorter, &sorter->plan->decoder.blocks[group->first + name.block], name.rest,
                     tensor);
    } else {
        add_outside(sorter, name.text, tensor);
    }
}

/* Finds the stacks of blocks, which run one after another. */
static void make_blocks(struct sorter *sorter, const struct stored_tensors *tensors)
{
    struct reading *reading = sorter->config->reading;
    double count = 0;
    FOR_EACH(tensor, tensors->items, tensors->count) {
        struct tensor_name name;
        parse_name(tensor->name, &name);
        if (!name.rest || tensor->shape.rank < 2 || is_draft(sorter, &name) ||
            name_has_part(name.text, TOWER_NAMES))
            continue;
        struct group *group = group_of(sorter, &name, true);
        group->count = MAX(group->count, MIN(name.block, MAX_BLOCKS) + 1);
    }
    FOR_EACH(group, sorter->in_order, sorter->group_count) {
        (*group)->first = (size_t)count;
        count += (double)(*group)->count;
    }
    plan_make_stack(reading, &sorter->plan->decoder, count);
    /* Where several stacks stand for more blocks than they have, they are run again and again. */
    const double passes = sorter->group_count > 1 ? floor(sorter->config->depth / count) : 1;
    /* A config may list a block's attention and its MLP apart, where the checkpoint has one block.
     */
    const double stride = sorter->group_count == 1 && config_splits_sublayers(sorter->config) &&
                                  sorter->config->depth == 2 * count
                              ? 2
                              : 1;
    for (size_t i = 0; i < sorter->plan->decoder.count; i++) {
        const struct config each = config_of_block(
            sorter->config, (size_t)fmin(stride * (double)i, sorter->config->depth - 1));
        config_describe_block(&each, &sorter->plan->decoder.blocks[i], true);
        sorter->plan->decoder.blocks[i].passes *= fmin(fmax(passes, 1), MAX_BLOCKS);
    }
}

/* The projections say what is cached more surely than a config's names do. */
static void correct_cache(const struct config *config, struct block *block)
{
    const struct weight *latent = plan_find(block, "attn_kv_a", ROLE_ATTENTION_IN),
                        *keys = plan_find(block, "attn_k", ROLE_ATTENTION_IN),
                        *values = plan_find(block, "attn_v", ROLE_ATTENTION_IN),
                        *fused = plan_find(block, "attn_qkv", ROLE_ATTENTION_IN);
    const double expected = block->heads * block->key_width + block->cached_width;
    if (keys && keys->packed_share && config->doubt[0])
        return;
    if (fused && !config->is_listed && !latent && !keys && fused->n != expected)
        config_doubt(config, "its attention is not of the size that its config gives");
    if (latent || (keys && values))
        block->cached_width = ceil(latent ? latent->n : keys->n + values->n);
    else if (!keys && !fused && plan_find(block, "attn_q", ROLE_ATTENTION_IN) &&
             !plan_find(block, "attn_other", ROLE_MIXER))
        block->shares_cache = true;
    else if (!keys && !fused && block->kind & ATTENDS && !block->shares_cache && !config->is_listed)
        config_doubt(config, "it is unknown what some of its blocks cache");
}

static void measure_packed(struct weight *weight, void *context)
{
    ((struct sorter *)context)->packed_bytes += weight->packed_share ? weight->bytes : 0;
}

static void finish_weight(struct weight *weight, void *context)
{
    const struct sorter *sorter = context;
    const double width = sorter->plan->width;
    const double other = ceil(weight->elements / fmax(weight->experts, 1) / width);
    const bool narrows = weight->role == ROLE_DOWN || weight->role == ROLE_ATTENTION_OUT;
    weight->k = narrows ? other : width;
    weight->n = narrows ? width : other;
    if (weight->packed_share)
        weight->bytes += round(sorter->scale_bytes * weight->bytes / fmax(sorter->packed_bytes, 1));
}

/* A checkpoint without an output matrix uses its embeddings. */
static void finish_head(struct sorter *sorter, const struct weight *table)
{
    struct transformer *plan = sorter->plan;
    struct weight *head = plan_find(&plan->back, "output", ROLE_HEAD);
    if (head && !plan->generates)
        *head = (struct weight){.name = "", .role = ROLE_SMALL};
    if (!head && plan->generates)
        plan_tie_head(sorter->config->reading, plan, table);
}

struct seen_sizes tensor_plan_sizes(const void *tensors)
{
    const struct stored_tensors *all = tensors;
    struct seen_sizes seen = {0};
    FOR_EACH(tensor, all->items, all->count) {
        struct tensor_name name;
        parse_name(tensor->name, &name);
        if (name.rest) {
            seen.depth = fmax(seen.depth, fmin((double)name.block, MAX_BLOCKS) + 1);
        } else if (tensor->shape.rank == 2 && name_has_part(name.text, "emb,wte") &&
                   tensor->elements > seen.width * seen.vocabulary) {
            seen.vocabulary = tensor->shape.dims[0];
            seen.width = tensor->shape.dims[1];
        }
    }
    return seen;
}

bool tensor_plan_make(struct config *config, const struct stored_tensors *tensors,
                      const struct weight_packing *packing, struct transformer *plan,
                      struct towers *towers)
{
    struct sorter sorter = {.config = config,
                            .packing = packing,
                            .plan = plan,
                            .experts = config_experts(config),
                            .towers = towers};
    make_blocks(&sorter, tensors);
    FOR_EACH(tensor, tensors->items, tensors->count)
        add_tensor(&sorter, tensor);
    struct weight *table = plan_find(&plan->front, "token_embd", ROLE_TABLE),
                  *head = plan_find(&plan->back, "output", ROLE_HEAD);
    if (head && !table) { /* Tied embeddings may be stored under either name. */
        table = plan_add(config->reading, &plan->front, "token_embd", ROLE_TABLE, 0, 0);
        table->elements = head->elements;
        table->bytes = head->bytes;
        table->precision = head->precision;
        head->tied = true;
    }
    if (!table || !plan->decoder.count)
        return false;
    const double count = (double)plan->decoder.count;
    if (sorter.group_count == 1 && count < config->depth &&
        !(2 * count == config->depth &&
          (config_splits_sublayers(config) || config_hint(config, "blocks_per_layer"))))
        config_doubt(config, "its config has %.0f blocks, but the weights have %.0f", config->depth,
                     count);
    FOR_EACH(block, plan->decoder.blocks, plan->decoder.count) {
        correct_cache(config, block);
        plan_sort_block(block);
        FOR_EACH(weight, block->weights, block->count)
            if (weight->experts && !config_active_experts(config))
                config_doubt(config, "it is unknown how many experts a token uses");
    }
    plan_visit(plan, measure_packed, &sorter);
    plan_visit(plan, finish_weight, &sorter);
    finish_head(&sorter, table);
    return true;
}
