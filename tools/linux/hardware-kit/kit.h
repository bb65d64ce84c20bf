/* The hardware kit's conductor. It loads no driver: every step runs programs under a deadline. It
 * lives for minutes and keeps all that it reads, so its strings and JSON are never freed. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "os/os.h"

#include <signal.h>
#include <sys/types.h>

/* The device under test, and the route to it. Without a GPU it is the CPU. */
struct kit_target {
    const char *id, *api, *index;
    bool is_gpu, is_discrete;
    bool has_library;          /* The API has one, cuBLAS or rocBLAS, which may not be installed. */
    const struct json *device; /* As it was listed. */
};

struct kit {
    const char *programs; /* The folder of the kit's programs. */
    const char *work;     /* A temporary folder, which holds every cache. */
    const char *output;
    bool is_short;
    struct kit_target target;
    const char *step;
    double deadline;     /* Of the current step. */
    const char *profile; /* The file of bench's profile, once there is one. */
    struct arena arena;  /* It holds all JSON. */
    struct json *recordings, *verdicts, *profiles,
        *runs; /* The last three are parts of the first. */
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_GPU "no GPU is ready"
/* The ending of a program that never started. A check that fails for that reason is a skip. */
#define NO_TIME "was not run, for lack of time"

/* The steps, each in a file of its name. */
void step_cold(struct kit *kit);
void step_bench(struct kit *kit);
void step_kernels(struct kit *kit);
void step_neighbour(struct kit *kit);
void step_pytorch(struct kit *kit);
void step_race(struct kit *kit);

/* In pytorch.c. The first names the Python that will run the models, and the second makes later
 * programs use its libraries. */
const char *python(void);
void activate_python(struct kit *kit);

/* In bench.c. The file of a profile that bench measured, now if need be; or NULL. */
const char *measured_profile(struct kit *kit, double seconds);

/* In target.c. Lists the devices. `id` and `api` may be NULL; false if they name nothing ready. */
bool choose_target(struct kit *kit, const char *id, const char *api);
/* The target's route in a profile, or NULL. */
const struct json *target_route(const struct kit *kit, const struct json *profile);
bool is_on_target(const struct kit *kit, const struct json *candidate);
/* Waits until the card's load shows, or no longer shows, in what its driver reports. */
void let_card_settle(const struct kit *kit);
/* How many scores of the route have this flag set, such as "library". */
size_t count_scores(const struct json *route, const char *flag);

/* In process.c: */

extern volatile sig_atomic_t interrupted;

struct process {
    pid_t pid; /* It is 0 once the process has ended or was given up. */
    const char *name, *out, *err;
    double started, seconds;
    int status;         /* The exit status, or UNKNOWN. */
    const char *ending; /* In words, such as "was stopped at its deadline". */
};

enum { NOT_INSTALLED = 127 };

double seconds_left(const struct kit *kit);
/* Makes later programs keep what they measure, or the code that drivers compile, under this name.
 */
void use_cache(const struct kit *kit, const char *name);
void use_driver_cache(const struct kit *kit, const char *name);

struct process process_start(struct kit *kit, const char *name, const char *const *words);
/* False if the process still runs after so many seconds, or at the step's deadline. */
bool process_wait(const struct kit *kit, struct process *process, double seconds);
/* Stops the process if it still runs, and records how it ended. */
struct json *process_finish(struct kit *kit, struct process *process);
/* The objects that it has printed so far, one a line. */
const struct json *process_lines(struct kit *kit, const struct process *process);
/* Runs a program to its end, and records and returns its lines. */
const struct json *run_for_lines(struct kit *kit, const char *name, const char *const *words,
                                 double seconds, struct process *process);

struct probe_call {
    struct json *json; /* NULL if nothing was printed. */
    double seconds;
    const char *failure; /* NULL if it answered. */
};

/* Runs accel-probe with --json, and records the call. */
struct probe_call call_probe(struct kit *kit, const char *name, const char *const *words);
/* Select's choice, or why there is none, for a verdict. */
const char *show_choice(struct probe_call call);

/* In recordings.c: */

enum check_result { PASS, FAIL, SKIP };

PRINTF(4)
void verdict(struct kit *kit, const char *check, enum check_result outcome, const char *format,
             ...);
/* A line of the table that judges nothing. */
void print_note(const char *check, const char *text);
/* Prints the totals, and returns the number of failures. */
size_t summarize(const struct kit *kit);

void recordings_begin(struct kit *kit);
/* Keeps a profile under a name, and returns the path of a file that holds it, or NULL. */
const char *record_profile(struct kit *kit, const char *name, const struct json *profile);
bool recordings_save(const struct kit *kit);

static inline enum check_result pass_if(bool condition)
{
    return condition ? PASS : FAIL;
}

/* In anonymize.c: */

/* Learns the names of this host and user. */
void anonymize_begin(const struct kit *kit);
const char *anonymize_text(const char *text);
/* Fills the empty object `copy` with `json`, less those names, their folders and any UUID. */
void anonymize(struct json *copy, const struct json *json);

/* In values.c: */

PRINTF(1) char *formatted(const char *format, ...);
/* These follow a path such as "choice.device". What is missing is NULL, empty or NAN. */
const struct json *at(const struct json *json, const char *path);
const char *text_at(const struct json *json, const char *path);
double number_at(const struct json *json, const char *path);
bool has_text(const struct json *json, const char *path, const char *text);
/* Returns whether the object or array was written to the file. */
bool save_json(const struct json *json, const char *path);
