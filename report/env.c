/* A candidate as variables, for a shell or for a process. An unknown value is empty. */
#include "os/os.h"
#include "report/report.h"
#include "report/writer.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* The page's only flag. */
enum { FOR_SHELL = 1 << 16 };

static void put_value(struct page *page, const char *value)
{
    if (!(page->flags & FOR_SHELL)) {
        put(page, "%s\n", value);
        return;
    }
    put(page, "'");
    for (; *value; value++)
        put(page, *value == '\'' ? "%c\\''" : "%c", *value);
    put(page, "'\n");
}

static void assign(struct page *page, const char *name, const char *value)
{
    put(page, "ACCEL_%s=", name);
    put_value(page, value);
}

/* A path may hold any byte. One that is not safe to show is spelt in octal for the shell's printf,
 * which is POSIX where $'...' is not. The slash keeps a last newline from being dropped. Plain
 * lines cannot hold such a path, so they get the cleaned one. */
static void assign_path(struct page *page, const char *name, const char *path)
{
    char cleaned[PATH_BYTES];
    if (strcmp(SET_TEXT(cleaned, "%s", path), path) == 0 || !(page->flags & FOR_SHELL)) {
        assign(page, name, cleaned);
        return;
    }
    put(page, "ACCEL_%s=\"$(printf '", name);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        put(page, (*at < 0x80 && isalnum(*at)) || strchr("/._ ", *at) ? "%c" : "\\%03o", *at);
    put(page, "/')\"; ACCEL_%s=\"${ACCEL_%s%%/}\"\n", name, name);
}

static void assign_number(struct page *page, const char *name, int value)
{
    char text[16] = "";
    assign(page, name, value == UNKNOWN ? text : SET_TEXT(text, "%d", value));
}

static char *variables_of(const struct accel_ranking *ranking, const struct candidate *choice,
                          unsigned flags)
{
    struct page page;
    page_open(&page, flags);
    if (!choice)
        return page_close(&page);
    /* In two parts, so that no locale can turn the point into a comma. */
    char latency[64] = "";
    double microseconds = round(choice->latency_ms * 1000);
    if (!isnan(microseconds))
        SET_TEXT(latency, "%.0f.%03.0f", floor(microseconds / 1000), fmod(microseconds, 1000));

    assign(&page, "HOST", choice->host);
    assign_path(&page, "MODEL", choice->path);
    assign_number(&page, "VARIANT", choice->argument);
    assign(&page, "RUNTIME", choice->runtime);
    assign(&page, "DEVICE", choice->device);
    assign(&page, "NAME", choice->name);
    assign(&page, "PCI", choice->pci);
    assign(&page, "UUID", choice->uuid);
    assign(&page, "API", api_words[choice->api]);
    assign_number(&page, "INDEX", choice->index);
    assign_number(&page, "PLATFORM_INDEX", choice->platform_index);
    assign(&page, "PRECISION", precision_words[choice->precision]);
    assign_number(&page, "THREADS", choice->threads);
    assign(&page, "CPUS", choice->cpus);
    assign(&page, "CONVERSION",
           candidate_conversion(choice) ? conversion_words[candidate_conversion(choice)] : "");
    assign(&page, "NEEDS", choice->needs);
    assign(&page, "SETTINGS", choice->settings);
    assign(&page, "LATENCY_MS", latency);
    assign(&page, "BASIS", choice->basis ? basis_words[choice->basis] : "");
    assign_number(&page, "GPU_LAYERS", choice->gpu_layers);
    assign_number(&page, "LOSS_SCALING", choice->trains ? choice->loss_scaling : UNKNOWN);
    assign_number(&page, "MAX_BATCH", isnan(choice->max_batch) ? UNKNOWN : (int)choice->max_batch);
    assign_number(&page, "COMPLETE", ranking->complete);
    struct variable variable;
    for (const char *lines = choice->environment; environment_next(&lines, &variable);) {
        put(&page, "%s%s=", flags & FOR_SHELL ? "export " : "", variable.name);
        put_value(&page, variable.value);
    }
    return page_close(&page);
}

char *ranking_env(const struct accel_ranking *ranking)
{
    return variables_of(ranking, ranking->choice, FOR_SHELL);
}

char *candidate_variables(const struct accel_ranking *ranking, const struct candidate *candidate)
{
    return variables_of(ranking, candidate, 0);
}
