/* Under OMP_PROC_BIND and its like, an OpenMP runtime pins the application's main thread to one
 * place, and every thread or process that it starts inherits that. */
#pragma once

#include "base/base.h"

#include <sched.h>

/* If `affinity` is one place of a runtime that is running in this process, this widens it to all of
 * that runtime's places and returns true. It loads nothing and changes no thread's affinity. */
bool openmp_widen_affinity(cpu_set_t *affinity, size_t bytes);
