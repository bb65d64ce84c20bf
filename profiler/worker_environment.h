/* The environment that a worker starts with. */
#ifndef PROFILER_WORKER_ENVIRONMENT_H
#define PROFILER_WORKER_ENVIRONMENT_H

/* One block for free(), or NULL when memory is short. */
char **worker_environment(void);

#endif
