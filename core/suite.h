/* The suite is the set of micro-benchmarks. This header describes its tests in the terms that the
 * harness and the cost model share. */
#pragma once

#include "base/text.h"
#include "core/words.h"

/* Raise this when a kernel's meaning or speed changes, so that older scores are discarded. */
enum { SUITE_REVISION = 1 };

/* The comments give each kernel's shape. */
enum kernel {
    KERNEL_MATMUL,         /* m, n, k */
    KERNEL_CONV3X3,        /* side of the output, channels in and out */
    KERNEL_DEPTHWISE3X3,   /* side, channels */
    KERNEL_ELEMENTWISE,    /* elements: the sum of two tensors, clamped */
    KERNEL_SOFTMAX,        /* rows, columns */
    KERNEL_CONVERT,        /* elements: from fp32 to the precision */
    KERNEL_BANDWIDTH,      /* bytes read */
    KERNEL_LAUNCH,         /* none: one of many queued launches */
    KERNEL_ROUND_TRIP,     /* none: a launch and the wait for it */
    KERNEL_UPLOAD,         /* bytes */
    KERNEL_DOWNLOAD,       /* bytes */
    KERNEL_THREAD_SCALING, /* m, n, k: one matmul at several thread counts */
    KERNEL_SCALAR,         /* table lookups on one thread, like an interpreter's work */
    KERNEL_COUNT,
};

enum { TEST_RANK = 3 };

struct test {
    enum kernel kernel;
    enum precision precision;
    int64_t shape[TEST_RANK]; /* unused places are 0 */
    int threads;              /* UNKNOWN off the CPU */
    bool library;             /* run by cuBLAS or rocBLAS, and not by a kernel of ours */
    bool tf32;                /* by cuBLAS, which may round the fp32 operands to ten bits */
};

/* A read of this size is past the caches of all but the largest devices. */
enum { LARGE_READ_BYTES = 128 << 20 };

/* A matmul with fewer outputs than this does not fill a GPU, so it does not show its throughput. */
#define REPRESENTATIVE_WIDTH (128.0 * 3072)

/* A test or a layer with more outputs than this is large. Only models that have such layers need
 * such tests, which take longest to set up. */
enum { MAX_ORDINARY_OUTPUTS = 1 << 22 };

/* The suite is divided into parts, so that a call can measure only what its model needs. A part is
 * the ordinary or the large tests of one group in one precision, and a set of parts is a bit mask.
 * Launches, small transfers and bandwidth are ordinary tests of the basic group. */
enum test_group { GROUP_BASIC, GROUP_CONVOLUTION, GROUP_LIBRARY, GROUP_COUNT };

enum {
    PARTS_OF_ONE_SIZE = GROUP_COUNT * PRECISION_COUNT,
    ORDINARY_PARTS = BIT(PARTS_OF_ONE_SIZE) - 1,
    ALL_PARTS = BIT(2 * PARTS_OF_ONE_SIZE) - 1,
};

/* Returns the parts of one group in a set of precisions, both ordinary and large. */
static inline unsigned suite_parts(enum test_group group, unsigned precisions)
{
    const unsigned ordinary = precisions << group * PRECISION_COUNT;
    return ordinary | ordinary << PARTS_OF_ONE_SIZE;
}

/* Returns the set that holds only this test's part. */
unsigned test_part(const struct test *test);

extern const char *const kernel_words[];
extern const int kernel_rank[KERNEL_COUNT];

bool test_equal(const struct test *a, const struct test *b);
/* Returns "tf32", or the name of its precision. */
const char *test_precision_word(const struct test *test);
bool test_is_gemm(const struct test *test);
/* Whether its thread count is independent of the route's best. */
bool test_has_own_threads(const struct test *test);
/* Whether it runs through a driver, and not on the CPU's own threads. */
bool test_is_on_device(const struct test *test);
/* Whether the host waits for the device each time: a transfer or a round trip. */
bool test_crosses_bus(const struct test *test);
bool test_is_in_bytes(const struct test *test);
/* Returns a text such as "128x3072x768" or "16.0 MiB". It is empty for a launch. */
struct label test_show_shape(const struct test *test);

/* A test's width is the number of outputs that can be computed in parallel, and its depth is the
 * number of steps for each. Width times depth counts its multiply-adds, elements or bytes. */
double test_width(const struct test *test);
double test_depth(const struct test *test);
