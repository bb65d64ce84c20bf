/* Which instructions each of AMD's gfx targets has. */
#include "probe/rocm/rocm.h"

#include "base/text.h"

#define PLAIN "fp16,int8"
#define DOT PLAIN ",int8_dot"
#define MATRIX "fp16,bf16,int8,int8_dot,matrix"

/* From LLVM's AMDGPU documentation, December 2026. The first match counts. */
static const struct amd_family families[] = {
    {"gfx7,gfx8", "gcn3", "int8", "-DCDNA=0"},     {"gfx906", "gcn5", DOT, "-DCDNA=0"},
    {"gfx908", "cdna1", MATRIX, "-DCDNA=1"},       {"gfx90a", "cdna2", MATRIX, "-DCDNA=2"},
    {"gfx90", "gcn5", PLAIN, "-DCDNA=0"},          {"gfx9", "cdna3", MATRIX, "-DCDNA=3"},
    {"gfx1011,gfx1012", "rdna1", DOT, "-DRDNA=1"}, {"gfx101", "rdna1", PLAIN, "-DRDNA=1"},
    {"gfx103", "rdna2", DOT, "-DRDNA=2"},          {"gfx110,gfx115", "rdna3", MATRIX, "-DRDNA=3"},
    {"gfx120", "rdna4", MATRIX, "-DRDNA=4"},
};

/* Each generation's matrix unit has had a layout of its own, so that is left to rocBLAS. */
static const struct amd_family newer = {
    .prefixes = "", .generation = "", .features = DOT, .option = "-DRDNA=4"};

const struct amd_family *amd_family_of(const char *target)
{
    char prefix[16];
    FOR_EACH(family, families, LENGTH(families))
        for (const char *list = family->prefixes; list_next(&list, prefix, sizeof prefix);)
            if (starts_with(target, prefix))
                return family;
    return &newer;
}
