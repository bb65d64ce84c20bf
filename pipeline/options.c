#include "pipeline/pipeline.h"

#include "base/error.h"

#include <string.h>

enum { MAX_STRUCT_BYTES = 4096 };

/* A later member must not lie in what is now padding, which callers do not clear. */
#define ENDS_WITH(type, member)                                                                    \
    (offsetof(type, member) + sizeof(((type *)0)->member) == sizeof(type))
_Static_assert(ENDS_WITH(struct accel_options, gradient_checkpointing) &&
                   ENDS_WITH(struct accel_choice, cpu_moe_blocks) &&
                   ENDS_WITH(struct accel_run, suspicion),
               "a public struct ends in padding");

int options_adopt(const struct accel_options *given, struct accel_options *options,
                  struct accel_error *error)
{
    *options = (struct accel_options){0};
    if (given && (given->size < sizeof given->size || given->size > MAX_STRUCT_BYTES))
        return error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE,
                         "set options.size to sizeof(struct accel_options)");
    for (size_t i = sizeof *options; given && i < given->size; i++)
        if (((const char *)given)[i])
            return error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE,
                             "an option is set that accel-probe " ACCEL_VERSION " does not have");
    if (given)
        memcpy(options, given, MIN(given->size, sizeof *options));
    options->size = sizeof *options;
    options->train |= options->lora || options->gradient_checkpointing;
    if (options->profile_paths && !options->profile_paths[0])
        options->profile_paths = NULL;
    if (options->cache_mode < ACCEL_CACHE_USE || options->cache_mode > ACCEL_CACHE_OFF)
        return error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE,
                         "cache_mode is no enum accel_cache_mode");
    return ACCEL_OK;
}
