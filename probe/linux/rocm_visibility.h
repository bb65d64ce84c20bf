/* Which of the kernel's GPUs HIP will list, and in what order, after the visibility variables. */
#ifndef PROBE_LINUX_ROCM_VISIBILITY_H
#define PROBE_LINUX_ROCM_VISIBILITY_H

#include "probe/linux/kfd.h"

struct rocm_visibility {
    size_t count;
    const struct kfd_gpu *gpus[MAX_KFD_GPUS];
    const char *hidden_by[MAX_KFD_GPUS]; /* a variable's name, for each of the kernel's GPUs */
};

void rocm_visibility_read(struct rocm_visibility *visible, const char *root, const struct kfd *kfd);

#endif
