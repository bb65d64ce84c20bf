/* Which instructions each of AMD's gfx targets has. */
#ifndef PROBE_ROCM_TARGETS_H
#define PROBE_ROCM_TARGETS_H

struct amd_family {
    const char *prefixes;
    const char *generation; /* code for one generation does not run on another */
    const char *features;   /* as a route's */
    const char *option;     /* that picks the instructions in kernels/vendor */
};

/* Never NULL: an unknown target is taken to be a newer one. */
const struct amd_family *amd_family_of(const char *target);

#endif
