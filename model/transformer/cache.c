/* Sizes what a decoder keeps from one token to the next. */
#include "model/transformer/pass.h"

#include <math.h>

enum { CACHE_ELEMENT_BYTES = 2 };

void pass_size_caches(const struct forward_pass *pass, bool for_llama_cpp)
{
    const struct transformer *plan = pass->plan;
    struct accel_workload *workload = pass->reading->workload;
    struct language *language = &workload->language;
    struct block_cache *cache = arena_alloc(&workload->arena, plan->decoder.count * sizeof *cache);
    if (!cache)
        reading_fail_memory(pass->reading);
    language->caches = cache;
    language->cache_count = plan->decoder.count;
    FOR_EACH(block, plan->decoder.blocks, plan->decoder.count) {
        const double copies = pass->batch * fmax(block->passes, 1);
        const double each = block->shares_cache ? 0 : copies * CACHE_ELEMENT_BYTES;
        const double keys = each * block->cached_width;
        *cache++ = (struct block_cache){
            .token_bytes = ceil((block->window ? 0 : keys) + each * block->summary_width),
            .window_token_bytes = block->window ? keys : 0,
            .window = block->window,
            .fixed_bytes = plan->encoder.count ? keys * pass->encoded : 0,
            .state_bytes = copies * block->state_elements * sizeof(float)};
    }
    workload_total_caches(workload, for_llama_cpp);
}
