/* Operators that run subgraphs. */
#include "model/tflite/rules.h"

/* A limit above this stands for "until the condition fails". */
#define MAX_TRIPS 1e6

static struct tensors run(const struct tflite_call *call, int field, struct tensors arguments,
                          double repeats)
{
    return tflite_run_subgraph(call, flat_number(&call->options, field, 4, 0), arguments, repeats);
}

static struct tensors require_count(const struct tflite_call *call, struct tensors results,
                                    size_t count)
{
    if (results.count != count)
        reading_fail_damaged(call->op.reading, call->table.at,
                             "%s needs %zu results of a subgraph that has %zu", call->row->name,
                             count, results.count);
    return results;
}

/* The outputs keep only their names. */
static void take_results(struct tflite_call *call, struct tensors results)
{
    require_count(call, results, call->op.out.count);
    for (size_t i = 0; i < results.count; i++) {
        struct tensor result = *results.at[i];
        result.tflite.record = call->op.out.at[i]->tflite.record;
        *call->op.out.at[i] = result;
    }
}

void tflite_inline(struct tflite_call *call)
{
    take_results(call, run(call, 0, call->op.in, 1));
}

/* Its work is that of its decomposition. */
void tflite_composite(struct tflite_call *call)
{
    take_results(call, run(call, 1, call->op.in, 1));
}

/* Start-up work costs nothing, but the variables and tables that it fills are weights. */
void tflite_call_once(struct tflite_call *call)
{
    take_results(call, run(call, 0, call->op.in, 0));
}

struct case_branch {
    struct tensors results;
    struct branch_layers layers;
};

static struct case_branch run_branch(const struct tflite_call *call, int64_t subgraph)
{
    const struct accel_workload *workload = call->op.reading->workload;
    const struct tensors arguments = {.at = call->op.in.at + 1, .count = call->op.in.count - 1};
    struct case_branch branch = {.layers.first = workload->layer_count};
    branch.results =
        require_count(call, tflite_run_subgraph(call, subgraph, arguments, 1), call->op.out.count);
    branch.layers.end = workload->layer_count;
    return branch;
}

/* Runs the branch that a constant picks, or else the costliest. One out of range means the last. */
static void choose(struct tflite_call *call, const int64_t *subgraphs, size_t count)
{
    const double chosen = input(call, 0)->constant ? tflite_value(input(call, 0), 0) : NAN;
    struct accel_workload *workload = call->op.reading->workload;
    if (!call->op.in.count || !count)
        reading_fail_damaged(call->op.reading, call->table.at, "%s has no condition or no branch",
                             call->row->name);
    if (!isnan(chosen)) {
        size_t index = chosen >= 0 && chosen < (double)count ? (size_t)chosen : count - 1;
        take_results(call, run_branch(call, subgraphs[index]).results);
        return;
    }

    struct case_branch taken = run_branch(call, subgraphs[0]);
    bool alike = true;
    for (size_t i = 1; i < count; i++) {
        struct case_branch other = run_branch(call, subgraphs[i]);
        for (size_t j = 0; j < call->op.out.count; j++)
            alike &= shape_equal(&other.results.at[j]->shape, &taken.results.at[j]->shape);
        if (builder_keep_costlier(call->op.reading, taken.layers, other.layers))
            taken = other;
    }
    take_results(call, taken.results);
    notes_add(&workload->assumptions, REASON_COSTLIER_BRANCH, "%s takes its costlier branch",
              call->row->name);
    for (size_t i = 0; i < call->op.out.count; i++) {
        tflite_make_varying(call->op.out.at[i]);
        call->op.out.at[i]->guessed |= !alike;
    }
}

void tflite_if(struct tflite_call *call)
{
    enum { THEN, ELSE };
    int64_t subgraphs[] = {(int64_t)option(call, ELSE, 0), (int64_t)option(call, THEN, 0)};
    choose(call, subgraphs, 2);
}

void tflite_case(struct tflite_call *call)
{
    struct flat_vector listed = flat_vector(&call->options, 0, 4);
    int64_t *subgraphs = reading_alloc(call->op.reading, listed.count, sizeof *subgraphs);
    for (size_t i = 0; i < listed.count; i++)
        subgraphs[i] = flat_number_at(listed, i);
    choose(call, subgraphs, listed.count);
}

enum { CONDITION, BODY };

/* A loop's state at the start and after one and two trips. */
struct tflite_loop {
    const struct tflite_call *call;
    struct tensors start, first, second;
};

static struct tensors run_body(const struct tflite_call *call, struct tensors state, double repeats)
{
    return require_count(call, run(call, BODY, state, repeats), state.count);
}

/* What the body passes through stays as it is. Of the rest, only a counter with a steady step is
 * known. */
static struct tensors state_after(const struct tflite_loop *loop, double trips)
{
    struct reading *reading = loop->call->op.reading;
    struct tensors state = {.at = reading_alloc(reading, loop->start.count, sizeof *state.at),
                            .count = loop->start.count};
    for (size_t i = 0; i < state.count; i++) {
        struct tensor *start = state.at[i] = loop->start.at[i];
        if (loop->first.at[i] == start)
            continue;
        struct tensor *now = state.at[i] = reading_alloc(reading, 1, sizeof *now);
        *now = *start;
        tflite_make_varying(now);
        double step = tflite_value(loop->first.at[i], 0) - tflite_value(start, 0);
        if (tensor_elements(start) == 1 &&
            tflite_value(loop->second.at[i], 0) == tflite_value(start, 0) + 2 * step) {
            now->values = reading_alloc(reading, 1, sizeof *now->values);
            now->values[0] = tflite_value(start, 0) + trips * step;
        }
    }
    return state;
}

/* 1 or 0, or NAN if the data decides. */
static double goes_on_after(const struct tflite_loop *loop, double trips)
{
    struct tensors results = run(loop->call, CONDITION, state_after(loop, trips), 0);
    return tflite_value(require_count(loop->call, results, 1).at[0], 0);
}

/* By bisection: the first trip count at which the condition surely fails. */
static double count_trips(const struct tflite_loop *loop)
{
    struct accel_workload *workload = loop->call->op.reading->workload;
    const bool bounded = goes_on_after(loop, MAX_TRIPS) == 0;
    double low = 0, high = MAX_TRIPS;
    while (bounded && low < high) {
        double middle = floor((low + high) / 2);
        if (goes_on_after(loop, middle) == 0)
            high = middle;
        else
            low = middle + 1;
    }
    if (!bounded || (low && isnan(goes_on_after(loop, low - 1)))) {
        workload->guessed = true;
        notes_add(&workload->assumptions, REASON_LOOP_TRIPS, "a WHILE that the data ends runs %s",
                  bounded ? "to its limit" : "once");
    }
    return bounded ? low : 1;
}

/* The middle trip stands for all. */
void tflite_while(struct tflite_call *call)
{
    struct tflite_loop loop = {
        .call = call, .start = call->op.in, .first = run_body(call, call->op.in, 0)};
    loop.second = run_body(call, loop.first, 0);
    double trips = count_trips(&loop);
    struct tensors state = state_after(&loop, floor(trips / 2));
    run(call, CONDITION, state, trips + 1);
    struct tensors results = run_body(call, state, trips);
    bool steady = true;
    for (size_t i = 0; i < state.count; i++)
        steady &= shape_equal(&results.at[i]->shape, &state.at[i]->shape);
    take_results(call, results);
    for (size_t i = 0; i < state.count; i++)
        if (results.at[i] != call->op.in.at[i])
            tflite_make_varying(call->op.out.at[i]);
    if (!steady)
        op_guess(&call->op, REASON_DATA_DEPENDENT_SHAPE,
                 "its state changes size, so sizes from there on are guessed");
}
