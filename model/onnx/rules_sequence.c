/* Lists of tensors and optional values. Handling them costs nothing; only joining moves data. */
#include "model/onnx/rules.h"

#include <string.h>

enum { MAX_ITEMS = 4096 };

static struct tensor *make_sequence(struct onnx_call *call, size_t count)
{
    struct tensor *y = output(call, 0);
    y->onnx.is_sequence = true;
    y->onnx.items.count = count;
    y->onnx.items.at = reading_alloc(call->op.reading, count, sizeof(struct tensor *));
    for (size_t i = 0; i < call->op.in.count; i++)
        y->guessed |= call->op.in.at[i]->guessed;
    call->finished = true;
    return y;
}

bool onnx_sequence_construct(struct onnx_call *call)
{
    struct tensor *y = make_sequence(call, call->op.in.count);
    for (size_t i = 0; i < call->op.in.count; i++)
        y->onnx.items.at[i] = call->op.in.at[i];
    return true;
}

/* SequenceInsert and SequenceErase. */
bool onnx_sequence_edit(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    const bool inserts = strcmp(call->row->name, "SequenceInsert") == 0;
    const int count = (int)x->onnx.items.count;
    double place = numbers_at(onnx_numbers(call, NULL, 1 + inserts), 0, count - !inserts);
    int at = inserts && place == count ? count : shape_axis(place, count);
    if (!x->onnx.is_sequence || at == UNKNOWN || count >= MAX_ITEMS || call->op.in.count <= inserts)
        return false;
    struct tensor *y = make_sequence(call, inserts ? count + 1 : count - 1);
    for (int i = 0; i < (int)y->onnx.items.count; i++)
        y->onnx.items.at[i] = i < at     ? x->onnx.items.at[i]
                              : !inserts ? x->onnx.items.at[i + 1]
                              : i == at  ? call->op.in.at[1]
                                         : x->onnx.items.at[i - 1];
    return true;
}

bool onnx_sequence_at(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int at = shape_axis(numbers_at(onnx_numbers(call, NULL, 1), 0, NAN), (int)x->onnx.items.count);
    if (!x->onnx.items.count)
        return false;
    struct tensor *y = output(call, 0);
    *y = *x->onnx.items.at[MAX(at, 0)];
    y->onnx.stored = false;
    y->guessed |= x->guessed;
    if (at == UNKNOWN) {
        y->values = NULL;
        y->constant = false;
    }
    if (y->layer == UNKNOWN)
        y->layer = x->layer;
    bool alike = true;
    for (size_t i = 0; at == UNKNOWN && alike && i < x->onnx.items.count; i++) {
        reading_spend(call->op.reading, sizeof(struct tensor *));
        alike = shape_equal(&x->onnx.items.at[i]->shape, &y->shape);
    }
    if (!alike)
        onnx_guess(call);
    return call->finished = true;
}

static bool known_scalar(struct onnx_call *call, double value)
{
    struct tensor *y = output(call, 0);
    fold_make_values(call->op.reading, y);
    y->values[0] = input(call, 0)->guessed ? NAN : value;
    y->constant = true;
    return call->finished = true;
}

bool onnx_sequence_length(struct onnx_call *call)
{
    return known_scalar(call, (double)input(call, 0)->onnx.items.count);
}

bool onnx_has_element(struct onnx_call *call)
{
    return known_scalar(call, !input(call, 0)->absent);
}

bool onnx_split_to_sequence(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct onnx_numbers sizes = onnx_numbers(call, NULL, 1);
    int axis = onnx_attr_axis(call, 0, x->shape.rank);
    const bool listed = input(call, 1)->shape.rank == 1;
    double whole = tensor_span(x, axis, axis + 1), chunk = numbers_at(sizes, 0, 1), start = 0;
    double count = listed ? (double)sizes.count : ceil(whole / chunk);
    if (axis == UNKNOWN || !sizes.known || !(count >= 0 && count <= MAX_ITEMS))
        return false;
    struct tensor *y = make_sequence(call, (size_t)count);
    for (size_t i = 0; i < y->onnx.items.count; i++) {
        struct tensor *item = y->onnx.items.at[i] = tensor_new(call->op.reading);
        *item = *x;
        item->values = NULL;
        item->onnx.stored = false;
        double length = listed ? sizes.at[i] : fmin(chunk, whole - start);
        if (!onnx_cut(call, item, axis, start, length))
            return false;
        start += length;
        if (!sizes.given && !onnx_attr_number(call, "keepdims", 1))
            item->shape = shape_remove(&item->shape, axis);
    }
    return true;
}

bool onnx_concat_from_sequence(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    const int stacks = onnx_attr_number(call, "new_axis", 0) != 0;
    if (!x->onnx.items.count || x->onnx.items.at[0]->shape.rank + stacks > MAX_RANK)
        return false;
    struct tensor *y = output(call, 0), *first = x->onnx.items.at[0];
    int axis = onnx_attr_axis(call, 0, first->shape.rank + stacks);
    y->type = first->type;
    y->guessed = x->guessed;
    call->op.in = x->onnx.items;
    if (!stacks)
        return onnx_concatenate(call, axis);
    y->shape =
        axis == UNKNOWN ? y->shape : shape_insert(&first->shape, axis, (double)x->onnx.items.count);
    return axis != UNKNOWN;
}
