/* Child processes, and the channels to them. A function that returns an int gives 0 or an errno. */
#pragma once

#include "base/text.h"

#include <stdio.h>
#include <stdnoreturn.h>

struct os_process {
    int id;
    double killed_at; /* 0 until os_kill */
};

struct os_exit {
    enum os_exit_kind {
        EXIT_UNKNOWN, /* The application may ignore SIGCHLD, or reap the child first. */
        EXIT_NORMAL,
        EXIT_SIGNAL,
        EXIT_TIMED_OUT, /* This and the rest come only from os_run_command. */
        EXIT_INTERRUPTED,
        EXIT_NOT_STARTED,
    } kind;
    int number; /* the exit status, the signal that it or we got, or an errno */
};

/* A process that os_kill has ended reports this signal. */
enum { OS_KILL_SIGNAL = 9 };
/* The descriptor on which a worker finds its channel. */
enum { OS_WORKER_CHANNEL = 3 };

struct os_command {
    char *const *arguments, *const *environment;
    /* These become its standard streams and its channel. For a stream, 0 is the null device. */
    int descriptors[OS_WORKER_CHANNEL + 1];
    enum os_role {
        ROLE_WORKER,  /* It has a process group of its own. */
        ROLE_COMMAND, /* It is looked for on PATH, and runs in a session without a terminal. */
        ROLE_HELPER,  /* It stays in its worker's group, and so is killed with the worker. */
    } role;
};

/* Starts the program with all signals at their defaults. */
int os_spawn(const struct os_command *command, struct os_process *process);
/* Returns whether it has ended, and leaves it to be reaped. */
bool os_has_exited(const struct os_process *process);
/* Kills it and whatever it has started, without waiting. */
void os_kill(struct os_process *process);
/* Kills it, and waits up to `seconds` from the kill, since a process that is stuck in a driver may
 * not die. */
struct os_exit os_reap(struct os_process *process, double seconds);
/* Returns whether a user or the kernel ended it, as opposed to a crash. */
bool os_was_killed(struct os_exit exit);

/* Starts a worker with a two-way channel to it, and with the CPUs that the application may use. */
int os_spawn_worker(const char *path, struct os_process *process, int *channel);
/* Finds the folder of the program or library that holds this code. */
bool os_own_folder(char folder[PATH_BYTES]);
/* Finds the folder of the application's own program. */
bool os_program_folder(char folder[PATH_BYTES]);

enum { CHANNEL_CLOSED = -1, CHANNEL_IDLE = -2 };

/* These return how many bytes went or came, or one of the two values above. */
ptrdiff_t os_channel_send(int channel, const char *text, bool waits);
ptrdiff_t os_channel_receive(int channel, char *buffer, size_t size);
/* Tells the other end that nothing more will be sent, and with `both_ways` or read. */
void os_channel_shut(int channel, bool both_ways);

enum { MAX_CHANNELS = 128 };

struct channel_wait {
    int channel;
    bool sends; /* The caller has something to send. Afterwards, whether it can. */
};

/* Waits until one of the channels is ready, or for `seconds`. */
void os_channels_wait(struct channel_wait *channels, size_t count, double seconds);

/* For the worker. It drops what it has inherited, and makes sure that a lack of memory kills it and
 * not the application. Returns its requests, or NULL if os_spawn_worker did not start it. */
FILE *os_worker_begin(void);
/* Returns when the caller has closed the channel or has died. */
void os_worker_await_hangup(void);
/* Ends the worker at once, with whatever a driver has started. */
noreturn void os_worker_abort(void);

enum { LINE_BYTES = 1024 };

/* This gets each line that is not blank. A long one comes in pieces. */
typedef void os_line_fn(void *context, bool is_stderr, const char *line);

/* Runs a user's command to its end, and leaves no process behind. It handles the signals that would
 * end us meanwhile, so it is only for a program with one thread. */
struct os_exit os_run_command(char *const *arguments, char *const *environment, double seconds,
                              os_line_fn *on_line, void *context);
/* For the worker. Runs a helper to its end, with the worker's environment and channel. */
struct os_exit os_run_helper(char *const *arguments, os_line_fn *on_line, void *context);

/* For the worker. These cover all of its threads, and the second covers its helpers instead if they
 * took more. */
double os_busy_seconds(void);
double os_peak_bytes(void);

/* Lets a worker open the bytes as a file, under `path`, until *file is closed. */
int os_share_bytes(const void *data, size_t bytes, int *file, char path[PATH_BYTES]);
