#include "base/option_names.h"

#include <string.h>

const char *option_name(const struct accel_options *options, const char *own)
{
    for (const char *const *pair = options->option_names; pair && pair[0] && pair[1]; pair += 2)
        if (strcmp(pair[0], own) == 0)
            return pair[1];
    return own;
}

struct label option_with(const char *name, const char *format, ...)
{
    struct label value, whole;
    SET_TEXT_FROM_ARGUMENTS(value.text, format);
    if (name[0] == '-')
        SET_TEXT(whole.text, "%s %s", name, value.text);
    else if (value.text[0] >= 'a' && value.text[0] <= 'z')
        SET_TEXT(whole.text, "%s=\"%s\"", name, value.text);
    else
        SET_TEXT(whole.text, "%s=%s", name, value.text);

    return whole;
}
