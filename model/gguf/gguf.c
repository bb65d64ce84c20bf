/* GGUF names tensors alike in every architecture, so the names alone give the blocks. */
#include "base/text.h"
#include "core/quantization.h"
#include "model/digest.h"
#include "model/formats.h"
#include "model/gguf/parse.h"
#include "model/transformer/plan.h"
#include "os/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For a block's matrices. The first that fits counts. */
static const struct {
    const char *pattern;
    enum weight_role role;
} roles[] = {
    {"attn_rel_b", ROLE_SMALL},
    {"*conv*", ROLE_SMALL},
    {"ssm_a", ROLE_SMALL},
    {"*norm*", ROLE_SMALL},
    {"attn_o*", ROLE_ATTENTION_OUT},
    {"attn_*", ROLE_ATTENTION_IN},
    {"cross_attn_q", ROLE_CROSS_QUERY},
    {"cross_attn_o", ROLE_CROSS_OUT},
    {"cross_attn_*", ROLE_CROSS_KEYS},
    {"ffn_gate_inp*", ROLE_OTHER},
    {"ffn_down*", ROLE_DOWN},
    {"ffn_*", ROLE_UP},
    {"*", ROLE_OTHER},
};

#define PATTERN "attention.sliding_window_pattern"

/* Files of these architectures do not say that only one of so many blocks sees beyond the window,
 * and Llama 4's do not give the length of its chunks. */
static const struct sliding {
    const char *architectures;
    int period, window;
    bool starts_full;
} sliding[] = {
    {"gemma2,gpt-oss", .period = 2},
    {"cohere2,exaone4,exaone-moe,olmo2,afmoe,mellum,limite,muse-glimmer", .period = 4},
    {"cohere2moe,laguna,smallthinker", .period = 4, .starts_full = true},
    {"llama4", .period = 4, .window = 8192},
    {"gemma3n,ricursive", .period = 5},
    {"gemma3,gemma-embedding", .period = 6},
    {"plamo3", .period = 8},
    {"deepseek4", .period = MAX_BLOCKS + 1},
    {"llama,phi3,phimoe,qwen2,starcoder2,mistral3", .period = 0}, /* llama.cpp ignores theirs. */
    {NULL, .period = 0},
};

struct gguf_model {
    struct reading *reading;
    struct gguf gguf;
    const char *architecture;
    struct transformer plan;
};

bool gguf_recognizes(const uint8_t *head, size_t length)
{
    return length >= 4 && memcmp(head, "GGUF", 4) == 0;
}

static double setting(const struct gguf_model *source, const char *name, size_t block,
                      double otherwise)
{
    char key[160];
    return gguf_number(&source->gguf, SET_TEXT(key, "%.80s.%s", source->architecture, name), block,
                       otherwise);
}

/* Moves *name past what names the block. NULL for a tensor outside the blocks. */
static struct block *block_of(struct gguf_model *source, const char **name)
{
    const bool encodes = starts_with(*name, "enc.") || !source->plan.generates;
    const char *start = *name + (starts_with(*name, "enc.") || starts_with(*name, "dec.") ? 4 : 0);
    if (!starts_with(start, "blk."))
        return NULL;
    char *end;
    const unsigned long index = strtoul(start + strlen("blk."), &end, 10);
    struct stack *stack = encodes ? &source->plan.encoder : &source->plan.decoder;
    if (index >= MAX_BLOCKS)
        reading_fail_limit(source->reading, "blocks", MAX_BLOCKS);
    stack->count = MAX(stack->count, index + 1);
    *name = end + (*end == '.');
    return &stack->blocks[index];
}

static int role_of(const char *name, bool in_block)
{
    if (!in_block && starts_with(name, "per_layer_model"))
        return ROLE_SMALL;
    if (!in_block)
        return strstr(name, "embd") || strstr(name, "token_types") ? ROLE_TABLE : ROLE_HEAD;
    size_t row = 0;
    while (!os_matches(roles[row].pattern, name, 0))
        row++;
    return roles[row].role;
}

static void add_tensor(struct gguf_model *source, const struct stored_tensor *tensor)
{
    const char *rest = tensor->name;
    struct block *block = block_of(source, &rest);
    char *name =
        memcpy(reading_alloc(source->reading, strlen(rest) + 1, 1), rest, strcspn(rest, "."));
    const bool is_matrix = tensor->shape.rank >= 2 && tensor->elements && !ends_with(rest, ".bias");
    const int role = is_matrix ? role_of(name, block) : ROLE_SMALL;
    const double k = is_matrix ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
    const double experts = is_matrix && strstr(name, "_exps") ? tensor->shape.dims[0] : 0;
    block = block ? block : role == ROLE_TABLE ? &source->plan.front : &source->plan.back;
    struct weight *weight =
        plan_add(source->reading, block, name, role, k, tensor->elements / k / fmax(experts, 1));
    weight->experts = experts;
    weight->elements = tensor->elements;
    weight->bytes = tensor->bytes;
    weight->precision = weight_type_precision(tensor->type);
}

static const struct sliding *sliding_of(const struct gguf_model *source)
{
    const struct sliding *row = sliding;
    while (row->architectures && !list_has(row->architectures, source->architecture))
        row++;
    return row;
}

static double window_of(const struct gguf_model *source, size_t index)
{
    const struct sliding *row = sliding_of(source);
    /* A file has a flag for each block, or a period. */
    const double stated = setting(source, PATTERN, index, row->period);
    const bool is_flag = setting(source, PATTERN, MAX_BLOCKS, UNKNOWN) == UNKNOWN && stated <= 1;
    const bool slides =
        is_flag ? stated : !stated || fmod((double)index + !row->starts_full, stated);
    return slides ? setting(source, "attention.sliding_window", index, row->window) : 0;
}

/* In elements, for one sequence: the state itself, and the inputs of its convolution. */
static double state_of(const struct gguf_model *source, size_t index)
{
    const double width = source->plan.width, inner = setting(source, "ssm.inner_size", index, 0);
    const double state = setting(source, "ssm.state_size", index, 0),
                 history = fmax(setting(source, "ssm.conv_kernel", index, 4) - 1, 0),
                 head = setting(source, "kda.head_dim", index, 0);
    return inner * state +
           history * (inner + 2 * setting(source, "ssm.group_count", index, 0) * state) +
           setting(source, "attention.head_count", index, 0) * head * (head + 3 * history) +
           width * (setting(source, "wkv.head_size", index, 0) +
                    setting(source, "shortconv.l_cache", index, 0));
}

static bool has_mixer(const struct block *block)
{
    FOR_EACH(weight, block->weights, block->count)
        if (starts_with(weight->name, "ssm_") || starts_with(weight->name, "shortconv") ||
            starts_with(weight->name, "time_mix"))
            return true;
    return false;
}

/* Returns the length of keys or values, which a sliding block may have its own of. */
static double length_of(const struct gguf_model *source, const struct block *block, size_t index,
                        const char *name, double otherwise)
{
    char key[64];
    const double usual = setting(source, SET_TEXT(key, "attention.%s", name), index, otherwise);
    return block->window ? setting(source, SET_TEXT(key, "attention.%s_swa", name), index, usual)
                         : usual;
}

static void describe_block(const struct gguf_model *source, struct block *block, size_t index)
{
    const double count = setting(source, "block_count", 0, (double)source->plan.decoder.count);
    const double sharing = setting(source, "attention.shared_kv_layers", 0, 0);
    block->heads = fmax(setting(source, "attention.head_count", index, 1), 1);
    const double usual = floor(source->plan.width / block->heads);
    const double shared = setting(source, "attention.head_count_kv", index, block->heads);
    const double ratio = setting(source, "attention.compress_ratios", index, 0);
    block->window = window_of(source, index);
    block->key_width = length_of(source, block, index, "key_length", usual);
    block->value_width = length_of(source, block, index, "value_length", usual);
    block->state_elements = has_mixer(block) ? state_of(source, index) : 0;
    plan_sort_block(block);
    if (!shared || !plan_find(block, NULL, ROLE_ATTENTION_OUT))
        return;
    const bool is_latent = setting(source, "attention.key_length_mla", index, 0) || ratio;
    block->kind = ATTENDS;
    block->cached_width = shared * (block->key_width + (is_latent ? 0 : block->value_width));
    block->summary_width = (setting(source, "attention.indexer.key_length", index, 0) +
                            (ratio ? block->key_width : 0)) /
                           fmax(ratio, 1);
    block->shares_cache =
        (sharing && (double)index >= count - sharing) ||
        setting(source, "attention.kv_source_map", index, (double)index) != (double)index;
}

static void make_plan(struct gguf_model *source)
{
    struct transformer *plan = &source->plan;
    const bool is_causal = setting(source, "attention.causal", 0, 1);
    const bool embeds = setting(source, "pooling_type", 0, 0);
    *plan = (struct transformer){
        .width = setting(source, "embedding_length", 0, 0),
        .longest = setting(source, "context_length", 0, 0),
        .active_experts = fmax(setting(source, "expert_used_count", 0, 1), 1),
        .generates = is_causal && !embeds,
        .pooled = embeds,
    };
    plan_make_stack(source->reading, &plan->encoder, MAX_BLOCKS);
    plan_make_stack(source->reading, &plan->decoder, MAX_BLOCKS);
    plan->encoder.count = plan->decoder.count = 0;
    FOR_EACH(tensor, source->gguf.tensors.items, source->gguf.tensors.count)
        add_tensor(source, tensor);
    /* llama.cpp does not run the blocks that draft further tokens. */
    const double drafts = setting(source, "nextn_predict_layers", 0, 0);
    if (drafts && (double)plan->decoder.count == setting(source, "block_count", 0, 0) &&
        drafts < (double)plan->decoder.count && !reading_counts_as_results1(source->reading))
        plan->decoder.count -= (size_t)drafts;
    for (size_t i = 0; i < plan->encoder.count; i++)
        describe_block(source, &plan->encoder.blocks[i], i);
    for (size_t i = 0; i < plan->decoder.count; i++)
        describe_block(source, &plan->decoder.blocks[i], i);
    plan->rotary = (embeds ? is_causal : !plan->encoder.count) &&
                   !plan_find(&plan->front, "position_embd", ROLE_TABLE);

    const struct weight *table = plan_find(&plan->front, "token_embd", ROLE_TABLE);
    plan->vocabulary = table ? table->n : 0;
    if (table && plan->decoder.count && !plan_find(&plan->back, "output", ROLE_HEAD))
        plan_tie_head(source->reading, plan, table);
}

/* A pruned model states 0 heads and no MLP for a block that it has dropped. */
static void require_blocks(const struct gguf_model *source, const struct stack *stack,
                           const char *count_key)
{
    /* The blocks that draft further tokens may be left out. */
    const double stated =
        setting(source, count_key, 0, 0) - setting(source, "nextn_predict_layers", 0, 0);
    const double count = stack->count ? fmax(stated, (double)stack->count) : 0;
    for (size_t i = 0; (double)i < count; i++) {
        if (i == MAX_BLOCKS)
            reading_fail_limit(source->reading, "blocks", MAX_BLOCKS);
        if (!stack->blocks[i].count && (setting(source, "attention.head_count", i, 1) ||
                                        setting(source, "feed_forward_length", i, 1)))
            reading_fail(source->reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE,
                         "it should have %.0f blocks, but has no tensors for blk.%zu", count, i);
    }
}

static void build(struct gguf_model *source)
{
    struct transformer *plan = &source->plan;
    require_blocks(source, &plan->encoder, "block_count");
    require_blocks(source, &plan->decoder,
                   plan->encoder.count ? "decoder_block_count" : "block_count");
    plan_build(source->reading, plan);
    struct accel_workload *workload = source->reading->workload;
    if (workload->language.context && setting(source, "attention.sliding_window", 0, 0) &&
        setting(source, PATTERN, 0, UNKNOWN) == UNKNOWN && !sliding_of(source)->architectures) {
        notes_add(&workload->warnings, REASON_UNKNOWN_ARCHITECTURE,
                  "it is unknown which blocks of '%.60s' keep to its window, so the KV cache may "
                  "be smaller",
                  source->architecture);
        workload->estimated = workload->guessed = true;
    }
}

static const char *format_of(const struct gguf *gguf)
{
    const char *stated =
        weight_format_numbered((uint64_t)gguf_number(gguf, "general.file_type", 0, INT32_MAX));
    const struct stored_tensor *largest = gguf->tensors.items;
    FOR_EACH(tensor, gguf->tensors.items, gguf->tensors.count)
        if (strstr(tensor->name, "blk.") &&
            (tensor->bytes > largest->bytes || !strstr(largest->name, "blk.")))
            largest = tensor;
    return stated ? stated : largest->type;
}

void gguf_read(struct reading *reading)
{
    struct gguf_model source = {.reading = reading};
    gguf_parse(reading, &source.gguf);
    if (!source.gguf.tensors.count)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_NO_WEIGHTS,
                     "a GGUF file with no tensors, such as a vocabulary");
    unsupported_check_adapter(reading, &source.gguf.tensors);
    digest_tensors(reading, &source.gguf.tensors);
    source.architecture = gguf_text(&source.gguf, "general.architecture");
    make_plan(&source);
    if (source.plan.vocabulary && source.plan.width &&
        source.plan.encoder.count + source.plan.decoder.count)
        build(&source);
    else
        weights_estimate(reading, &source.gguf.tensors);
    reading->workload->architecture = reading_keep(reading, source.architecture);
    reading->workload->weight_format = format_of(&source.gguf);
    reading->workload->keeps_weights = true;
}
