/* Where the vendors' libraries lie. The worker loads them, and the cache watches them. */
#ifndef OS_LIBRARY_H
#define OS_LIBRARY_H

#include "os/linux/application_files.h"

#define OPENCL_LOADER "libOpenCL.so.1"
#ifdef __ANDROID__
#define VULKAN_LOADER "libvulkan.so"
#else
#define VULKAN_LOADER "libvulkan.so.1"
#endif
#define NNAPI_LIBRARY "libneuralnetworks.so"

/* Lists of names, the newest first. */
#define HIP_RUNTIMES "libamdhip64.so.7,libamdhip64.so.6,libamdhip64.so.5,libamdhip64.so"
#define HIP_COMPILERS "libhiprtc.so.7,libhiprtc.so"
#define CUDA_DRIVERS "libcuda.so.1"
/* Each rocBLAS belongs to one HIP, and a cuBLAS needs a driver of its own age. */
#define ROCBLAS_FOR_HIP_7 "librocblas.so.5"
#define ROCBLAS_FOR_HIP_6 "librocblas.so.4"
#define ROCBLAS_FOR_HIP_5 "librocblas.so.3,librocblas.so.0"
#define CUBLAS_FOR_CUDA_11 "libcublas.so.11"
#define CUBLAS_FOR_CUDA_12 "libcublas.so.12," CUBLAS_FOR_CUDA_11
#define CUBLAS_FOR_CUDA_13 "libcublas.so.13," CUBLAS_FOR_CUDA_12

struct vendor_search {
    int api;
    const struct application_files *application; /* may be NULL */
    const char *runtime; /* the path of the API's runtime, once it has been found */
    bool (*take)(void *context, const char *path);
    void *context;
};

/* Calls `take` with each path that one of `names` may have, until it returns true. A bare name
 * stands for the dynamic linker's search. The order is: beside HIP's runtime; the folders in
 * ACCEL_PROBE_LIBRARY_PATH; the application's files; and the system's, newest version first. */
bool vendor_search_run(const struct vendor_search *search, const char *names);
/* The same for an API that applications bring no files for. */
bool vendor_files_search(int api, const char *names, bool (*take)(void *context, const char *path),
                         void *context);
/* False if ACCEL_PROBE_LIBRARY_PATH confines the search to its own folders. */
bool vendor_files_use_usual_places(void);

/* The names of the libraries that can stand in for OpenCL's loader. */
const char *opencl_libraries(void);

/* Android's system folder, or NULL on another system. */
const char *android_root(void);
/* By files alone. Off Android it reads none, unless ACCEL_PROBE_LIBRARY_PATH names folders. */
bool nnapi_is_installed(void);

#endif
