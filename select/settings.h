/* A candidate in a runtime's own words: its settings, the lines to paste, and the recipe for a file
 * that has yet to be made. */
#ifndef SELECT_SETTINGS_H
#define SELECT_SETTINGS_H

#include "select/evaluate.h"

static inline bool candidate_is_split(const struct candidate *candidate)
{
    return candidate->gpu_layers > 0 && candidate->gpu_layers < candidate->all_layers;
}

/* Fills in the templates of the engine and its runtime. */
void settings_render(struct cost_context *context, const struct execution_provider *provider,
                     struct candidate *candidate);

#endif
