/* Five operations, by the words of NeuralNetworksTypes.h; convolutions with implicit padding. */
#include "base/half.h"
#include "tests/fakes/nnapi/model.h"

#include <math.h>
#include <string.h>

enum { PADDING_SAME = 1, PADDING_VALID, ACTIVATION_COUNT = 4 };
enum { INPUT, FILTER, BIAS, PADDING, STRIDE_X, STRIDE_Y, MULTIPLIER };

static int32_t integer(const struct operation *operation, uint32_t position)
{
    const struct operand *operand = operation->inputs[position];
    return operand->type == INT32 && operand->is_constant ? *(const int32_t *)operand->data : -1;
}

static int32_t activation(const struct operation *operation)
{
    return operation->type == SOFTMAX ? 0 : integer(operation, operation->input_count - 1);
}

static double get(const struct operand *operand, size_t at)
{
    if (operand->type == TENSOR_QUANT8_ASYMM)
        return (((const uint8_t *)operand->data)[at] - operand->zero_point) *
               (double)operand->scale;
    return operand->type == TENSOR_INT32
               ? ((const int32_t *)operand->data)[at] * (double)operand->scale
               : ((const float *)operand->data)[at];
}

static bool same_shape(const struct operand *a, const struct operand *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, sizeof a->dims) == 0;
}

static bool has_sound_bias(const struct operation *operation)
{
    const struct operand *input = operation->inputs[INPUT], *bias = operation->inputs[BIAS],
                         *output = operation->output;
    const double scale = (double)input->scale * operation->inputs[FILTER]->scale;
    if (bias->rank != 1 || !output->rank || bias->count != output->dims[output->rank - 1])
        return false;
    return input->type == TENSOR_FLOAT32
               ? bias->type == TENSOR_FLOAT32
               : bias->type == TENSOR_INT32 && !bias->zero_point &&
                     fabs(bias->scale - scale) <= 1e-6 * scale && output->scale > scale;
}

static bool is_valid_add(const struct operation *operation)
{
    return same_shape(operation->inputs[0], operation->output) &&
           same_shape(operation->inputs[1], operation->output);
}

static bool is_valid_softmax(const struct operation *operation)
{
    const struct operand *output = operation->output, *beta = operation->inputs[1];
    return output->rank == 2 && same_shape(operation->inputs[0], output) && beta->type == FLOAT32 &&
           beta->is_constant && get(beta, 0) > 0 &&
           (output->type == TENSOR_FLOAT32 || (output->scale == 1.0F / 256 && !output->zero_point));
}

static bool is_valid_dense(const struct operation *operation)
{
    const struct operand *in = operation->inputs[INPUT], *filter = operation->inputs[FILTER],
                         *out = operation->output;
    return in->rank == 2 && filter->rank == 2 && out->rank == 2 && in->dims[0] == out->dims[0] &&
           in->dims[1] == filter->dims[1] && out->dims[1] == filter->dims[0] &&
           has_sound_bias(operation);
}

static bool is_valid_convolution(const struct operation *operation)
{
    const struct operand *in = operation->inputs[INPUT], *filter = operation->inputs[FILTER],
                         *out = operation->output;
    const int padding = integer(operation, PADDING);
    bool valid = in->rank == 4 && filter->rank == 4 && out->rank == 4 &&
                 (padding == PADDING_SAME || padding == PADDING_VALID) &&
                 integer(operation, STRIDE_X) == 1 && integer(operation, STRIDE_Y) == 1 &&
                 in->dims[0] == 1 && out->dims[0] == 1 && in->dims[3] == filter->dims[3];
    for (int axis = 1; axis <= 2; axis++)
        valid &= out->dims[axis] ==
                 in->dims[axis] - (padding == PADDING_VALID ? filter->dims[axis] - 1 : 0);
    return valid && has_sound_bias(operation) &&
           (operation->type == CONV_2D ? out->dims[3] == filter->dims[0]
                                       : filter->dims[0] == 1 && out->dims[3] == in->dims[3] &&
                                             integer(operation, MULTIPLIER) == 1);
}

static double add(const struct operation *operation, size_t at)
{
    return get(operation->inputs[0], at) + get(operation->inputs[1], at);
}

static double softmax(const struct operation *operation, size_t at)
{
    const struct operand *in = operation->inputs[0];
    const double beta = get(operation->inputs[1], 0);
    double total = 0;
    for (size_t i = 0; i < in->dims[1]; i++)
        total += exp(beta * get(in, at - at % in->dims[1] + i));
    return exp(beta * get(in, at)) / total;
}

static double dense(const struct operation *operation, size_t at)
{
    const struct operand *filter = operation->inputs[FILTER];
    const size_t units = filter->dims[0], depth = filter->dims[1];
    double sum = get(operation->inputs[BIAS], at % units);
    for (size_t k = 0; k < depth; k++)
        sum += get(operation->inputs[INPUT], at / units * depth + k) *
               get(filter, at % units * depth + k);
    return sum;
}

static double convolve(const struct operation *operation, size_t at)
{
    const struct operand *in = operation->inputs[INPUT], *filter = operation->inputs[FILTER];
    const uint32_t *out = operation->output->dims;
    const size_t channel = at % out[3], depth = in->dims[3], width = filter->dims[2],
                 taps = filter->dims[1] * width;
    const bool same = integer(operation, PADDING) == PADDING_SAME;
    double sum = get(operation->inputs[BIAS], channel);
    for (size_t tap = 0; tap < taps; tap++) { /* before the edge, these wrap round */
        const size_t y = at / out[3] / out[2] + tap / width - (same ? filter->dims[1] / 2 : 0),
                     x = at / out[3] % out[2] + tap % width - (same ? width / 2 : 0);
        const size_t pixel = (y * in->dims[2] + x) * depth;
        if (y >= in->dims[1] || x >= in->dims[2])
            continue;
        if (operation->type == DEPTHWISE_CONV_2D)
            sum += get(in, pixel + channel) * get(filter, tap * depth + channel);
        for (size_t k = 0; operation->type == CONV_2D && k < depth; k++)
            sum += get(in, pixel + k) * get(filter, (channel * taps + tap) * depth + k);
    }
    return sum;
}

static const struct rule {
    const char *name;
    uint32_t input_count;
    bool (*is_valid)(const struct operation *operation);
    double (*compute)(const struct operation *operation, size_t at);
} rules[] = {
    [ADD] = {"add", 3, is_valid_add, add},
    [CONV_2D] = {"conv_2d", 7, is_valid_convolution, convolve},
    [DEPTHWISE_CONV_2D] = {"depthwise", 8, is_valid_convolution, convolve},
    [FULLY_CONNECTED] = {"fully_connected", 4, is_valid_dense, dense},
    [SOFTMAX] = {"softmax", 2, is_valid_softmax, softmax},
};

const char *operation_name(const struct operation *operation)
{
    return rules[operation->type].name;
}

bool operation_is_valid(const struct operation *operation)
{
    const int type = operation->output->type;
    const struct rule *rule = &rules[(size_t)operation->type < LENGTH(rules) ? operation->type : 1];
    return rule->name && operation->input_count == rule->input_count &&
           (type == TENSOR_FLOAT32 || type == TENSOR_QUANT8_ASYMM) &&
           operation->inputs[0]->type == type &&
           (operation->type == SOFTMAX || operation->inputs[1]->type == type) &&
           (uint32_t)activation(operation) < ACTIVATION_COUNT && rule->is_valid(operation);
}

double operation_steps(const struct operation *operation)
{
    const struct operand *output = operation->output;
    const bool has_filter = operation->type != ADD && operation->type != SOFTMAX;
    const size_t depth =
        has_filter ? operation->inputs[FILTER]->count / output->dims[output->rank - 1] : 1;
    return (double)output->count * (double)depth;
}

void operation_compute(const struct operation *operation, size_t at, bool narrow, double error)
{
    static const double ranges[ACTIVATION_COUNT][2] = {
        {-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}};
    const struct operand *output = operation->output;
    const double *range = ranges[(uint32_t)activation(operation) % ACTIVATION_COUNT];
    const float value =
        (float)(fmin(fmax(rules[operation->type].compute(operation, at), range[0]), range[1]) +
                error);
    if (output->type == TENSOR_FLOAT32)
        ((float *)output->data)[at] = narrow ? fp16_to_float(float_to_fp16(value)) : value;
    else
        ((uint8_t *)output->data)[at] =
            (uint8_t)fmin(fmax(roundf(value / output->scale) + output->zero_point, 0), UINT8_MAX);
}
