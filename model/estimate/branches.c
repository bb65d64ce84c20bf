/* Which input each part serves, and which parts are attention, gates or heads. */
#include "model/estimate/network.h"
#include "model/estimate/paths.h"

static const char attention_words[] = "v value v_proj v_proj_weight v_lin linear_v w_v wv to_v "
                                      "value_proj *qkv* in_proj_weight c_attn "
                                      "query_key_value";
static const char gate_words[] = "se se_* *_se squeeze_excit*";
static const char head_words[] = "head heads fc classif* pooler pre_classifier pre_logits score "
                                 "seq_relationship *_projection attnpool";

static void find_sources(struct network *network)
{
    int source = UNKNOWN;
    FOR_EACH(part, network->parts, network->count) {
        const int before = source;
        if (part_is_image_conv(part))
            source = SOURCE_IMAGE;
        else if (part->role == ROLE_LOOKUP)
            source = SOURCE_TOKENS;
        else if (source == UNKNOWN && part_is_gemm(part))
            source = part->role == ROLE_CONV ? SOURCE_SIGNAL : SOURCE_FEATURES;
        for (struct network_part *early = network->parts;
             before == UNKNOWN && source != UNKNOWN && early < part; early++)
            early->source = source;
        part->source = source;
    }
}

static bool is_pointwise(const struct network_part *part)
{
    return part_is_image_conv(part) && part->window == 1;
}

static bool widens_pointwise(const struct network_part *part)
{
    return part && is_pointwise(part) && part->out > part->in;
}

/* Two pointwise convolutions in a row that narrow and widen again. Before a depthwise one they are
 * the end of one inverted block and the start of the next. */
static bool begins_gate(const struct network_part *part, const struct network_part *end)
{
    if (end - part < 3 || !is_pointwise(part) || !is_pointwise(part + 1) || part->out >= part->in ||
        part[1].in != part->out || part[1].out != part->in)
        return false;
    const struct network_part *next = part + 2;
    while (next + 1 < end && next->role != ROLE_CONV)
        next++;
    return next->role == ROLE_CONV && next->in > 1;
}

/* A head's name comes before any block's number. */
static bool named_as_head(const char *name)
{
    for (; name && path_piece_number(name, NULL) == UNKNOWN; name = path_piece_after(name))
        if (path_piece_is(name, head_words) && !path_piece_is(name, "feature_*"))
            return true;
    return false;
}

/* In a network of convolutions, the matrices after the last of them are its head. A block that ends
 * in matrices, and whatever keeps a sequence, is not. */
static void find_heads(struct network *network)
{
    const struct network_part *last_conv = NULL, *conv_before = NULL;
    FOR_EACH(part, network->parts, network->count) {
        if (part->role == ROLE_CONV) {
            conv_before = last_conv;
            last_conv = part;
        }
    }
    /* Of two that widen in a row, the second stands for a matrix. */
    const bool conv_is_head = widens_pointwise(conv_before) && widens_pointwise(last_conv) &&
                              last_conv->in == conv_before->out && !conv_before->gate;
    const bool convolutional = last_conv && !network->has_attention && !network->has_recurrence;
    FOR_EACH(part, network->parts, network->count) {
        const bool follows = convolutional && part > last_conv && conv_before &&
                             !(last_conv->in == 1 && paths_share(part->name, last_conv->name));
        const bool predicts_tokens = part->source == SOURCE_TOKENS && part->out > 4 * part->in;
        part->pooled = part->gate || path_has(part->name, "pre_logits") ||
                       (conv_is_head && part == last_conv) ||
                       (part->role == ROLE_LINEAR && !predicts_tokens &&
                        (follows || named_as_head(part->name)));
    }
}

void network_find_branches(struct network *network)
{
    find_sources(network);
    FOR_EACH(part, network->parts, network->count) {
        part->attends = part->role == ROLE_LINEAR && path_ends_in(part->name, attention_words);
        part->gate |= part_is_gemm(part) && path_has(part->name, gate_words);
        part->gate |=
            part->role == ROLE_CONV && part->source == SOURCE_IMAGE && !part_is_image_conv(part);
        if (begins_gate(part, network->parts + network->count))
            part[0].gate = part[1].gate = true;
        network->has_attention |= part->attends;
        network->has_recurrence |= part->role == ROLE_RECURRENT;
    }
    find_heads(network);
}
