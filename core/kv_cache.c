/* The size of a language model's caches, which depends on the runtime. */
#include "core/workload.h"

#include <math.h>
#include <string.h>

/* llama.cpp keeps a micro-batch beside a window, in whole steps of cells. */
enum { CELL_STEP = 256 };

struct cache_policy workload_cache_policy(const struct accel_workload *workload, bool is_llama_cpp)
{
    /* Its converter drops the window of a model whose every block has one, such as Mistral 7B. */
    bool drops_windows = is_llama_cpp && strcmp(workload->format, "gguf") != 0;
    FOR_EACH(cache, workload->language.caches, workload->language.cache_count)
        drops_windows &= !cache->token_bytes;
    return (struct cache_policy){.context = workload->language.context,
                                 .pads_windows = is_llama_cpp,
                                 .drops_windows = drops_windows};
}

static double kept_tokens(const struct block_cache *cache, struct cache_policy policy)
{
    const double padded = ceil((cache->window + MICRO_BATCH_TOKENS) / CELL_STEP) * CELL_STEP;
    return policy.drops_windows
               ? policy.context
               : fmin(policy.pads_windows ? padded : cache->window, policy.context);
}

double block_cache_bytes(const struct block_cache *cache, struct cache_policy policy)
{
    return cache->fixed_bytes + cache->token_bytes * policy.context +
           cache->window_token_bytes * kept_tokens(cache, policy);
}

void workload_total_caches(struct accel_workload *workload, bool is_llama_cpp)
{
    struct language *language = &workload->language;
    const struct cache_policy policy = workload_cache_policy(workload, is_llama_cpp);
    FOR_EACH(cache, language->caches, language->cache_count) {
        const bool grows = kept_tokens(cache, policy) == policy.context;
        language->kv_cache_bytes += block_cache_bytes(cache, policy);
        language->kv_bytes_per_token += cache->token_bytes + grows * cache->window_token_bytes;
        language->state_bytes += cache->state_bytes;
    }
}
