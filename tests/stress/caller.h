/* Applications in processes of their own, which a test can confine or kill. */
#pragma once

#include "tests/stress/samples.h"

#include <sys/types.h>

enum { NOBODY = 65534 };

/* An empty cache, and the fake worker in `mode` before one that replays a real measurement. Any
 * user may run them. */
struct accel_options cold_start(const char *mode);
/* Those of the fake worker, since the last call. */
int workers_started(void);

struct caller {
    pid_t pid;
    struct accel_choice *choice; /* shared with the process */
};

/* Forks. The child calls `prepare`, which may be NULL, and then accel_choose. */
struct caller caller_start(struct accel_options options, bool (*prepare)(void));
/* It must end well. Skips the test if `prepare` returned false, for want of a privilege. */
struct accel_choice caller_finish(struct caller caller);
void caller_kill(struct caller caller);
struct accel_choice call_after(bool (*prepare)(void), struct accel_options options);

/* What this process gets. It must succeed. */
struct accel_choice choose_now(struct accel_options options);
/* It must be the answer that an undisturbed cold_start leads to. */
void assert_usual(struct accel_choice choice);
/* Reaps the orphans of callers too, and gives them a moment. */
void assert_no_process_left(void);
int open_descriptors(void);
