/* OpenCL 1.1 to 3.0 through the ICD loader or a vendor's library, which is opened at run time. */
#pragma once

#include "core/profile.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

/* All are in OpenCL 1.0. */
// clang-format off
#define OPENCL_FUNCTIONS(X)                                                                        \
    X(GetPlatformIDs) X(GetPlatformInfo) X(GetDeviceIDs) X(GetDeviceInfo) X(CreateContext)         \
    X(ReleaseContext) X(CreateCommandQueue) X(ReleaseCommandQueue) X(CreateBuffer)                 \
    X(ReleaseMemObject) X(CreateProgramWithSource) X(CreateProgramWithBinary) X(BuildProgram)      \
    X(GetProgramInfo) X(GetProgramBuildInfo) X(ReleaseProgram) X(CreateKernel) X(SetKernelArg)     \
    X(GetKernelWorkGroupInfo) X(ReleaseKernel) X(EnqueueWriteBuffer) X(EnqueueReadBuffer)          \
    X(EnqueueNDRangeKernel) X(Finish)
// clang-format on

struct opencl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared
#define X(name) __typeof__(cl##name) *name;
    OPENCL_FUNCTIONS(X)
#undef X
};

struct opencl_device {
    struct opencl cl;
    cl_platform_id platform;
    cl_device_id id;
};

bool opencl_load(struct opencl *cl, struct reason *reason);

/* Adds a device with one route for each that the loader has, and the API's status. */
int opencl_find(struct accel_profile *profile, struct accel_error *error);

/* The device behind a route that opencl_find gave, in this process or an earlier one. */
bool opencl_locate(const struct route *route, struct opencl_device *device, struct reason *reason);

bool opencl_has_extension(const struct opencl_device *device, const char *name);
