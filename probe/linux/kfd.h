/* AMD's GPUs as the kernel's compute driver shows them in sysfs, with or without ROCm. */
#pragma once

#include "core/profile.h"

enum { MAX_KFD_GPUS = 128 };

struct kfd_gpu {
    char pci[32];    /* the card's */
    int partition;   /* or UNKNOWN */
    char target[32]; /* empty on old kernels */
    unsigned device_id, render_minor;
    uint64_t unique_id;
    int compute_units, max_mhz;
    double memory_bytes;
};

struct kfd {
    bool present;
    bool withholds; /* a node cannot be read: that is how a container is kept from a GPU */
    size_t count;
    struct kfd_gpu gpus[MAX_KFD_GPUS]; /* in the order of the nodes */
};

void kfd_read(const char *root, struct kfd *kfd);

/* Completes the cards that the bus gave, and adds their partitions. False when memory is short. */
bool kfd_add_devices(const struct kfd *kfd, struct accel_profile *profile);

/* NULL if the device has no node. */
const struct kfd_gpu *kfd_gpu_of(const struct kfd *kfd, const struct device *device);

/* In rocm_visibility.c. */
struct rocm_visibility {
    size_t count;
    const struct kfd_gpu *gpus[MAX_KFD_GPUS];
    const char *hidden_by[MAX_KFD_GPUS]; /* a variable's name, for each of the kernel's GPUs */
};

void rocm_visibility_read(struct rocm_visibility *visible, const char *root, const struct kfd *kfd);
