/* Gives the symbols in the inputs' shapes their sizes: from the options, or from the example. */
#include "model/inputs.h"
#include "model/pt2/program.h"

#include <inttypes.h>

static const struct json *size_of_axis(const struct pt2_frame *frame, const char *input, int axis)
{
    return json_item(pt2_get(pt2_meta(frame, input), "sizes"), axis);
}

static void declare(struct pt2_frame *frame, const char *name, struct declared_shape *shape)
{
    const struct json *meta = pt2_meta(frame, name);
    shape->name = name;
    shape->rank = pt2_rank(frame->program, meta);
    shape->holds_integers = dtype_precision(pt2_dtype(meta)) == UNKNOWN;
    for (int axis = 0; axis < shape->rank; axis++) {
        const struct json *size = size_of_axis(frame, name, axis);
        const struct evaluation found = pt2_evaluate(frame->program, size);
        const int64_t example = pt2_example_size(pt2_get(size, "as_expr"));
        if (!found.unbound[0] && !(found.value >= 0 && found.value <= (double)MAX_DIM))
            pt2_fail(frame->program, "axis %d of '%.100s' has no size", axis, name);
        shape->dims[axis] = found.unbound[0] ? UNKNOWN : llround(found.value);
        shape->examples[axis] = example > 0 && example <= MAX_DIM ? example : 0;
        if (found.bare)
            shape->symbols[axis] = reading_keep(frame->program->reading, found.unbound);
    }
}

/* PyTorch lets 0 and 1 through where the least size is 2. */
static void check_range(struct pt2_program *program, const char *symbol, double size)
{
    const struct json *range = pt2_get(program->ranges, symbol), *most = pt2_get(range, "max_val");
    const double least = json_number_or(pt2_get(range, "min_val"), 0);
    const bool over = most && size > json_number_or(most, 0);
    if (over || (least > 2 && size < least))
        notes_add(&program->reading->workload->warnings, REASON_OUTSIDE_EXPORTED_RANGE,
                  "the file takes %s %s %.0f, so export it again to run %.0f", symbol,
                  over ? "up to" : "from", over ? json_number_or(most, 0) : least, size);
}

static void bind(struct pt2_program *program, const char *symbol, double size)
{
    check_range(program, symbol, size);
    pt2_bind_symbol(program, symbol, (struct symbol){.size = size});
}

static double size_with(struct pt2_program *program, const struct json *size, const char *symbol,
                        double value)
{
    pt2_bind_symbol(program, symbol, (struct symbol){.size = value});
    return pt2_evaluate(program, size).value;
}

/* An axis such as 32*s0 or s0 + 1 is linear in its symbol, which may occur nowhere else. */
static void solve_derived(struct pt2_frame *frame, const struct declared_shape *shape, int axis)
{
    struct pt2_program *program = frame->program;
    const struct json *size = size_of_axis(frame, shape->name, axis);
    const struct evaluation found = pt2_evaluate(program, size);
    const double wanted = (double)shape->dims[axis];
    const bool chosen = shape->examples[axis] && shape->dims[axis] != shape->examples[axis];
    if (found.unbound[0]) {
        const double start = size_with(program, size, found.unbound, 0);
        const double step = size_with(program, size, found.unbound, 1) - start;
        bind(program, found.unbound, fmax(round((wanted - start) / step), 1));
        if (!chosen)
            notes_add(&program->reading->workload->assumptions, REASON_DEFAULT_AXIS,
                      "axis %d of %.80s is %.0f, as in the example (%s)", axis, shape->name, wanted,
                      OPTION(program->reading->options, shapes));
    }
    const double reached = pt2_evaluate(program, size).value;
    if (chosen && reached != wanted)
        reading_fail(program->reading, ACCEL_ERROR_USAGE, REASON_USAGE,
                     "axis %d of %.80s follows a rule that %.0f does not fit; %.0f does", axis,
                     shape->name, wanted, reached);
}

/* An integer input has no axis that an option could set. */
static void bind_integers(struct pt2_frame *frame)
{
    JSON_FOR_MEMBERS(value, pt2_get(frame->graph, "sym_int_values")) {
        const int64_t example = pt2_example_size(pt2_get(value, "as_expr"));
        const struct evaluation found = pt2_evaluate(frame->program, value);
        if (!found.bare || !found.unbound[0] || !example)
            continue;
        bind(frame->program, found.unbound, (double)example);
        notes_add(&frame->program->reading->workload->assumptions, REASON_DEFAULT_AXIS,
                  "%.80s is %" PRId64 ", as in the example", value->key, example);
    }
}

void pt2_resolve_axes(struct pt2_frame *frame, const char *const *inputs, size_t count)
{
    struct pt2_program *program = frame->program;
    struct declared_shape **shapes = reading_alloc(program->reading, count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        shapes[i] = reading_alloc(program->reading, 1, sizeof *shapes[i]);
        declare(frame, inputs[i], shapes[i]);
    }
    inputs_resolve(program->reading, shapes, count);
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < shapes[i]->rank; axis++)
            if (shapes[i]->symbols[axis])
                bind(program, shapes[i]->symbols[axis], (double)shapes[i]->dims[axis]);
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < shapes[i]->rank; axis++)
            if (!shapes[i]->symbols[axis])
                solve_derived(frame, shapes[i], axis);
    bind_integers(frame);
}
