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

/* Their files give a window, but not that all but the last of so many blocks keep to it. */
static const struct {
    const char *architectures;
    int period;
} sliding[] = {{"gemma2,gpt-oss", 2}, {"cohere2,exaone4,olmo2", 4}, {"gemma3n", 5}, {"gemma3", 6}};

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

static const struct weight *find_weight(const struct block *block, const char *name,
                                        enum weight_role role)
{
    FOR_EACH(weight, block->weights, block->count)
        if (weight->role == role && (!name || strcmp(weight->name, name) == 0))
            return weight;
    return NULL;
}

static double window_of(const struct gguf_model *source, size_t index)
{
    double period = 0;
    FOR_EACH(row, sliding, LENGTH(sliding))
        period = list_has(row->architectures, source->architecture) ? row->period : period;
    /* A period, or a flag for each block. */
    const double stated = setting(source, "attention.sliding_window_pattern", index, period);
    const bool slides = stated == 1 || (stated > 1 && fmod((double)index + 1, stated));
    return slides ? setting(source, "attention.sliding_window", index, 0) : 0;
}

/* Files list a block's tensors in any order; each matrix down must follow its matrices up. */
static int in_running_order(const void *left, const void *right)
{
    const struct weight *a = left, *b = right;
    const int shared = !!strstr(a->name, "_shexp") - !!strstr(b->name, "_shexp");
    return shared               ? shared
           : a->role != b->role ? (int)a->role - (int)b->role
                                : strcmp(a->name, b->name);
}

static void describe_block(const struct gguf_model *source, struct block *block, size_t index)
{
    block->heads = fmax(setting(source, "attention.head_count", index, 1), 1);
    const double usual = floor(source->plan.width / block->heads);
    const double shared = setting(source, "attention.head_count_kv", index, block->heads);
    const double latent = setting(source, "attention.key_length_mla", index, 0);
    block->key_width = setting(source, "attention.key_length", index, usual);
    block->value_width = setting(source, "attention.value_length", index, usual);
    block->window = window_of(source, index);
    if (find_weight(block, NULL, ROLE_ATTENTION_OUT))
        block->cached_width = shared * (block->key_width + (latent ? 0 : block->value_width));
    if (block->count)
        qsort(block->weights, block->count, sizeof *block->weights, in_running_order);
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
    for (size_t i = 0; i < plan->encoder.count; i++)
        describe_block(source, &plan->encoder.blocks[i], i);
    for (size_t i = 0; i < plan->decoder.count; i++)
        describe_block(source, &plan->decoder.blocks[i], i);
    plan->rotary = (embeds ? is_causal : !plan->encoder.count) &&
                   !find_weight(&plan->front, "position_embd", ROLE_TABLE);

    const struct weight *table = find_weight(&plan->front, "token_embd", ROLE_TABLE);
    plan->vocabulary = table ? table->n : 0;
    if (table && plan->decoder.count && !find_weight(&plan->back, "output", ROLE_HEAD)) {
        struct weight *output = plan_add(source->reading, &plan->back, "output", ROLE_HEAD, 0, 0);
        *output = (struct weight){.name = "output",
                                  .role = ROLE_HEAD,
                                  .k = table->k,
                                  .n = table->n,
                                  .experts = 0,
                                  .elements = table->elements,
                                  .bytes = table->bytes,
                                  .precision = table->precision,
                                  .tied = true};
    }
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
