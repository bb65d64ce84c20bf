/* The cache command. */
#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

static int say(const struct invocation *invocation, const char *text, struct accel_error *error)
{
    return invocation->flags & ACCEL_TEXT_BRIEF ? ACCEL_OK
                                                : write_output(invocation->output, text, error);
}

static int show_path(const struct invocation *invocation, struct accel_error *error)
{
    char *path, line[PATH_BYTES + 1];
    const int status = accel_cache_path(&invocation->options, &path, error);
    if (status)
        return status;
    snprintf(line, sizeof line, "%s\n", path);
    accel_free(path);
    return write_output(invocation->output, line, error);
}

static int clear(const struct invocation *invocation, struct accel_error *error)
{
    int status = accel_cache_clear(&invocation->options, error);
    if (!status && invocation->clears_all)
        status = accel_results_clear(&invocation->options, error);
    if (status)
        return status;
    return say(invocation,
               invocation->clears_all
                   ? "Removed the measurements of devices and the results of races.\n"
                   : "Removed the measurements of devices. Race results are kept.\n"
                     "To remove them: accel-probe cache forget MODEL, or cache clear --all\n",
               error);
}

static int forget(const struct invocation *invocation, struct accel_error *error)
{
    int status = ACCEL_OK;
    for (size_t i = 1; i < invocation->operand_count && !status; i++)
        status = accel_results_forget(&(struct accel_model){.path = invocation->operands[i]},
                                      &invocation->options, error);
    return status ? status
                  : say(invocation, "Removed any race results and recorded failures.\n", error);
}

int manage_cache(const struct invocation *invocation, struct accel_error *error)
{
    static const char *const actions[] = {"path", "clear", "forget", NULL};
    const char *action = invocation->operand_count ? invocation->operands[0] : "path";
    const char *model = invocation->operand_count ? invocation->operands[1] : NULL;
    const bool clears = strcmp(action, "clear") == 0, forgets = strcmp(action, "forget") == 0;
    if (!clears && !forgets && strcmp(action, "path") != 0)
        return refuse_word(error, "cache action", action, actions);
    if (invocation->clears_all && !clears)
        return USAGE(error, "--all applies only to cache clear");
    if (forgets)
        return model ? forget(invocation, error) : USAGE(error, "cache forget needs a model");
    if (model && clears)
        return USAGE(error, "cache clear takes no model; did you mean 'cache forget %.200s'?",
                     model);
    if (model)
        return USAGE(error, "cache path does not expect '%.200s'", model);
    return (clears ? clear : show_path)(invocation, error);
}
