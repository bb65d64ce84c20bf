/* OpenCL as a backend. */
#pragma once

#include "kernels/gpu/gpu.h"
#include "probe/opencl/opencl.h"

extern const struct backend opencl_backend;

struct opencl_session {
    struct gpu gpu;
    struct opencl_device device;
    cl_context context;
    cl_command_queue queue;
    cl_mem buffers[SLOT_COUNT];
    cl_program programs[ARITHMETIC_COUNT][VARIANT_COUNT];
    cl_kernel kernel;
    size_t global_size[2], local_size[2];
};

/* Turns an error into the session's fault. */
bool opencl_check(struct opencl_session *session, const char *action, cl_int error);

/* In programs.c: the program that holds the launch's kernel, or NULL with a fault. */
cl_program opencl_program_for(struct opencl_session *session, const struct gpu_launch *launch);
struct label opencl_kernel_name(const struct kernel_variant *variant, enum arithmetic arithmetic);
