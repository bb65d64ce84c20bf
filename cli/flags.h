/* The one table of options, from which arguments are parsed and the help is written. */
#pragma once

#include "cli/cli.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* The commands that an option applies to. */
enum {
    FOR_CHOICE = 1 << SELECT | 1 << RACE,
    FOR_MODEL = FOR_CHOICE | 1 << INSPECT,
    FOR_MACHINE = FOR_CHOICE | 1 << LIST | 1 << BENCH,
    FOR_PROFILE = FOR_CHOICE | 1 << LIST | 1 << DOCTOR,
    FOR_REPORT = FOR_MODEL | FOR_MACHINE | 1 << DOCTOR,
    FOR_ALL = FOR_REPORT | 1 << CACHE,
};

/* The types from STRING on take a value. */
enum flag_type {
    HEADING,
    SWITCH,
    TEXT_FLAG,
    CACHE_MODE,
    JSON,
    COMMAND,
    STRING,
    PROFILE,
    ITEMS,
    FORMAT,
    COUNT32,
    COUNT64,
    TOKENS,
    SIZE,
    SHARE,
    TIME,
    TIME32
};

/* An option has several rows if its help differs between commands. A row with no name ends all. */
extern const struct flag {
    const char *name, *letter, *value;
    unsigned commands;
    enum flag_type type;
    size_t datum; /* where the value goes, or the constant that the option stands for */
    const char *about;
} flags[];

enum { MAX_FLAGS = 80 };

/* Each list of words ends with NULL. The formats are indexed by enum accel_format. */
extern const char *const command_words[], *const format_words[];
extern const struct format_limit {
    unsigned commands;
    const char *names;
} format_limits[];

/* The flag for each option that the library's messages name: see accel_options.option_names. */
extern const char *const option_flags[];
