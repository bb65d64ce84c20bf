/* Every constant that the scheduling depends on. A share is a fraction of the call's budget. */
#pragma once

#include "base/base.h"

enum { VENDOR_APIS = BIT(ACCEL_API_CUDA) | BIT(ACCEL_API_ROCM) };

/* The budget, where the caller gives none. */
#define DEFAULT_BUDGET_SECONDS 3.0
#define REFRESH_BUDGET_SECONDS 30.0
/* So much of a CUDA or ROCm driver's start-up and compilation is not charged to such a budget. */
#define GRACE_SECONDS 20.0
/* This is kept back for ending the workers, storing and ranking. */
#define CLOSING_SHARE 0.03

/* How long a driver may take to list its devices, if the CPU has yet to be benchmarked and if not.
 * A CUDA or ROCm driver has no culprit to isolate and probably has the winner, so it gets more. */
#define SHORT_ENUMERATION_SHARE 0.4
#define LONG_ENUMERATION_SHARE 0.8
#define VENDOR_ENUMERATION_SHARE 0.95
/* A list that took longer is stored, so that the next one is quick. */
#define SLOW_ENUMERATION_SECONDS 0.5
/* After this share of its time, and no later than this, an API's drivers are tried one by one. */
#define ISOLATION_SHARE 0.25
#define LATEST_ISOLATION_SECONDS 1.0
/* While a Vulkan or OpenCL route is benchmarked, time is kept back to find its driver's file should
 * it fail: its start-up and this much more, up to a share. */
#define EXCLUSION_SECONDS 0.2
#define EXCLUSION_SHARE 0.15
#define LONGEST_EXCLUSION_SECONDS 1.0

/* While the likeliest winner goes first, the smaller of these is kept back for the CPU. */
#define CPU_RESERVE_SECONDS 2.0
#define CPU_RESERVE_SHARE (1.0 / 3)
/* Its last test may take this part of that, since stopping it would mean a second driver start. */
#define OVERRUN_OF_CPU_RESERVE 0.5
/* A worker aims to end this early, to leave time for its last test and its answer. */
#define LONGEST_MARGIN_SECONDS 0.5
#define MARGIN_OF_TIME_LEFT 0.1
/* A job is not worth starting with less time than this beyond its driver's start-up. */
#define SHORTEST_JOB_SECONDS 0.02
/* A driver that is known to need more than this share to start is not started. */
#define SLOWEST_START_SHARE 0.7
/* A silent driver gives way to other routes after this share. */
#define SILENT_SHARE (1.0 / 3)
/* One that gives no score for this share would cost every later call as much. */
#define STALLED_SHARE 0.55

/* With this share of the default budget, a route has had its whole turn. */
#define FULL_BUDGET_SHARE 0.8

/* A shorter silence, in time that a CPU quota leaves, is a lack of time and not a hang. */
#define HANG_SECONDS 1.0
/* A CPU test that alone outlasts a tiny budget is blamed after this long. */
#define SLOW_TEST_SECONDS 0.1
enum { MAX_CRASHES = 8, ATTEMPTS_AT_NEEDED_PARTS = 2 };

/* Reading the cards' free memory may take the smaller of these. NVML is slow only when it must
 * initialize a card, and then nothing is using that card. */
#define STATUS_SECONDS 5.0
#define STATUS_SHARE (1.0 / 6)
/* A context takes up to half a gigabyte. None is opened with less than the smaller of these free.
 */
#define CONTEXT_BYTES GIB
#define CONTEXT_PART_OF_MEMORY (1.0 / 3)
/* Above this utilization another program is computing on a card. A desktop stays below it. */
#define BUSY_UTILIZATION 0.3

/* No driver is loaded with less host memory to spare than the first. With less than the second,
 * memory is watched while drivers run, and they are killed when it falls below the third. */
#define DRIVER_BYTES (96 * MIB)
#define MONITORED_BYTES (2 * GIB)
#define CALLERS_BYTES (32 * MIB)

/* The wait grows with each retry that did not help: 10 minutes, 80, and at last four weeks. */
#define FIRST_RETRY_SECONDS 600.0
#define RETRY_GROWTH 8.0
enum { MOST_RETRY_GROWTHS = 4 };
/* A call retries at once with this many times the time that ended in a hang, the time that was
 * merely too short, or the memory that was too little. */
#define MORE_TIME_AFTER_HANG 1.5
#define MORE_TIME_AFTER_SHORTAGE 1.1
#define MORE_MEMORY 1.5
/* So many calls in a row look again for a card that the kernel shows and its driver does not. */
enum { MOST_RECHECKS = 8 };
