/* Matrix products, alone and inside attention and recurrent layers. */
#include "model/onnx/rules.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static double dim(const struct tensor *tensor, int axis)
{
    return axis >= 0 && axis < tensor->rank ? (double)tensor->dims[axis] : NAN;
}

static struct tensor as_matrices(const struct tensor *tensor, bool transposed, bool batch_second)
{
    struct tensor result = *tensor;
    int64_t *dims = result.dims;
    if (batch_second && result.rank > 2) {
        memmove(dims, dims + 1, (result.rank - 2) * sizeof *dims);
        dims[result.rank - 2] = tensor->dims[0];
    }
    if (transposed && result.rank >= 2) {
        int64_t last = dims[result.rank - 1];
        dims[result.rank - 1] = dims[result.rank - 2];
        dims[result.rank - 2] = last;
    }
    return result;
}

/* Gemm is the case of two axes. */
bool onnx_matmul(struct onnx_call *call)
{
    struct tensor a = as_matrices(input(call, 0), onnx_attr_number(call, "transA", 0),
                                  onnx_attr_number(call, "transBatchA", 0));
    struct tensor b = as_matrices(input(call, 1), onnx_attr_number(call, "transB", 0),
                                  onnx_attr_number(call, "transBatchB", 0));
    struct tensor *y = output(call, 0);
    struct layer *layer = &call->layer;
    const bool has_rows = a.rank >= 2, has_columns = b.rank >= 2;
    layer->m = has_rows ? dim(&a, a.rank - 2) : 1;
    layer->n = has_columns ? dim(&b, b.rank - 1) : 1;
    layer->k = dim(&b, MAX(b.rank - 2, 0));
    if (!a.rank || !b.rank)
        return false;
    if (layer->k != dim(&a, a.rank - 1))
        onnx_mismatch(call);

    a.rank = MAX(a.rank - 2, 0);
    b.rank = MAX(b.rank - 2, 0);
    tensor_copy_shape(y, &a);
    bool fits = broadcast_into(y, &b);
    double batches = tensor_elements(y);
    fits = fits && (!has_rows || tensor_push_dim(y, layer->m)) &&
           (!has_columns || tensor_push_dim(y, layer->n));
    /* Batches that share one right-hand matrix are one tall product. */
    layer->groups = tensor_elements(&b);
    layer->m *= batches / fmax(layer->groups, 1);
    return fits;
}

/* Its result is float unless it is given a scale for it. */
bool onnx_quantized_gemm(struct onnx_call *call)
{
    const struct onnx_names *inputs = &call->node->inputs;
    output(call, 0)->type = inputs->count > 7 && inputs->names[7][0] ? TYPE_UINT8 : TYPE_FP32;
    return onnx_matmul(call);
}

/* The weights are packed into bytes, so the rule presents them as the matrix that they are. */
bool onnx_matmul_bits(struct onnx_call *call)
{
    struct tensor *y = output(call, 0), *weights = tensor_new(call->reading);
    double k = onnx_attr_number(call, "K", NAN), n = onnx_attr_number(call, "N", NAN);
    if (call->in_count < 2 || !tensor_set_shape(weights, 2, (double[]){k, n}))
        return false;
    weights->stored_type = weights->type =
        onnx_attr_number(call, "bits", 4) > 4 ? TYPE_INT8 : TYPE_INT4;
    weights->constant = true;
    weights->stored = call->in[1]->stored;
    call->in[1]->stored = false;
    call->in[1] = weights;
    y->type = input(call, 0)->type;
    return onnx_matmul(call);
}

/* Each token goes through a few of the experts' matrices. */
bool onnx_grouped_matmul(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *choices = input(call, 2);
    struct layer *layer = &call->layer;
    layer->m = tensor_elements(choices);
    layer->n = dim(input(call, 1), onnx_attr_number(call, "transB", 0) ? 1 : 2);
    layer->k = dim(x, 1);
    return x->rank == 2 &&
           tensor_set_shape(output(call, 0), 3, (double[]){dim(x, 0), dim(choices, 1), layer->n});
}

enum { LABELS = 128 }; /* letters by their code; the axes of "..." from 0, counted from the end */

struct term {
    unsigned char labels[MAX_RANK];
    int count;
};

/* Reads up to ',' or '-'. The term must have `rank` axes; if that is UNKNOWN, "..." has `dots`. */
static bool parse_term(const char **text, int rank, int *dots, struct term *term)
{
    size_t length = strcspn(*text, ",-");
    int letters = 0;
    for (size_t i = 0; i < length; i++)
        letters += isalpha((unsigned char)(*text)[i]) && (*text)[i] > 0;
    int own_dots = !memchr(*text, '.', length) ? 0 : rank == UNKNOWN ? *dots : rank - letters;
    if (own_dots < 0 || letters + own_dots > MAX_RANK)
        return false;
    *dots = MAX(*dots, own_dots);
    term->count = 0;
    for (; length--; ++*text) {
        if (isalpha((unsigned char)**text) && **text > 0)
            term->labels[term->count++] = (unsigned char)**text;
        while (**text == '.' && own_dots)
            term->labels[term->count++] = (unsigned char)--own_dots;
    }
    return rank == UNKNOWN || term->count == rank;
}

bool onnx_einsum(struct onnx_call *call)
{
    const struct onnx_attribute *equation = onnx_attr(call, "equation");
    const char *text = equation && equation->text ? equation->text : "";
    struct {
        double size;
        int uses;
        bool in_first, in_rest, in_result;
    } labels[LABELS] = {0};
    struct term term;
    int dots = 0;
    for (size_t i = 0; i < call->in_count; i++, text += *text == ',') {
        if (!parse_term(&text, call->in[i]->rank, &dots, &term))
            return false;
        for (int axis = 0; axis < term.count; axis++) {
            int label = term.labels[axis];
            if (!labels[label].uses++ || labels[label].size == 1)
                labels[label].size = dim(call->in[i], axis);
            *(i ? &labels[label].in_rest : &labels[label].in_first) = true;
        }
    }

    bool fits = true;
    if (*text == '-' && text[1] == '>') {
        text += 2;
        fits = parse_term(&text, UNKNOWN, &dots, &term);
    } else { /* "...", then the letters that occur once, in order */
        for (term.count = 0; term.count < dots; term.count++)
            term.labels[term.count] = (unsigned char)(dots - 1 - term.count);
        for (int label = 'A'; label < LABELS && fits; label++)
            if (labels[label].uses == 1 && (fits = term.count < MAX_RANK))
                term.labels[term.count++] = (unsigned char)label;
    }
    for (int axis = 0; fits && axis < term.count; axis++) {
        labels[term.labels[axis]].in_result = true;
        fits = tensor_push_dim(output(call, 0), labels[term.labels[axis]].size);
    }

    struct layer *layer = &call->layer;
    layer->m = layer->n = layer->k = 1;
    for (int i = 0; i < LABELS; i++)
        if (labels[i].uses)
            *(!labels[i].in_result  ? &layer->k
              : !labels[i].in_first ? &layer->n
              : !labels[i].in_rest  ? &layer->m
                                    : &layer->groups) *= labels[i].size;
    if (call->in_count < 2 || layer->k == 1)
        layer->kind = call->in_count < 2 ? LAYER_REDUCE : LAYER_ELEMENTWISE;
    return fits;
}

/* RNN, GRU and LSTM: one product over all the inputs, then one a step over the state. */
bool onnx_recurrent(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *w = input(call, 1), *r = input(call, 2);
    const int batch_first = onnx_attr_number(call, "layout", 0) != 0;
    const int gate_axis = call->row->arithmetic == AS_INPUTS ? 1 : 2;
    double steps = dim(x, batch_first), batch = dim(x, !batch_first), directions = dim(w, 0);
    double gates = dim(r, gate_axis), hidden = dim(r, 3 - gate_axis),
           features = dim(w, 3 - gate_axis);
    bool fits = !isnan(features) &&
                tensor_set_shape(output(call, 0), 4,
                                 batch_first ? (double[]){batch, steps, directions, hidden}
                                             : (double[]){steps, directions, batch, hidden});
    for (size_t i = 1; i < call->out_count && fits; i++)
        fits = tensor_set_shape(call->out[i], 3,
                                batch_first ? (double[]){batch, directions, hidden}
                                            : (double[]){directions, batch, hidden});
    if (fits && steps) {
        add_part(call,
                 (struct part){LAYER_MATMUL, directions, steps * batch, gates, features, 1, w});
        add_part(call, (struct part){LAYER_MATMUL, directions, batch, gates, hidden, steps, r});
        add_part(call, (struct part){LAYER_MATH, directions, steps * batch, gates, 0, 1, NULL});
    }
    return fits;
}

struct attention {
    double batch, heads, kv_heads, queries, keys, key_size, value_size;
};

/* Adds the layers, and shapes the result as batch, queries and all the heads' values. */
static bool attend(struct onnx_call *call, struct attention a)
{
    double groups = a.batch * a.heads;
    if (!(a.heads >= 1 && a.keys >= 0 && a.key_size >= 0 && isfinite(a.keys + a.key_size)) ||
        !tensor_set_shape(output(call, 0), 3,
                          (double[]){a.batch, a.queries, round(a.heads * a.value_size)}))
        return false;
    add_part(call, (struct part){LAYER_MATMUL, groups, a.queries, a.keys, a.key_size, 1, NULL});
    add_part(call, (struct part){LAYER_SOFTMAX, groups, a.queries, a.keys, 0, 1, NULL});
    add_part(call, (struct part){LAYER_MATMUL, groups, a.queries, a.value_size, a.keys, 1, NULL});
    return true;
}

/* The further outputs of most forms: the cache of keys, that of values, and the scores. */
static bool shape_caches(struct onnx_call *call, struct attention a)
{
    return tensor_set_shape(output(call, 1), 4,
                            (double[]){a.batch, a.kv_heads, a.keys, a.key_size}) &&
           tensor_set_shape(output(call, 2), 4,
                            (double[]){a.batch, a.kv_heads, a.keys, a.value_size}) &&
           tensor_set_shape(output(call, 3), 4, (double[]){a.batch, a.heads, a.queries, a.keys});
}

static double past_length(const struct tensor *past)
{
    return past->absent ? 0 : dim(past, past->rank - 2);
}

/* The standard operator, with its heads either apart or side by side. */
bool onnx_attention(struct onnx_call *call)
{
    const struct tensor *q = input(call, 0), *k = input(call, 1), *v = input(call, 2);
    const bool apart = q->rank == 4;
    struct attention a = {
        .batch = dim(q, 0),
        .heads = apart ? dim(q, 1) : onnx_attr_number(call, "q_num_heads", NAN),
        .kv_heads = apart ? dim(k, 1) : onnx_attr_number(call, "kv_num_heads", NAN),
        .queries = dim(q, q->rank - 2),
        .keys = dim(k, k->rank - 2) + past_length(input(call, 4)),
    };
    a.key_size = dim(q, q->rank - 1) / (apart ? 1 : a.heads);
    a.value_size = dim(v, v->rank - 1) / (apart ? 1 : a.kv_heads);
    return shape_caches(call, a) && attend(call, a) &&
           (!apart || tensor_set_shape(output(call, 0), 4,
                                       (double[]){a.batch, a.heads, a.queries, a.value_size}));
}

/* ONNX Runtime's Attention and QAttention, which project their input themselves. */
bool onnx_projected_attention(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0), *w = input(call, 1), *past = input(call, 4);
    struct onnx_numbers sizes = onnx_numbers(call, "qkv_hidden_sizes", NO_INPUT);
    double heads = onnx_attr_number(call, "num_heads", NAN), third = dim(w, 1) / 3;
    struct attention a = {dim(x, 0),
                          heads,
                          heads,
                          dim(x, 1),
                          dim(x, 1) + past_length(past),
                          numbers_at(sizes, 0, third) / heads,
                          numbers_at(sizes, 2, third) / heads};
    if (x->rank != 3 ||
        !tensor_set_shape(output(call, 1), 5, (double[]){2, a.batch, heads, a.keys, a.key_size}))
        return false;
    add_part(call, (struct part){LAYER_MATMUL, 1, a.batch * a.queries, dim(w, 1), dim(w, 0), 1, w});
    return attend(call, a);
}

bool onnx_multi_head_attention(struct onnx_call *call)
{
    const struct tensor *q = input(call, 0), *k = input(call, 1), *v = input(call, 2);
    double heads = onnx_attr_number(call, "num_heads", NAN);
    struct attention a = {dim(q, 0), heads, heads, dim(q, 1), 0, 0, 0};
    a.keys = past_length(input(call, 6)) + (k->absent ? a.queries : dim(k, k->rank == 4 ? 2 : 1));
    a.key_size = q->rank == 3 ? dim(q, 2) / heads : dim(q, q->rank - 1);
    a.value_size = v->absent ? a.key_size : dim(v, v->rank - 1) / (v->rank == 3 ? heads : 1);
    return shape_caches(call, a) && attend(call, a);
}

bool onnx_group_query_attention(struct onnx_call *call)
{
    const struct tensor *q = input(call, 0);
    struct attention a = {dim(q, 0),
                          onnx_attr_number(call, "num_heads", NAN),
                          onnx_attr_number(call, "kv_num_heads", NAN),
                          dim(q, 1),
                          0,
                          0,
                          0};
    a.keys = past_length(input(call, 3)) + a.queries;
    a.value_size = a.key_size =
        dim(q, 2) / (a.heads + (input(call, 1)->absent ? 2 * a.kv_heads : 0));
    return shape_caches(call, a) && attend(call, a);
}

/* Each token updates a state of keys by values, and reads it. */
bool onnx_linear_attention(struct onnx_call *call)
{
    const struct tensor *q = input(call, 0);
    double batch = dim(q, 0), tokens = dim(q, 1),
           heads = onnx_attr_number(call, "q_num_heads", NAN);
    double own_heads = onnx_attr_number(call, "v_num_heads", 0);
    double states = own_heads > 0 ? own_heads : onnx_attr_number(call, "kv_num_heads", NAN);
    double keys = dim(q, 2) / heads, values = dim(input(call, 2), 2) / states;
    double readers = fmax(heads, states);
    if (!tensor_set_shape(output(call, 0), 3, (double[]){batch, tokens, readers * values}) ||
        !tensor_set_shape(output(call, 1), 4, (double[]){batch, states, keys, values}) ||
        !onnx_window_states(call) ||
        !tensor_set_shape(output(call, 2), 5, (double[]){batch, tokens, states, keys, values}))
        return false;
    add_part(call, (struct part){LAYER_MATMUL, batch * states, keys, values, tokens, 1, NULL});
    add_part(call, (struct part){LAYER_MATMUL, batch * readers, tokens, values, keys, 1, NULL});
    return true;
}

bool onnx_embed_layer_norm(struct onnx_call *call)
{
    const struct tensor *ids = input(call, 0), *words = input(call, 2);
    double tokens = tensor_elements(ids), hidden = dim(words, 1);
    struct tensor *y = output(call, 0);
    y->type = type_facts(words->type)->is_float ? words->type : TYPE_FP32;
    if (!tensor_set_shape(y, 3, (double[]){dim(ids, 0), dim(ids, 1), hidden}))
        return false;
    *output(call, 2) = *y;
    tensor_push_dim(output(call, 1), dim(ids, 0));
    add_part(call, (struct part){LAYER_GATHER, 1, tokens, hidden, 0, 1, words});
    add_part(call, (struct part){LAYER_NORM, 1, tokens, hidden, 0, 1, NULL});
    return true;
}
