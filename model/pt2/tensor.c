/* Tensors from the file's descriptions of them. */
#include "model/pt2/program.h"

#include <string.h>

void symbol_bind(struct program *program, const char *name, struct symbol symbol)
{
    struct symbol *kept = reading_alloc(program->reading, 1, sizeof *kept);
    *kept = symbol;
    names_put(program->reading, &program->symbols, reading_keep(program->reading, name), kept);
}

struct evaluation program_evaluate(struct program *program, const struct json *value)
{
    const struct json *number = member(value, "as_int"), *truth = member(value, "as_bool");
    if (json_is(number, JSON_TYPE_INTEGER) || json_is_bool(truth))
        return (struct evaluation){.value = truth ? json_is(truth, JSON_TYPE_TRUE)
                                                  : json_number_or(number, 0)};
    const char *text = member_text(member(value, "as_expr"), "expr_str");
    if ((program->evaluated_bytes += strlen(text)) > MAX_JSON_BYTES)
        reading_fail_limit(program->reading, "MiB of expressions to work out",
                           MAX_JSON_BYTES >> 20);
    struct evaluation result = expression_evaluate(text, &program->symbols);
    if (result.malformed)
        program_fail(program, "a size is neither a number nor an expression: '%.100s'", text);
    return result;
}

/* The bound that the file states, or else the longest axis of what the size is worked out from. */
static double guess_symbol(const struct program *program, const char *name,
                           const struct tensor *source)
{
    const struct json *range = member(program->ranges, name);
    double most = json_number_or(member(range, "max_val"), 0), size = 1;
    if (most >= 1 && most < INT32_MAX)
        return most;
    for (int axis = 0; source && axis < source->rank; axis++)
        size = fmax(size, tensor_dim(source, axis));
    return fmax(size, json_number_or(member(range, "min_val"), 0));
}

static int64_t read_size(struct program *program, const struct json *size, struct tensor *tensor,
                         const struct tensor *source)
{
    enum { MAX_GUESSES = 16 };
    struct evaluation result = program_evaluate(program, size);
    for (int i = 0; i < MAX_GUESSES && result.unbound[0]; i++) {
        symbol_bind(program, result.unbound,
                    (struct symbol){guess_symbol(program, result.unbound, source), true});
        program_guess(program, REASON_DATA_DEPENDENT_SHAPE,
                      "its result's size depends on the data, so sizes from there on are guessed");
        result = program_evaluate(program, size);
    }
    tensor->guessed |= result.guessed;
    if (result.value >= 0 && result.value <= (double)MAX_DIM)
        return llround(result.value);
    if (!member(size, "as_expr"))
        program_fail(program, "a tensor has an axis of size %.0f", result.value);
    const struct accel_options *options = program->reading->options;
    char problem[200];
    if (!result.guessed)
        program_guess(program, REASON_SHAPE_MISMATCH,
                      SET_TEXT(problem,
                               "its result's size cannot be worked out for these inputs, so the "
                               "example's is taken; try another %s or %s",
                               OPTION(options, shapes), OPTION(options, dims)));
    tensor->guessed = true;
    const int64_t example = example_size(member(size, "as_expr"));
    return MIN(MAX(example, 1), MAX_DIM);
}

static enum packing read_packing(struct program *program, const struct tensor *tensor,
                                 const struct json *strides)
{
    double span = 1;
    for (int axis = MIN(tensor->rank, (int)json_length(strides)) - 1; axis >= 0; axis--) {
        if (tensor->dims[axis] == 1)
            continue;
        if (program_evaluate(program, json_item(strides, axis)).value != span)
            return span == 1 ? SCATTERED : IN_RUNS;
        span *= (double)tensor->dims[axis];
    }
    return PACKED;
}

int tensor_rank(struct program *program, const struct json *meta)
{
    const size_t rank = json_length(member(meta, "sizes"));
    if (rank > MAX_RANK)
        reading_fail_limit(program->reading, "axes in a tensor", MAX_RANK);
    return (int)rank;
}

struct tensor *tensor_read(struct program *program, const struct json *meta,
                           const struct tensor *source)
{
    struct reading *reading = program->reading;
    struct tensor *tensor = reading_alloc(reading, 1, sizeof *tensor);
    tensor->type = scalar_type_of(meta);
    tensor->origin.last_write = reading_alloc(reading, 1, sizeof(int));
    tensor->origin.layer = *tensor->origin.last_write = UNKNOWN;
    tensor->rank = tensor_rank(program, meta);
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->dims[axis] =
            read_size(program, json_item(member(meta, "sizes"), axis), tensor, source);
    if (tensor_size(tensor) > 1e30)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_TOO_LARGE,
                     "more than the limit of 1e30 elements in a tensor");
    tensor->packing = read_packing(program, tensor, member(meta, "strides"));
    return tensor;
}

const struct json *frame_meta(const struct frame *frame, const char *name)
{
    const struct json *meta = member(member(frame->graph, "tensor_values"), name);
    meta = member(meta, "meta") ? member(meta, "meta") : meta; /* torch 2.1 */
    if (!json_is(member(meta, "sizes"), JSON_TYPE_ARRAY))
        program_fail(frame->program, "the tensor '%.100s' has no shape", name);
    return meta;
}

struct tensor *frame_define(struct frame *frame, const char *name, const struct tensor *source)
{
    if (names_get(&frame->tensors, name))
        program_fail(frame->program, "the tensor '%.100s' is produced twice", name);
    struct tensor *tensor = tensor_read(frame->program, frame_meta(frame, name), source);
    names_put(frame->program->reading, &frame->tensors, name, tensor);
    return tensor;
}

struct tensor *frame_find(struct frame *frame, const char *name)
{
    struct tensor *tensor = names_get(&frame->tensors, name);
    if (!tensor)
        program_fail(frame->program, "the graph uses '%.100s' before anything produces it", name);
    struct origin *origin = &tensor->origin;
    if (origin->stored)
        origin->stored->used = true;
    if (*origin->last_write > origin->layer) {
        origin->layer = *origin->last_write;
        origin->constant = false;
    }
    return tensor;
}

void frame_collect(struct frame *frame, const struct json *argument, struct tensors *tensors)
{
    const struct json *list = tensor_list(argument);
    for (size_t i = 0; i < (list ? json_length(list) : 1); i++) {
        const char *name = tensor_name(list ? json_item(list, i) : argument);
        if (name)
            *(struct tensor **)READING_APPEND(frame->program->reading, tensors->at,
                                              tensors->count) = frame_find(frame, name);
    }
}

double tensor_dim(const struct tensor *tensor, int axis)
{
    axis += axis < 0 ? tensor->rank : 0;
    return axis >= 0 && axis < tensor->rank ? (double)tensor->dims[axis] : 1;
}

double tensor_size(const struct tensor *tensor)
{
    double product = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        product *= (double)tensor->dims[axis];
    return product;
}

double tensor_size_bytes(const struct tensor *tensor)
{
    return tensor_size(tensor) * scalar_types[tensor->type].bytes;
}
