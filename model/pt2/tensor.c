/* Tensors from the file's descriptions of them. */
#include "model/pt2/program.h"

#include <string.h>

void pt2_bind_symbol(struct pt2_program *program, const char *name, struct symbol symbol)
{
    struct symbol *kept = reading_alloc(program->reading, 1, sizeof *kept);
    *kept = symbol;
    names_put(program->reading, &program->symbols, reading_keep(program->reading, name), kept);
}

struct evaluation pt2_evaluate(struct pt2_program *program, const struct json *value)
{
    const struct json *number = pt2_get(value, "as_int"), *truth = pt2_get(value, "as_bool");
    if (json_is(number, JSON_TYPE_INTEGER) || json_is_bool(truth))
        return (struct evaluation){.value = truth ? json_is(truth, JSON_TYPE_TRUE)
                                                  : json_number_or(number, 0)};
    const char *text = pt2_text(pt2_get(value, "as_expr"), "expr_str");
    if ((program->evaluated_bytes += strlen(text)) > MAX_JSON_BYTES)
        reading_fail_limit(program->reading, "MiB of expressions to work out",
                           MAX_JSON_BYTES >> 20);
    struct evaluation result = expression_evaluate(text, &program->symbols);
    if (result.malformed)
        pt2_fail(program, "a size is neither a number nor an expression: '%.100s'", text);
    return result;
}

/* The bound that the file states, or else the longest axis of what the size is worked out from. */
static double guess_symbol(const struct pt2_program *program, const char *name,
                           const struct tensor *source)
{
    const struct json *range = pt2_get(program->ranges, name);
    double most = json_number_or(pt2_get(range, "max_val"), 0), size = 1;
    if (most >= 1 && most < INT32_MAX)
        return most;
    for (int axis = 0; source && axis < source->shape.rank; axis++)
        size = fmax(size, pt2_dim(source, axis));
    return fmax(size, json_number_or(pt2_get(range, "min_val"), 0));
}

static int64_t read_size(struct pt2_program *program, const struct json *size,
                         struct tensor *tensor, const struct tensor *source)
{
    enum { MAX_GUESSES = 16 };
    struct evaluation result = pt2_evaluate(program, size);
    for (int i = 0; i < MAX_GUESSES && result.unbound[0]; i++) {
        pt2_bind_symbol(program, result.unbound,
                        (struct symbol){.size = guess_symbol(program, result.unbound, source),
                                        .guessed = true});
        pt2_guess(program, REASON_DATA_DEPENDENT_SHAPE,
                  "its result's size depends on the data, so sizes from there on are guessed");
        result = pt2_evaluate(program, size);
    }
    tensor->guessed |= result.guessed;
    if (result.value >= 0 && result.value <= (double)MAX_DIM)
        return llround(result.value);
    if (!pt2_get(size, "as_expr"))
        pt2_fail(program, "a tensor has an axis of size %.0f", result.value);
    const struct accel_options *options = program->reading->options;
    char problem[200];
    if (!result.guessed)
        pt2_guess(program, REASON_SHAPE_MISMATCH,
                  SET_TEXT(problem,
                           "its result's size cannot be worked out for these inputs, so the "
                           "example's is taken; try another %s or %s",
                           OPTION(options, shapes), OPTION(options, dims)));
    tensor->guessed = true;
    const int64_t example = pt2_example_size(pt2_get(size, "as_expr"));
    return MIN(MAX(example, 1), MAX_DIM);
}

static enum pt2_strides read_strides(struct pt2_program *program, const struct tensor *tensor,
                                     const struct json *strides)
{
    double span = 1;
    for (int axis = MIN(tensor->shape.rank, (int)json_length(strides)) - 1; axis >= 0; axis--) {
        if (tensor->shape.dims[axis] == 1)
            continue;
        if (pt2_evaluate(program, json_item(strides, axis)).value != span)
            return span == 1 ? STRIDES_SCATTERED : STRIDES_IN_RUNS;
        span *= tensor->shape.dims[axis];
    }
    return STRIDES_CONTIGUOUS;
}

int pt2_rank(struct pt2_program *program, const struct json *meta)
{
    const size_t rank = json_length(pt2_get(meta, "sizes"));
    if (rank > MAX_RANK)
        reading_fail_limit(program->reading, "axes in a tensor", MAX_RANK);
    return (int)rank;
}

struct tensor *pt2_read_tensor(struct pt2_program *program, const struct json *meta,
                               const struct tensor *source)
{
    struct reading *reading = program->reading;
    struct tensor *tensor = reading_alloc(reading, 1, sizeof *tensor);
    tensor->type = pt2_dtype(meta);
    tensor->pt2.last_write = reading_alloc(reading, 1, sizeof(int));
    tensor->layer = *tensor->pt2.last_write = UNKNOWN;
    tensor->shape.rank = pt2_rank(program, meta);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        tensor->shape.dims[axis] =
            (double)read_size(program, json_item(pt2_get(meta, "sizes"), axis), tensor, source);
    if (tensor_elements(tensor) > 1e30)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_TOO_LARGE,
                     "more than the limit of 1e30 elements in a tensor");
    tensor->pt2.strides = read_strides(program, tensor, pt2_get(meta, "strides"));
    return tensor;
}

const struct json *pt2_meta(const struct pt2_frame *frame, const char *name)
{
    const struct json *meta = pt2_get(pt2_get(frame->graph, "tensor_values"), name);
    meta = pt2_get(meta, "meta") ? pt2_get(meta, "meta") : meta; /* torch 2.1 */
    if (!json_is(pt2_get(meta, "sizes"), JSON_TYPE_ARRAY))
        pt2_fail(frame->program, "the tensor '%.100s' has no shape", name);
    return meta;
}

struct tensor *pt2_define(struct pt2_frame *frame, const char *name, const struct tensor *source)
{
    if (names_get(&frame->tensors, name))
        pt2_fail(frame->program, "the tensor '%.100s' is produced twice", name);
    struct tensor *tensor = pt2_read_tensor(frame->program, pt2_meta(frame, name), source);
    names_put(frame->program->reading, &frame->tensors, name, tensor);
    return tensor;
}

struct tensor *pt2_find(struct pt2_frame *frame, const char *name)
{
    struct tensor *tensor = names_get(&frame->tensors, name);
    if (!tensor)
        pt2_fail(frame->program, "the graph uses '%.100s' before anything produces it", name);
    if (tensor->pt2.weight)
        tensor->pt2.weight->used = true;
    if (*tensor->pt2.last_write > tensor->layer) {
        tensor->layer = *tensor->pt2.last_write;
        tensor->constant = false;
    }
    return tensor;
}

void pt2_collect(struct pt2_frame *frame, const struct json *argument, struct tensors *tensors)
{
    const struct json *list = pt2_tensor_list(argument);
    for (size_t i = 0; i < (list ? json_length(list) : 1); i++) {
        const char *name = pt2_tensor_name(list ? json_item(list, i) : argument);
        if (name)
            *(struct tensor **)READING_APPEND(frame->program->reading, tensors->at,
                                              tensors->count) = pt2_find(frame, name);
    }
}

double pt2_dim(const struct tensor *tensor, int axis)
{
    return isnan(tensor_dim(tensor, axis)) ? 1 : tensor_dim(tensor, axis);
}

void pt2_pass_origin(struct tensor *to, const struct tensor *from)
{
    const enum pt2_strides strides = to->pt2.strides;
    to->layer = from->layer;
    to->constant = from->constant;
    to->quantized = from->quantized;
    to->pt2 = from->pt2;
    to->pt2.strides = strides;
}
