#include "probe/cpu/features.h"

#include "base/text.h"
#include "core/words.h"
#include "os/host.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* The words in which the CPU or the kernel announces features. */
enum feature_word {
    LEAF1_ECX,
    LEAF1_EDX,
    LEAF7_EBX,
    LEAF7_ECX,
    LEAF7_EDX,
    LEAF7_1_EAX,
    HWCAP,
    HWCAP2
};

/* Register state that the OS must have agreed to save, as bits of XCR0. */
enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xE6, SAVES_TILES = 0x60000 };

static const struct feature {
    const char *name, *cpuinfo_name;
    enum feature_word source;
    int bit;
    unsigned os_state;
} features_known[CPU_FEATURE_COUNT] = {
    [CPU_SSE2] = {"sse2", "sse2", LEAF1_EDX, 26, 0},
    [CPU_AVX] = {"avx", "avx", LEAF1_ECX, 28, SAVES_YMM},
    [CPU_AVX2] = {"avx2", "avx2", LEAF7_EBX, 5, SAVES_YMM},
    [CPU_FMA] = {"fma", "fma", LEAF1_ECX, 12, SAVES_YMM},
    [CPU_F16C] = {"f16c", "f16c", LEAF1_ECX, 29, SAVES_YMM},
    [CPU_AVX_VNNI] = {"avx_vnni", "avx_vnni", LEAF7_1_EAX, 4, SAVES_YMM},
    [CPU_AVX512F] = {"avx512f", "avx512f", LEAF7_EBX, 16, SAVES_ZMM},
    [CPU_AVX512BW] = {"avx512bw", "avx512bw", LEAF7_EBX, 30, SAVES_ZMM},
    [CPU_AVX512DQ] = {"avx512dq", "avx512dq", LEAF7_EBX, 17, SAVES_ZMM},
    [CPU_AVX512VL] = {"avx512vl", "avx512vl", LEAF7_EBX, 31, SAVES_ZMM},
    [CPU_AVX512_VNNI] = {"avx512_vnni", "avx512_vnni", LEAF7_ECX, 11, SAVES_ZMM},
    [CPU_AVX512_BF16] = {"avx512_bf16", "avx512_bf16", LEAF7_1_EAX, 5, SAVES_ZMM},
    [CPU_AVX512_FP16] = {"avx512_fp16", "avx512_fp16", LEAF7_EDX, 23, SAVES_ZMM},
    [CPU_AMX_INT8] = {"amx_int8", "amx_int8", LEAF7_EDX, 25, SAVES_TILES},
    [CPU_AMX_BF16] = {"amx_bf16", "amx_bf16", LEAF7_EDX, 22, SAVES_TILES},
    [CPU_NEON] = {"neon", "asimd", HWCAP, 1, 0},
    [CPU_FP16] = {"fp16", "asimdhp", HWCAP, 10, 0},
    [CPU_DOTPROD] = {"dotprod", "asimddp", HWCAP, 20, 0},
    [CPU_I8MM] = {"i8mm", "i8mm", HWCAP2, 13, 0},
    [CPU_BF16] = {"bf16", "bf16", HWCAP2, 14, 0},
    [CPU_SVE] = {"sve", "sve", HWCAP, 22, 0},
    [CPU_SVE2] = {"sve2", "sve2", HWCAP2, 1, 0},
};

static const char *const level_words[] = {
    "portable", "avx2", "avx_vnni",  "avx512",   "avx512_vnni", "avx512_bf16", "avx512_fp16",
    "amx",      "neon", "neon_fp16", "neon_dot", "neon_i8mm",   "neon_bf16",   NULL};
static const unsigned level_features[] = {0,
                                          ISA_AVX2,
                                          ISA_AVX_VNNI,
                                          ISA_AVX512,
                                          ISA_AVX512_VNNI,
                                          ISA_AVX512_BF16,
                                          ISA_AVX512_FP16,
                                          ISA_AMX,
                                          ISA_NEON,
                                          ISA_NEON_FP16,
                                          ISA_NEON_DOT,
                                          ISA_NEON_I8MM,
                                          ISA_NEON_BF16};

/* The Exynos 9810 announces what only its little cores have. Its others are Samsung's M3. */
static unsigned features_of_some_cores_only(const char *cpuinfo)
{
    for (const char *at = cpuinfo; (at = strstr(at, "CPU implementer\t: 0x53")); at++) {
        const char *part = strstr(at, "CPU part");
        if (part && starts_with(part, "CPU part\t: 0x002"))
            return BIT(CPU_FP16) | BIT(CPU_DOTPROD);
    }
    return 0;
}

unsigned cpu_features_permitted(unsigned features)
{
    return features & FEATURES_AMX && !os_cpu_permit_tiles() ? features & ~FEATURES_AMX : features;
}

unsigned cpu_features_here(void)
{
    unsigned words[HWCAP2 + 1] = {0}, os_state = 0, features = 0;
#if defined(__x86_64__)
    unsigned subleaves = 0, unused;
    __get_cpuid(1, &unused, &unused, &words[LEAF1_ECX], &words[LEAF1_EDX]);
    __get_cpuid_count(7, 0, &subleaves, &words[LEAF7_EBX], &words[LEAF7_ECX], &words[LEAF7_EDX]);
    if (subleaves >= 1)
        __get_cpuid_count(7, 1, &words[LEAF7_1_EAX], &unused, &unused, &unused);
    if (words[LEAF1_ECX] & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(os_state), "=d"(unused) : "c"(0));
#elif defined(__aarch64__)
    words[HWCAP] = (unsigned)os_cpu_capabilities(1);
    words[HWCAP2] = (unsigned)os_cpu_capabilities(2);
#endif
    for (int i = 0; i < CPU_FEATURE_COUNT; i++) {
        const struct feature *feature = &features_known[i];
        if (words[feature->source] & BIT(feature->bit) && !(feature->os_state & ~os_state))
            features |= BIT(i);
    }
    char *cpuinfo = features & BIT(CPU_FP16) ? os_read_cpuinfo("") : NULL;
    if (cpuinfo)
        features &= ~features_of_some_cores_only(cpuinfo);
    free(cpuinfo);
    return cpu_features_permitted(features);
}

static bool line_has_word(const char *line, const char *word)
{
    for (size_t length; *line && *line != '\n'; line += length + strspn(line + length, " \t")) {
        length = strcspn(line, " \t\n");
        if (length == strlen(word) && starts_with(line, word))
            return true;
    }
    return false;
}

unsigned cpu_features_in(const char *cpuinfo)
{
    const char *line = strstr(cpuinfo, "\nflags");
    if (!line)
        line = strstr(cpuinfo, "\nFeatures");
    unsigned features = 0;
    for (int i = 0; line && i < CPU_FEATURE_COUNT; i++)
        if (line_has_word(line + 1, features_known[i].cpuinfo_name))
            features |= BIT(i);
    if (line && line_has_word(line + 1, "neon")) /* as a 32-bit process sees it */
        features |= BIT(CPU_NEON);
    return features & ~features_of_some_cores_only(cpuinfo);
}

unsigned cpu_features_masked(unsigned features, struct notes *warnings)
{
    const char *value = os_variable("ACCEL_PROBE_MAX_ISA");
    if (!value)
        return features;
    char word[64];
    text_trim(SET_TEXT(word, "%s", value));
    for (char *dash; (dash = strchr(word, '-'));)
        *dash = '_';
    int level = word_find(level_words, word);
    if (level != UNKNOWN)
        return features & level_features[level];
    if (warnings) {
        struct accel_error error;
        fail_word(&error, ACCEL_ERROR_USAGE, "instruction set", word, level_words);
        notes_add(warnings, REASON_IGNORED_VARIABLE, "ACCEL_PROBE_MAX_ISA is ignored: %s",
                  error.message);
    }
    return features;
}

void cpu_features_list(unsigned features, char *list, size_t size)
{
    list[0] = '\0';
    for (int i = 0; i < CPU_FEATURE_COUNT; i++)
        if (features & BIT(i))
            text_add(list, size, "%s%s", list[0] ? "," : "", features_known[i].name);
}
