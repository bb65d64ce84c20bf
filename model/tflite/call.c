/* Runs one operator: the shapes of its results, their values, and the layers that it amounts to. */
#include "model/tflite/rules.h"

/* What holds of all the inputs for `constant`, and of any for the others. */
struct input_summary {
    bool constant, resized, guessed;
};

static struct input_summary origin_of(const struct tflite_call *call)
{
    struct input_summary origin = {.constant = true};
    for (size_t i = 0; i < call->op.in.count; i++) {
        origin.constant &= call->op.in.at[i]->constant;
        origin.resized |= call->op.in.at[i]->tflite.resized;
        origin.guessed |= call->op.in.at[i]->guessed;
    }
    return origin;
}

static bool is_size(double size)
{
    return size >= 0 && size <= (double)MAX_DIM && size == floor(size);
}

/* Takes what it can from `inferred`; a dynamic dimension that is left follows the first input.
 * Returns whether none was left. */
static bool merge_shape(struct tensor *y, struct shape inferred, const struct tensor *first)
{
    bool whole = true;
    if (!y->tflite.ranked) {
        y->shape = (struct shape){0};
        y->tflite.dynamic_axes = ~0U;
        while (y->shape.rank < (inferred.rank == UNKNOWN ? first->shape.rank : inferred.rank))
            shape_push(&y->shape, 1);
    }
    for (int axis = 0; axis < y->shape.rank; axis++) {
        if (inferred.rank == y->shape.rank && is_size(inferred.dims[axis])) {
            y->shape.dims[axis] = inferred.dims[axis];
        } else if (y->tflite.dynamic_axes & BIT(axis)) {
            whole = false;
            if (axis == 0 ? first->shape.rank > 0 : first->shape.rank == y->shape.rank)
                y->shape.dims[axis] = first->shape.dims[axis];
        }
    }
    return whole;
}

enum inference { EXACT, BY_DATA, MISMATCH, NO_RULE };

static enum inference shape_result(const struct tflite_call *call, bool resized)
{
    const struct tflite_operator *row = call->row;
    struct tensor *y = call->op.out.at[call->result];
    /* Without a rule, believe a scalar, and the placeholder of a batch that is still 1. */
    if (!row->shape && row->kind != LAYER_UNKNOWN &&
        (!y->tflite.ranked || (!resized && y->tflite.dynamic_axes <= 1)))
        return EXACT;
    if (y->tflite.ranked && !y->tflite.dynamic_axes && !resized)
        return EXACT;

    struct shape declared = y->shape, inferred = row->shape ? row->shape(call) : NO_SHAPE;
    bool whole = merge_shape(y, inferred, input(call, 0));
    y->tflite.resized = !shape_equal(&declared, &y->shape);
    if (inferred.rank == y->shape.rank)
        return whole ? EXACT : BY_DATA;
    return !row->shape ? NO_RULE : resized && row->shape != tflite_by_data ? MISMATCH : BY_DATA;
}

static void shape_results(struct tflite_call *call, bool resized)
{
    static const struct {
        enum reason_code code;
        const char *problem;
    } guesses[] = {
        [BY_DATA] = {REASON_DATA_DEPENDENT_SHAPE,
                     "its result's size depends on the data, so sizes from there on are guessed"},
        [MISMATCH] = {REASON_SHAPE_MISMATCH,
                      "its inputs do not fit, so sizes from there on are guessed"},
        [NO_RULE] = {REASON_UNKNOWN_SHAPE,
                     "the file gives no size for its result with these inputs, "
                     "so sizes from there on are guessed"},
    };
    enum inference worst = EXACT;
    for (call->result = 0; call->result < call->op.out.count; call->result++) {
        enum inference outcome = shape_result(call, resized);
        worst = MAX(worst, outcome);
    }
    if (worst == EXACT)
        return;
    char problem[200];
    SET_TEXT(problem, "%s", guesses[worst].problem);
    if (worst == MISMATCH)
        ADD_TEXT(problem, "; try another %s or %s", OPTION(call->op.reading->options, shapes),
                 OPTION(call->op.reading->options, batch));
    op_guess(&call->op, guesses[worst].code, problem);
}

static void warn_if_unknown(const struct tflite_call *call)
{
    if (call->row->kind != LAYER_UNKNOWN)
        return;
    call->op.reading->workload->guessed = true;
    notes_add(
        &call->op.reading->workload->warnings, REASON_UNKNOWN_OPERATOR,
        "unknown operator %.60s: guessed to be one pass over its data, with a result shaped as "
        "the file says, or else like its first input",
        call->row->name);
}

void tflite_call(struct tflite_call *call)
{
    const struct tflite_operator *row = call->row;
    struct input_summary origin = origin_of(call);
    const bool constant =
        (origin.constant && !row->varies) || row->fold == FOLD_SHAPE || row->fold == FOLD_RANK;
    for (size_t i = 0; i < call->op.out.count; i++)
        call->op.out.at[i]->values = NULL;
    warn_if_unknown(call);
    shape_results(call, origin.resized);
    tflite_fold(call);
    tflite_count_stored(call);

    /* Runtimes work constants out once, at start-up. Matmuls count all the same, as they do in
     * other tools' totals. */
    if (row->layers && !call->op.out.count)
        reading_fail_damaged(call->op.reading, call->table.at, "%s has no result", row->name);
    tflite_set_precision(call, NULL);
    if (row->layers && (!constant || row->kind <= LAYER_MATMUL))
        row->layers(call);
    else if (!constant)
        op_add_whole(&call->op, layer_elementwise(row->kind, 0));

    const bool keeps_weights = constant && origin.constant && call->op.in.count &&
                               row->kind >= LAYER_COPY &&
                               dtype_info(input(call, 0)->type)->use != DTYPE_INDEX;
    for (size_t i = 0; i < call->op.out.count; i++) {
        struct tensor *y = call->op.out.at[i];
        y->tflite.ready = true;
        y->constant = constant;
        y->tflite.resized |= origin.resized && y->values;
        y->guessed |= origin.guessed;
        y->layer = constant ? UNKNOWN : call->op.last_layer;
        y->stored_type = keeps_weights ? input(call, 0)->stored_type : y->type;
    }
}
