/* kit-device: the part of the hardware kit that drives a GPU through the worker's backends. It
 * prints one JSON object a line. */
#pragma once

#include "base/json.h"
#include "kernels/gpu/gpu.h"
#include "os/os.h"

#include <stdnoreturn.h>

struct gpu_under_test {
    const struct backend *backend;
    struct gpu *gpu;
    struct workspace workspace;
    double deadline;
};

/* Prints a document from json_new_document, and frees it. */
void print_line(struct json *line);
/* These print an object of one member. */
void print_text(const char *key, const char *text);
void print_count(const char *key, double count);
noreturn void give_up(const char *why);
/* False after the deadline, and once SIGTERM has come. */
bool may_go_on(const struct gpu_under_test *card);

/* In matmul.c. */
void compare_variants(struct gpu_under_test *card, enum precision precision, int largest_side);
struct test matmul_test(enum precision precision, int m, int n, int k);
/* These are false where the test or the variant is beyond the device, or with a fault. */
bool prepare_test(struct gpu_under_test *card, const struct test *test, struct operands *operands);
bool use_variant(struct gpu_under_test *card, const char *variant);
double time_runs(struct gpu_under_test *card, int repeats);

/* In neighbour.c. Each prints a line once it is at work, and stays so while it may go on. */
void fill_card(struct gpu_under_test *card);
void load_card(struct gpu_under_test *card);
