#include "tests/fakes/card/card.h"

#include <math.h>

#define THREADS_TO_FILL_A_UNIT 256
/* Filling the pipeline and storing the results cost a tile as much as this many steps of depth. */
#define STEPS_AROUND_A_TILE 24
#define GATHERING_SLOWDOWN 1.1
/* Memory that turns between reading and writing loses this much on each store. */
#define STORE_SLOWDOWN 1.2

/* Of a set that is read over and over. With random eviction, a line survives the misses of one
 * round with a chance of exp(-misses / lines). */
static double hit_rate(const struct card *card, double set_bytes)
{
    const double times = set_bytes / (card->cache_mib * MIB);
    double hits = 0;
    for (int i = 0; i < 50 && !card->evicts_oldest; i++)
        hits = exp(-times * (1 - hits));
    return times <= 1 ? 1 : hits;
}

static double moving_seconds(const struct card *card, double bytes, double set_bytes, double stores)
{
    const double hits = hit_rate(card, set_bytes);
    return 1e-9 *
           (bytes * hits / card->cache_gbytes_per_s +
            (bytes + stores * (STORE_SLOWDOWN - 1)) * (1 - hits) / card->memory_gbytes_per_s);
}

static double operand_seconds(const struct card *card, const struct gemm_job *job)
{
    const double own_set = job->data_bytes + job->weight_bytes;
    const double results = job->groups * job->m * job->n, inputs = job->groups * job->m * job->k;
    return moving_seconds(card, job->data_bytes, own_set,
                          job->data_bytes * results / (results + inputs)) +
           moving_seconds(card, job->weight_bytes, fmax(own_set, job->weight_set_bytes), 0);
}

static double peak_of(const struct card *card, int arithmetic, enum author author)
{
    static const double scalar[] =
        {[FP32] = 1, [FP16] = 1.8, [INT8] = 3.5, [BF16] = 0.9, [TF32] = 1},
                        matrix[] = {[FP16] = 1, [INT8] = 2, [BF16] = 1, [TF32] = 0.5};
    const double on_matrices =
        author == BY_US_WITHOUT_MATRICES ? 0 : card->matrix_tflops * matrix[arithmetic];
    const double peak =
        on_matrices ? on_matrices * (author == BY_LIBRARY ? 0.85 : card->own_share)
                    : card->fp32_tflops * scalar[arithmetic] * (author == BY_LIBRARY ? 0.85 : 0.7);
    const bool is_odd = author == BY_LIBRARY && arithmetic == FP16 && card->library_fp16_share;
    return peak * 1e12 * (is_odd ? card->library_fp16_share : 1);
}

/* `splits` groups of threads share each tile's depth, and their sums are added afterwards. */
static double split_gemm(const struct card *card, const struct gemm_job *job, struct tile tile,
                         double splits)
{
    const double element_bytes = job->arithmetic == TF32 ? 4 : precision_bytes[job->arithmetic];
    const double blocks = job->groups * ceil(job->m / tile.m) * ceil(job->n / tile.n) * splits;
    const double waves = ceil(blocks / card->units), depth = ceil(job->k / splits / 8) * 8;
    const double threads = tile.m * tile.n >= 128 * 128 ? 256 : 128;
    const double occupancy = sqrt(fmin(waves * threads / THREADS_TO_FILL_A_UNIT, 1));
    /* A small tile loads more operands for each multiplication. */
    const double reuse = tile.m * tile.n / (tile.m + tile.n),
                 efficiency = 1.125 * reuse / (reuse + 8);
    const double unit_rate =
        peak_of(card, job->arithmetic, tile.author) / card->units * efficiency * occupancy;
    const double computing = waves * 2 * tile.m * tile.n * (depth + STEPS_AROUND_A_TILE) /
                             unit_rate * (job->gathers ? GATHERING_SLOWDOWN : 1);
    const double from_cache =
        blocks * (tile.m + tile.n) * depth * element_bytes / card->cache_gbytes_per_s / 1e9;
    const double adding = splits > 1
                              ? card->latency_us * 0.5e-6 +
                                    blocks * tile.m * tile.n * 8 / card->cache_gbytes_per_s / 1e9
                              : 0;
    return card->latency_us * 1e-6 + fmax(fmax(computing, from_cache), operand_seconds(card, job)) +
           adding;
}

double card_gemm_on_tile(const struct card *card, const struct gemm_job *job, struct tile tile)
{
    double best = INFINITY;
    for (int splits = 1; splits <= (tile.author == BY_LIBRARY ? 16 : 1); splits *= 2)
        best = fmin(best, split_gemm(card, job, tile, splits));
    return best;
}

double card_gemv(const struct card *card, const struct gemm_job *job)
{
    const double computing =
        2 * job->groups * job->m * job->n * job->k / (card->fp32_tflops * 0.5e12);
    return card->latency_us * 1e-6 + fmax(computing, operand_seconds(card, job));
}

double card_gemm(const struct card *card, const struct gemm_job *job, enum author author)
{
    static const double tiles[][2] = {{32, 64},  {64, 64}, {128, 128}, {128, 64},
                                      {128, 32}, {32, 32}, {256, 128}};
    const size_t ours = 3;
    double best = job->m == 1 ? card_gemv(card, job) : INFINITY;
    FOR_EACH(tile, tiles, author == BY_LIBRARY ? LENGTH(tiles) : ours) {
        const bool is_scalar = author == BY_US && (*tile)[0] < 64;
        best = fmin(best,
                    card_gemm_on_tile(card, job,
                                      (struct tile){(*tile)[0], (*tile)[1],
                                                    is_scalar ? BY_US_WITHOUT_MATRICES : author}));
    }
    return best;
}

double card_stream(const struct card *card, double bytes, double written_bytes, double operations)
{
    return card->latency_us * 1e-6 + fmax(moving_seconds(card, bytes, bytes, written_bytes),
                                          operations / (card->fp32_tflops * 0.5e12));
}
