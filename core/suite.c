#include "core/suite.h"

#include <string.h>

const char *const kernel_words[] = {
    "matmul", "conv3x3",    "depthwise3x3", "elementwise", "softmax",        "convert", "bandwidth",
    "launch", "round_trip", "upload",       "download",    "thread_scaling", "scalar",  NULL,
};

const int kernel_rank[] = {
    [KERNEL_MATMUL] = 3,         [KERNEL_CONV3X3] = 2, [KERNEL_DEPTHWISE3X3] = 2,
    [KERNEL_ELEMENTWISE] = 1,    [KERNEL_SOFTMAX] = 2, [KERNEL_CONVERT] = 1,
    [KERNEL_BANDWIDTH] = 1,      [KERNEL_UPLOAD] = 1,  [KERNEL_DOWNLOAD] = 1,
    [KERNEL_THREAD_SCALING] = 3, [KERNEL_SCALAR] = 1,
};

bool test_equal(const struct test *a, const struct test *b)
{
    return a->kernel == b->kernel && a->precision == b->precision && a->threads == b->threads &&
           a->library == b->library && a->tf32 == b->tf32 &&
           memcmp(a->shape, b->shape, sizeof a->shape) == 0;
}

unsigned test_part(const struct test *test)
{
    const bool convolves = test->kernel == KERNEL_CONV3X3 || test->kernel == KERNEL_DEPTHWISE3X3;
    const enum test_group group = test->library ? GROUP_LIBRARY
                                  : convolves   ? GROUP_CONVOLUTION
                                                : GROUP_BASIC;
    const bool is_large =
        test->kernel != KERNEL_BANDWIDTH && test_width(test) > MAX_ORDINARY_OUTPUTS;
    return suite_parts(group, BIT(test->precision)) & (is_large ? ~ORDINARY_PARTS : ORDINARY_PARTS);
}

const char *test_precision_word(const struct test *test)
{
    return test->tf32 ? "tf32" : precision_words[test->precision];
}

bool test_is_gemm(const struct test *test)
{
    return test->kernel == KERNEL_MATMUL || test->kernel == KERNEL_CONV3X3 ||
           test->kernel == KERNEL_THREAD_SCALING;
}

bool test_has_own_threads(const struct test *test)
{
    return test->kernel == KERNEL_THREAD_SCALING || test->kernel == KERNEL_SCALAR;
}

bool test_is_on_device(const struct test *test)
{
    return test->threads == UNKNOWN;
}

bool test_crosses_bus(const struct test *test)
{
    return test->kernel == KERNEL_ROUND_TRIP || test->kernel == KERNEL_UPLOAD ||
           test->kernel == KERNEL_DOWNLOAD;
}

bool test_is_in_bytes(const struct test *test)
{
    return test->kernel == KERNEL_BANDWIDTH || test->kernel == KERNEL_UPLOAD ||
           test->kernel == KERNEL_DOWNLOAD;
}

struct label test_show_shape(const struct test *test)
{
    if (test_is_in_bytes(test))
        return show_bytes(test_width(test));
    return kernel_rank[test->kernel] ? show_dims(test->shape, kernel_rank[test->kernel])
                                     : (struct label){""};
}

double test_width(const struct test *test)
{
    double width = 1;
    for (int i = 0; i < MIN(kernel_rank[test->kernel], 2); i++)
        width *= (double)test->shape[i];
    bool image = test->kernel == KERNEL_CONV3X3 || test->kernel == KERNEL_DEPTHWISE3X3;
    return image ? width * (double)test->shape[0] : width;
}

double test_depth(const struct test *test)
{
    switch (test->kernel) {
    case KERNEL_MATMUL:
    case KERNEL_THREAD_SCALING:
        return (double)test->shape[2];
    case KERNEL_CONV3X3:
        return 9 * (double)test->shape[1];
    case KERNEL_DEPTHWISE3X3:
        return 9;
    default:
        return 1;
    }
}
