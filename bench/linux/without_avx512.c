/* Preloading this library hides AVX-512 and the dot-product extensions from a process, so that
 * every runtime takes its AVX2 kernels. ONNX Runtime and XNNPACK have no option for that. Linux
 * makes the CPUID instruction fault, on CPUs with the flag cpuid_fault, and the handler answers in
 * its place. */
#include <stdlib.h>

#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* GCC and clang have different names for these. */
#define AMX_BITS (1U << 22 | 1U << 24 | 1U << 25)

static void answer_cpuid(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const void *instruction;
    memcpy(&instruction, &registers[REG_RIP], sizeof instruction);
    if (info->si_code != SI_KERNEL || memcmp(instruction, "\x0f\xa2", 2) != 0) {
        signal(number, SIG_DFL);
        return;
    }
    const unsigned leaf = (unsigned)registers[REG_RAX], subleaf = (unsigned)registers[REG_RCX];
    unsigned a, b, c, d;
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 7 && subleaf == 0) {
        b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW |
               bit_AVX512VL);
        c &= ~(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG |
               bit_AVX512VPOPCNTDQ | bit_GFNI);
        d &= ~(bit_AVX512FP16 | AMX_BITS);
    } else if (leaf == 7 && subleaf == 1) {
        a = d = 0;
    }
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void hide_features(void)
{
    const struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
    /* Child processes have handlers of their own, and our worker has an option for this. */
    if (sigaction(SIGSEGV, &action, NULL) || syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0) ||
        unsetenv("LD_PRELOAD") || setenv("ACCEL_PROBE_MAX_ISA", "avx2", 1))
        abort();
}
#endif
