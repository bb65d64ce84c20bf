/* Operators that make a tensor from sizes or attributes, or whose size the data decides. */
#include "model/onnx/rules.h"
#include "model/speech.h"

#include <string.h>

/* The length guessed for a result that has no natural bound. */
enum { GUESSED_LENGTH = 128 };

static bool finish_constant(struct onnx_call *call, bool guessed)
{
    output(call, 0)->constant = true;
    output(call, 0)->guessed |= guessed;
    return call->finished = true;
}

bool onnx_constant(struct onnx_call *call)
{
    static const struct {
        const char *name;
        enum dtype type;
        bool is_list;
    } attributes[] = {
        {"value", DTYPE_NONE, false},          {"sparse_value", DTYPE_NONE, false},
        {"value_int", DTYPE_INT64, false},     {"value_ints", DTYPE_INT64, true},
        {"value_float", DTYPE_FP32, false},    {"value_floats", DTYPE_FP32, true},
        {"value_string", DTYPE_STRING, false}, {"value_strings", DTYPE_STRING, true},
    };
    struct tensor *y = output(call, 0);
    for (size_t i = 0; i < LENGTH(attributes); i++) {
        const struct onnx_attribute *value = onnx_attr(call, attributes[i].name);
        if (!value)
            continue;
        if (value->tensor) {
            *y = *value->tensor;
            value->tensor->onnx.stored = false; /* a function may run again */
        } else {
            y->type = attributes[i].type;
            if (attributes[i].is_list)
                tensor_push_dim(y, (double)value->total);
            if ((double)value->count == tensor_elements(y))
                y->values = value->numbers;
        }
        return finish_constant(call, false);
    }
    return false;
}

bool onnx_shape(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    double bounds[] = {onnx_attr_number(call, "start", 0),
                       onnx_attr_number(call, "end", x->shape.rank)};
    for (int i = 0; i < 2; i++)
        bounds[i] =
            fmin(fmax(trunc(bounds[i]) + (bounds[i] < 0 ? x->shape.rank : 0), 0), x->shape.rank);
    tensor_push_dim(y, fmax(bounds[1] - bounds[0], 0));
    for (size_t i = 0, count = fold_make_values(call->op.reading, y); i < count; i++)
        y->values[i] = x->shape.dims[(size_t)bounds[0] + i];
    return finish_constant(call, x->guessed);
}

bool onnx_size(struct onnx_call *call)
{
    fold_make_values(call->op.reading, output(call, 0));
    output(call, 0)->values[0] = tensor_elements(input(call, 0));
    return finish_constant(call, input(call, 0)->guessed);
}

bool onnx_set_shape(struct onnx_call *call, struct onnx_numbers sizes, struct tensor *tensor)
{
    tensor->shape.rank = 0;
    for (size_t i = 0; i < sizes.count; i++)
        if (!tensor_push_dim(tensor, isnan(numbers_at(sizes, i, 0)) ? 1 : sizes.at[i]))
            return false;
    return sizes.known || onnx_guess(call);
}

bool onnx_constant_of_shape(struct onnx_call *call)
{
    const struct onnx_attribute *value = onnx_attr(call, "value");
    const struct tensor *filler = value ? value->tensor : NULL;
    struct tensor *y = output(call, 0);
    y->type = filler ? filler->type : DTYPE_FP32;
    if (!onnx_set_shape(call, onnx_numbers(call, NULL, 0), y))
        return false;
    double fill = !filler ? 0 : filler->values && tensor_elements(filler) ? filler->values[0] : NAN;
    for (size_t i = 0, count = fold_make_values(call->op.reading, y); i < count; i++)
        y->values[i] = fill;
    /* Files that are stripped of their weights make them like this. */
    y->onnx.stored = input(call, 0)->onnx.stored && dtype_is_float(y->type);
    return true;
}

bool onnx_range(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    double start = numbers_at(onnx_numbers(call, NULL, 0), 0, NAN);
    double step = numbers_at(onnx_numbers(call, NULL, 2), 0, NAN);
    double length = ceil((numbers_at(onnx_numbers(call, NULL, 1), 0, NAN) - start) / step);
    if (isnan(length))
        return tensor_push_dim(y, speech_data_length(call->op.reading, GUESSED_LENGTH)) &&
               onnx_guess(call);
    if (!tensor_push_dim(y, fmax(length, 0)))
        return false;
    for (size_t i = 0, count = fold_make_values(call->op.reading, y); i < count; i++)
        y->values[i] = start + (double)i * step;
    return true;
}

bool onnx_random(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    y->type = onnx_attr_type(call, "dtype", y->type ? y->type : DTYPE_FP32);
    if (strcmp(call->row->name, "Multinomial") == 0)
        return tensor_push_dim(y, tensor_span(input(call, 0), 0, 1)) &&
               tensor_push_dim(y, onnx_attr_number(call, "sample_size", 1));
    return call->op.in.count ? onnx_same(call)
                             : onnx_set_shape(call, onnx_numbers(call, "shape", NO_INPUT), y);
}

bool onnx_window(struct onnx_call *call)
{
    output(call, 0)->type = onnx_attr_type(call, "output_datatype", DTYPE_FP32);
    return tensor_push_dim(output(call, 0), numbers_at(onnx_numbers(call, NULL, 0), 0, NAN)) ||
           onnx_guess(call);
}

bool onnx_mel_weights(struct onnx_call *call)
{
    struct tensor *y = output(call, 0);
    y->type = onnx_attr_type(call, "output_datatype", DTYPE_FP32);
    return tensor_push_dim(y, floor(numbers_at(onnx_numbers(call, NULL, 1), 0, NAN) / 2) + 1) &&
           tensor_push_dim(y, numbers_at(onnx_numbers(call, NULL, 0), 0, NAN));
}

bool onnx_one_hot(struct onnx_call *call)
{
    const double depth = numbers_at(onnx_numbers(call, NULL, 1), 0, NAN);
    output(call, 0)->type = input(call, 2)->type;
    return tensor_set_shape(
        output(call, 0),
        shape_insert(&input(call, 0)->shape, onnx_attr_number(call, "axis", -1), depth));
}

bool onnx_non_zero(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    struct tensor *y = output(call, 0);
    struct onnx_numbers list = onnx_numbers(call, NULL, 0);
    double found = list.known ? 0 : reading_data_length(call->op.reading, tensor_elements(x));
    for (size_t i = 0; list.known && i < list.count; i++)
        found += list.at[i] != 0;
    if (!tensor_push_dim(y, x->shape.rank) || !tensor_push_dim(y, found))
        return false;
    if (list.known && x->shape.rank == 1 && fold_make_values(call->op.reading, y))
        for (size_t i = 0, next = 0; i < list.count; i++)
            if (list.at[i] != 0)
                y->values[next++] = (double)i;
    return list.known || onnx_guess(call);
}

/* Compress, Unique: by default, as if everything were kept. */
bool onnx_filter(struct onnx_call *call)
{
    const struct tensor *x = input(call, 0);
    int axis = onnx_attr(call, "axis") ? onnx_attr_axis(call, 0, x->shape.rank) : UNKNOWN;
    double length = reading_data_length(call->op.reading,
                                        axis == UNKNOWN ? tensor_elements(x) : x->shape.dims[axis]);
    for (size_t i = 0; i < call->op.out.count; i++) {
        if (i == 0 && axis != UNKNOWN)
            for (int dim = 0; dim < x->shape.rank; dim++)
                tensor_push_dim(call->op.out.at[0], dim == axis ? length : x->shape.dims[dim]);
        else
            tensor_push_dim(call->op.out.at[i], length);
        call->op.out.at[i]->type = i ? DTYPE_INT64 : x->type;
    }
    return onnx_guess(call);
}

bool onnx_non_max_suppression(struct onnx_call *call)
{
    const double guess = fmin(tensor_span(input(call, 0), 0, 2), GUESSED_LENGTH);
    return tensor_push_dim(output(call, 0), reading_data_length(call->op.reading, guess)) &&
           tensor_push_dim(output(call, 0), 3) && onnx_guess(call);
}

bool onnx_tf_idf(struct onnx_call *call)
{
    struct onnx_numbers indexes = onnx_numbers(call, "ngram_indexes", NO_INPUT);
    double largest = 0;
    for (size_t i = 0; i < indexes.count; i++)
        largest = fmax(largest, indexes.at[i]);
    onnx_same(call);
    return indexes.known &&
           tensor_set_dim(output(call, 0), input(call, 0)->shape.rank - 1, largest + 1);
}

/* Adam and its kin: after the rate and the step come the tensors, their gradients and the state. */
bool onnx_optimizer(struct onnx_call *call)
{
    size_t tensors =
        call->op.in.count > call->op.out.count + 2 ? call->op.in.count - call->op.out.count - 2 : 0;
    for (size_t i = 0; i < call->op.out.count && tensors; i++)
        call->op.out.at[i]->shape = input(call, 2 + i % tensors)->shape;
    return tensors > 0;
}
