/* Lists of tensors and optional values. Handling them costs nothing; only joining moves data. */
#include "model/onnx/rules.h"

#include <math.h>
#include <string.h>

enum { MAX_ITEMS = 4096 };

static struct tensor *make_sequence(struct onnx_call *call, size_t count)
{
    struct tensor *y = output(call, 0);
    y->is_sequence = true;
    y->item_count = count;
    y->items = reading_alloc(call->reading, count, sizeof(struct tensor *));
    for (size_t i = 0; i < call->in_count; i++)
        y->guessed |= call->in[i]->guessed;
    call->finished = true;
    return y;
}

bool onnx_sequence_construct(struct onnx_call *call)
{
    struct tensor *y = make_sequence(call, call->in_count);
    for (size_t i = 0; i < call->in_count; i++)
        y->items[i] = call->in[i];
    return true;
}

/* SequenceInsert and SequenceErase. */
bool onnx_sequence_edit(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    const bool inserts = strcmp(call->row->name, "SequenceInsert") == 0;
    const int count = (int)x->item_count;
    double place = numbers_at(onnx_numbers(call, NULL, 1 + inserts), 0, count - !inserts);
    int at = inserts && place == count ? count : axis_in(place, count);
    if (!x->is_sequence || at == UNKNOWN || count >= MAX_ITEMS || call->in_count <= inserts)
        return false;
    struct tensor *y = make_sequence(call, inserts ? count + 1 : count - 1);
    for (int i = 0; i < (int)y->item_count; i++)
        y->items[i] = i < at     ? x->items[i]
                      : !inserts ? x->items[i + 1]
                      : i == at  ? call->in[1]
                                 : x->items[i - 1];
    return true;
}

bool onnx_sequence_at(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int at = axis_in(numbers_at(onnx_numbers(call, NULL, 1), 0, NAN), (int)x->item_count);
    if (!x->item_count)
        return false;
    struct tensor *y = output(call, 0);
    *y = *x->items[MAX(at, 0)];
    y->stored = false;
    y->guessed |= x->guessed;
    if (at == UNKNOWN) {
        y->values = NULL;
        y->constant = false;
    }
    if (y->layer == UNKNOWN)
        y->layer = x->layer;
    bool alike = true;
    for (size_t i = 0; at == UNKNOWN && alike && i < x->item_count; i++) {
        reading_spend(call->reading, sizeof(struct tensor *));
        alike = tensor_same_shape(x->items[i], y);
    }
    if (!alike)
        onnx_guess(call);
    return call->finished = true;
}

static bool known_scalar(struct onnx_call *call, double value)
{
    struct tensor *y = output(call, 0);
    tensor_make_values(call->reading, y);
    y->values[0] = input(call, 0)->guessed ? NAN : value;
    y->constant = true;
    return call->finished = true;
}

bool onnx_sequence_length(struct onnx_call *call)
{
    return known_scalar(call, (double)input(call, 0)->item_count);
}

bool onnx_has_element(struct onnx_call *call)
{
    return known_scalar(call, !input(call, 0)->absent);
}

bool onnx_split_to_sequence(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers sizes = onnx_numbers(call, NULL, 1);
    int axis = onnx_attr_axis(call, 0, x->rank);
    const bool listed = input(call, 1)->rank == 1;
    double whole = tensor_span(x, axis, axis + 1), chunk = numbers_at(sizes, 0, 1), start = 0;
    double count = listed ? (double)sizes.count : ceil(whole / chunk);
    if (axis == UNKNOWN || !sizes.known || !(count >= 0 && count <= MAX_ITEMS))
        return false;
    struct tensor *y = make_sequence(call, (size_t)count);
    for (size_t i = 0; i < y->item_count; i++) {
        struct tensor *item = y->items[i] = tensor_new(call->reading);
        *item = *x;
        item->values = NULL;
        item->stored = false;
        double length = listed ? sizes.at[i] : fmin(chunk, whole - start);
        if (!onnx_cut(call, item, axis, start, length))
            return false;
        start += length;
        if (!sizes.given && !onnx_attr_number(call, "keepdims", 1))
            memmove(item->dims + axis, item->dims + axis + 1,
                    (--item->rank - axis) * sizeof *item->dims);
    }
    return true;
}

bool onnx_concat_from_sequence(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    const int stacks = onnx_attr_number(call, "new_axis", 0) != 0;
    if (!x->item_count || x->items[0]->rank + stacks > MAX_RANK)
        return false;
    struct tensor *y = output(call, 0), *first = x->items[0];
    int axis = onnx_attr_axis(call, 0, first->rank + stacks);
    y->type = first->type;
    y->guessed = x->guessed;
    call->in = x->items;
    call->in_count = x->item_count;
    if (!stacks)
        return onnx_concatenate(call, x->items, x->item_count, axis);
    for (int i = 0; i <= first->rank && axis != UNKNOWN; i++)
        tensor_push_dim(y, i == axis ? (double)x->item_count : (double)first->dims[i - (i > axis)]);
    return axis != UNKNOWN;
}
