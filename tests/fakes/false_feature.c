/* Linked into a real worker: its CPU announces AVX-VNNI, and then traps on it. With
 * FAKE_TRAP_DEPTH, every int8 product of that depth traps too, whatever the instruction set. */
#include "kernels/cpu/gemm.h"
#include "probe/cpu/features.h"

#include <signal.h>
#include <stdlib.h>

unsigned real_features(void) __asm__("__real_cpu_features_here");
unsigned false_features(void) __asm__("__wrap_cpu_features_here");
typedef bool prepare_fn(struct gemm *gemm, const struct microkernel *microkernel,
                        const struct operands *operands, double l2_bytes);
prepare_fn real_prepare __asm__("__real_gemm_prepare");
prepare_fn trapping_prepare __asm__("__wrap_gemm_prepare");

unsigned false_features(void)
{
    return (real_features() & ISA_AVX2) | BIT(CPU_AVX_VNNI);
}

bool trapping_prepare(struct gemm *gemm, const struct microkernel *microkernel,
                      const struct operands *operands, double l2_bytes)
{
    const char *depth = getenv("FAKE_TRAP_DEPTH");
    const struct test *test = &operands->test;
    if (test->precision == INT8 && (microkernel == &isa_avx_vnni.microkernels[INT8] ||
                                    (depth && test_depth(test) == strtod(depth, NULL)))) {
        signal(SIGILL, SIG_DFL);
        raise(SIGILL);
    }
    return real_prepare(gemm, microkernel, operands, l2_bytes);
}
