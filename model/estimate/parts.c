/* What each tensor is for, and which are parameters. */
#include "base/text.h"
#include "model/estimate/network.h"
#include "model/estimate/paths.h"
#include "model/names.h"

#include <math.h>
#include <string.h>

enum { ACTIVE_EXPERTS = 2, SMALLEST_VOCABULARY = 1000, MAX_TYPES = 32 };

static const char buffer_words[] =
    "running_* num_batches_tracked *_ids *_index *_idxs mask *_mask masked_bias *inv_freq "
    "*_cached freqs_cis relative_coords_table anchors anchor_grid pe mean std weight_u _u _v "
    "*zero_point weight_scale* input_scale min_val max_val eps *_enabled _float_tensor "
    "final_logits_bias";
static const char weight_words[] = "weight weight_v weight_orig *_weight kernel original original1";
static const char position_words[] = "pos *pos_* *position* wpe";
static const char table_words[] = "*token_type* segment* relative* rel_* *bias* *_token *query_*";
static const char lookup_words[] = "*emb* wte shared";

struct finder {
    struct network *network;
    struct names tensors, owners; /* by name; and the parts by their modules' names */
};

/* The module's name, followed by `leaf`. */
static char *in_module(struct reading *reading, const char *name, const char *leaf)
{
    const size_t length = (size_t)(path_last(name) - name);
    char *result = reading_alloc(reading, length + strlen(leaf) + 1, 1);
    memcpy(mempcpy(result, name, length), leaf, strlen(leaf) + 1);
    return result;
}

static const struct stored_tensor *sibling(const struct finder *finder,
                                           const struct stored_tensor *tensor, const char *leaf)
{
    return names_get(&finder->tensors, in_module(finder->network->reading, tensor->name, leaf));
}

static bool is_buffer(const struct finder *finder, const struct stored_tensor *tensor)
{
    const char *leaf = path_last(tensor->name);
    return !tensor->elements || list_has("int64,bool", tensor->type) ||
           path_piece_is(leaf, buffer_words) ||
           (path_piece_is(leaf, "bias") && tensor->shape.rank == 4 &&
            !sibling(finder, tensor, "weight") && tensor->shape.dims[2] > 1) || /* a causal mask */
           (path_piece_is(leaf, "weight_v") && sibling(finder, tensor, "weight_u")) ||
           (path_piece_is(leaf, "scale") && sibling(finder, tensor, "zero_point"));
}

static int matrix_role(const struct finder *finder, const struct stored_tensor *tensor,
                       const char *name)
{
    /* A quantized recurrent layer packs its two matrices under one name. */
    const struct network *network = finder->network;
    const bool second_packed = path_has(name, "_all_weight_values") && network->count &&
                               !strcmp(network->parts[network->count - 1].name, name);
    if (second_packed || path_ends_in(name, "weight_hh*"))
        return ROLE_RECURRENT;
    if (path_ends_in(name, "weight_ih*") ||
        (name != tensor->name && sibling(finder, tensor, "bias")))
        return ROLE_LINEAR;
    if (path_ends_in(name, position_words) ||
        (path_ends_in(name, table_words) && !path_ends_in(name, "*proj* query_key_value")))
        return ROLE_EXTRA;
    const bool tall = tensor->shape.dims[0] >= MAX(SMALLEST_VOCABULARY, 8 * tensor->shape.dims[1]);
    const bool first = !network->count && !path_has(name, "*head* *out* *proj*");
    return (path_ends_in(name, lookup_words) && !path_ends_in(name, "*_out *proj*")) ||
                   (tall && first)
               ? ROLE_LOOKUP
               : ROLE_LINEAR;
}

static int role_of(const struct finder *finder, const struct stored_tensor *tensor,
                   const char *name)
{
    const char *leaf = path_last(tensor->name);
    if (tensor->shape.rank == 1 && path_piece_is(leaf, "weight gamma"))
        return sibling(finder, tensor, "running_mean") ? ROLE_BATCH_NORM : ROLE_NORM;
    if (tensor->shape.rank == 2 && !path_piece_is(leaf, "weight_g original0"))
        return matrix_role(finder, tensor, name);
    if (tensor->shape.rank == 3 && path_has(name, "experts") && !path_piece_is(leaf, "*bias"))
        return ROLE_LINEAR;
    return tensor->shape.rank >= 3 && tensor->shape.rank <= 5 && path_piece_is(leaf, weight_words)
               ? ROLE_CONV
               : ROLE_EXTRA;
}

/* Heads that only help training, and the experts that a token does not visit. */
static bool is_idle(const char *name)
{
    const char *expert = strstr(name, "experts.");
    return path_has(name, "aux* cpb_mlp") ||
           (expert && path_piece_number(path_piece_after(expert), NULL) >= ACTIVE_EXPERTS);
}

static struct network_part part_for(const struct finder *finder, const struct stored_tensor *tensor)
{
    struct network_part part = {.name = tensor->name,
                                .weight = tensor,
                                .in = 1,
                                .window = 1,
                                .side = 1,
                                .shrink = 1,
                                .elements = tensor->elements,
                                .bytes = tensor->bytes};
    if (strchr(tensor->name, '.') && path_ends_in(tensor->name, "weight")) {
        char *module = in_module(finder->network->reading, tensor->name, "");
        module[strlen(module) - 1] = '\0';
        part.name = module;
    }
    part.role = role_of(finder, tensor, part.name);
    const bool stacked = part.role == ROLE_LINEAR && tensor->shape.rank == 3;
    part.out = tensor->shape.dims[stacked] * (stacked ? ACTIVE_EXPERTS : 1);
    if (tensor->shape.rank > 1)
        part.in = tensor->shape.dims[stacked + 1];
    for (int axis = 2; part.role == ROLE_CONV && axis < tensor->shape.rank; axis++) {
        part.window *= tensor->shape.dims[axis];
        part.side = fmax(part.side, tensor->shape.dims[axis]);
    }
    /* Some libraries store a matrix the other way round, which its bias gives away. */
    const struct stored_tensor *bias =
        part.role == ROLE_LINEAR ? sibling(finder, tensor, "bias") : NULL;
    if (part.role == ROLE_LOOKUP || (bias && bias->elements == part.in)) {
        part.in = part.out;
        part.out = tensor->shape.dims[1];
    }
    return part;
}

static void add_extra(struct finder *finder, const struct stored_tensor *tensor)
{
    struct network *network = finder->network;
    struct network_part *owner =
        names_get(&finder->owners, in_module(network->reading, tensor->name, ""));
    if (owner) {
        owner->elements += tensor->elements;
        owner->bytes += tensor->bytes;
    }
    if ((tensor->shape.rank == 2 || tensor->shape.rank == 3) &&
        path_has(tensor->name, position_words) && !path_has(tensor->name, "rel* text*"))
        network->positions = tensor->shape.dims[tensor->shape.rank - 2];
}

static const char *commonest_type(const struct network *network)
{
    struct type_tally {
        const char *type;
        double elements;
    } tallies[MAX_TYPES] = {{"fp32", 0}}, *most = tallies;
    FOR_EACH(part, network->parts, network->count) {
        struct type_tally *tally = tallies;
        while (tally < tallies + MAX_TYPES - 1 && tally->type &&
               strcmp(tally->type, part->weight->type) != 0)
            tally++;
        *tally = (struct type_tally){.type = part->weight->type,
                                     .elements = tally->elements + part->elements};
        most = tally->elements > most->elements ? tally : most;
    }
    return most->type + starts_with(most->type, "uint");
}

void network_find_parts(struct network *network, const struct stored_tensors *tensors)
{
    struct reading *reading = network->reading;
    struct accel_workload *workload = reading->workload;
    struct finder finder = {.network = network};
    bool *is_extra = reading_alloc(reading, tensors->count, sizeof *is_extra);
    network->parts = reading_alloc(reading, tensors->count, sizeof *network->parts);
    FOR_EACH(tensor, tensors->items, tensors->count)
        names_put(reading, &finder.tensors, tensor->name, tensor);

    FOR_EACH(tensor, tensors->items, tensors->count) {
        if (is_buffer(&finder, tensor))
            continue;
        workload->parameters += tensor->tied ? 0 : tensor->elements;
        workload->weight_bytes += tensor->tied ? 0 : tensor->bytes;
        const struct network_part part = part_for(&finder, tensor);
        is_extra[tensor - tensors->items] = part.role == ROLE_EXTRA;
        if (part.role == ROLE_EXTRA || is_idle(part.name))
            continue;
        network->parts[network->count] = part;
        names_put(reading, &finder.owners, in_module(reading, tensor->name, ""),
                  &network->parts[network->count++]);
    }
    for (size_t i = 0; i < tensors->count; i++)
        if (is_extra[i])
            add_extra(&finder, &tensors->items[i]);
    workload->weight_format = reading_keep(reading, commonest_type(network));
}
