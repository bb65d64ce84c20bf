/* A GPU's speed model, for simulations. It knows tiles, waves, occupancy, caches and latencies, and
 * nothing of the suite's sizes or of the cost model's curves. */
#pragma once

#include "core/words.h"

/* TF32 follows the precisions. */
enum { TF32 = PRECISION_COUNT };

struct card {
    const char *name;
    double units;
    double fp32_tflops;
    double matrix_tflops; /* in fp16 on matrix units, with twice that in int8; or 0 without any */
    double cache_mib, cache_gbytes_per_s, memory_gbytes_per_s, memory_gib, bus_gbytes_per_s;
    double launch_us;  /* of the host's and of the GPU's time, side by side */
    double latency_us; /* from a kernel's first read to its last write, if it had nothing to do */
    double wait_us;
    double own_share;          /* of the matrix units' peak that our kernels can reach */
    double library_fp16_share; /* of the usual speed; 0 means 1 */
    bool evicts_oldest;        /* so that a set which is too large never hits; or else at random */
};

/* Who wrote a matmul's kernel. */
enum author { BY_US, BY_US_WITHOUT_MATRICES, BY_LIBRARY };

struct gemm_job {
    double groups, m, n, k;
    int arithmetic; /* a precision, or TF32 */
    bool gathers;   /* a convolution, which computes an address for each tap */
    double data_bytes, weight_bytes;
    double weight_set_bytes; /* all weights that are read before these are read again */
};

struct tile {
    double m, n;
    enum author author;
};

/* These give the GPU's time for one kernel, without its launch. */
double card_gemm_on_tile(const struct card *card, const struct gemm_job *job, struct tile tile);
double card_gemv(const struct card *card, const struct gemm_job *job);
/* With the best tile that the author has. */
double card_gemm(const struct card *card, const struct gemm_job *job, enum author author);
/* A kernel that moves `bytes`, of which `written_bytes` are stores, and does scalar operations. */
double card_stream(const struct card *card, double bytes, double written_bytes, double operations);
