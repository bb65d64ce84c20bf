#include "cli/cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct unit {
    const char *name;
    double factor;
};

static const struct unit sizes[] = {
    {"", 1},        {"B", 1},        {"K", 0x1p10},   {"Ki", 0x1p10},  {"KiB", 0x1p10},
    {"KB", 1e3},    {"M", 0x1p20},   {"Mi", 0x1p20},  {"MiB", 0x1p20}, {"MB", 1e6},
    {"G", 0x1p30},  {"Gi", 0x1p30},  {"GiB", 0x1p30}, {"GB", 1e9},     {"T", 0x1p40},
    {"Ti", 0x1p40}, {"TiB", 0x1p40}, {"TB", 1e12},    {NULL, 0},
};

/* A "32k" context has 32,768 tokens. */
static const struct unit token_counts[] = {{"", 1}, {"k", 0x1p10}, {"M", 0x1p20}, {NULL, 0}};

/* A bare number could mean seconds or milliseconds, so it is refused. */
static const struct unit times[] = {
    {"us", 1e-3}, {"ms", 1}, {"s", 1e3}, {"sec", 1e3}, {"m", 6e4}, {"min", 6e4}, {NULL, 0},
};

/* 0 if the text is not a number and one of the units. */
static double parse_with_unit(const char *text, const struct unit *units)
{
    char *rest;
    double value = strtod(text, &rest);
    rest += strspn(rest, " ");
    for (const struct unit *unit = units; unit->name; unit++)
        if (strcasecmp(rest, unit->name) == 0 && value > 0 && value * unit->factor < 0x1p63)
            return value * unit->factor;
    return 0;
}

bool parse_count(const char *text, uint64_t limit, uint64_t *count)
{
    *count = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
    return *count >= 1 && *count <= limit;
}

bool parse_tokens(const char *text, uint32_t *tokens)
{
    const double count = parse_with_unit(text, token_counts);
    *tokens = count <= INT32_MAX && count == floor(count) ? (uint32_t)count : 0;
    return *tokens > 0;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    *bytes = (uint64_t)parse_with_unit(text, sizes);
    return *bytes > 0;
}

bool parse_time(const char *text, double *ms)
{
    *ms = parse_with_unit(text, times);
    return *ms > 0;
}

bool parse_share(const char *text, double *share)
{
    char *unit;
    const double number = strtod(text, &unit);
    const bool is_percent = strcmp(unit, "%") == 0;
    *share = is_percent ? number / 100 : number;
    return (is_percent || !*unit) && *share > 0 && isfinite(*share);
}
