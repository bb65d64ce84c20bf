#include "tests/support/json_text.h"

#include "tests/support/support.h"

char *double_quoted(const char *text)
{
    char *copy = formatted("%s", text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    return copy;
}
