/* Each variant of our matrix multiplication beside the vendor's library. */
#include "tools/linux/hardware-kit/kit.h"

#include <math.h>

#define WANTED_SHARE_OF_LIBRARY 0.8

/* The timings of one shape. */
struct shape_timings {
    const char *shape, *best;
    double ours, library; /* In billions of operations a second. */
    char text[256];
};

static struct shape_timings row_from(const struct json *lines, size_t *index)
{
    struct shape_timings row = {.shape = text_at(json_item(lines, *index), "shape")};
    for (const struct json *line;
         (line = json_item(lines, *index)) && has_text(line, "shape", row.shape); ++*index) {
        const double rate = number_at(line, "giga_ops");
        if (isnan(rate))
            continue;
        const bool is_tf32 = has_text(line, "precision", "tf32");
        ADD_TEXT(row.text, "%s%s %.0f", row.text[0] ? ", " : "",
                 is_tf32 ? "in tf32" : text_at(line, "variant"), rate);
        if (is_tf32)
            continue;
        if (json_is(at(line, "library"), JSON_TYPE_TRUE)) {
            row.library = rate;
        } else if (rate > row.ours) {
            row.ours = rate;
            row.best = text_at(line, "variant");
        }
    }
    return row;
}

static void judge_results(struct kit *kit, const char *precision, const struct json *lines,
                          const struct process *process)
{
    const char *check = formatted("kernels %s: results", precision);
    const struct json *last = json_item(lines, json_length(lines) - 1), *failed = NULL;
    size_t timed = 0;
    JSON_FOR_ITEMS(line, lines) {
        timed += at(line, "giga_ops") != NULL;
        failed = !failed && at(line, "failure") ? line : failed;
    }
    if (failed)
        verdict(kit, check, FAIL, "%s %s: %s", text_at(failed, "variant"), text_at(failed, "shape"),
                text_at(failed, "failure"));
    else if (process->status != 0)
        verdict(kit, check, FAIL, "the program %s %s %s", process->ending,
                at(last, "variant") ? "after starting" : "", text_at(last, "variant"));
    else if (!timed)
        verdict(kit, check, SKIP, "nothing was timed in this precision");
    else
        verdict(kit, check, PASS, "%zu runs agree with the reference", timed);
}

static void compare(struct kit *kit, const char *precision, double seconds)
{
    struct process process;
    struct shape_timings large = {0};
    const struct json *lines =
        run_for_lines(kit, formatted("kernels %s", precision),
                      WORDS(formatted("%s/kit-device", kit->programs), "matmul", kit->target.api,
                            kit->target.index, formatted("%f", seconds * 0.7), precision,
                            kit->is_short ? "512" : "4096"),
                      seconds, &process);
    for (size_t index = 0; index < json_length(lines);) {
        const bool is_cube = json_is(at(json_item(lines, index), "cube"), JSON_TYPE_TRUE);
        const struct shape_timings row = row_from(lines, &index);
        if (is_cube && row.ours && (row.library || !large.library))
            large = row;
        if (!is_cube && row.text[0])
            print_note(formatted("kernels %s %s", precision, row.shape), row.text);
    }
    if (large.shape)
        print_note(formatted("kernels %s %s", precision, large.shape), large.text);
    judge_results(kit, precision, lines, &process);
    const char *check = formatted("kernels %s: speed", precision);
    if (large.library)
        verdict(kit, check, pass_if(large.ours >= large.library * WANTED_SHARE_OF_LIBRARY),
                "%s reaches %.2f of the library at %s; the aim is %.1f", large.best,
                large.ours / large.library, large.shape, WANTED_SHARE_OF_LIBRARY);
    else
        verdict(kit, check, SKIP, "no cuBLAS or rocBLAS ran beside our kernels");
}

/* Each precision has a process of its own, so that a crash or a hang costs only that one. */
void step_kernels(struct kit *kit)
{
    static const char *const precisions[] = {"fp16", "fp32", "bf16", "int8"};
    if (!kit->target.is_gpu) {
        verdict(kit, "kernels", SKIP, NO_GPU);
        return;
    }
    print_note("kernels", "billions of operations a second, by variant, at m x n x k");
    /* Each may take more than an even share, since the first also waits for cold libraries. */
    size_t left = LENGTH(precisions);
    FOR_EACH(precision, precisions, LENGTH(precisions))
        compare(kit, *precision, seconds_left(kit) / fmax((double)left-- * 0.7, 1));
}
