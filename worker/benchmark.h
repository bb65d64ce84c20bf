/* The job "measure": runs the suite on one route, and sends each result as it comes. */
#ifndef WORKER_BENCHMARK_H
#define WORKER_BENCHMARK_H

#include "base/json.h"
#include "kernels/backend.h"
#include "os/os.h"

/* `deadline` is by os_now. The device is read into `profile`. */
int benchmark_serve(const struct backend *backend, const struct json *request, double deadline,
                    struct accel_profile *profile, struct accel_error *error);

#endif
