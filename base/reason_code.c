#include "base/reason_code.h"

#include <string.h>

/* Arrays, because a table of pointers would have to be relocated whenever the library is loaded. */
static const char texts[REASON_COUNT][REASON_CODE_BYTES] = {
#define REASON(name, text) [REASON_##name] = {text},
#include "base/reason_codes.def"
#undef REASON
};

const char *reason_code_text(enum reason_code code)
{
    return texts[code];
}

enum reason_code reason_code_find(const char *text)
{
    for (enum reason_code code = REASON_NONE; code < REASON_COUNT; code++)
        if (texts[code][0] == text[0] && strcmp(texts[code], text) == 0)
            return code;
    return REASON_UNRECOGNIZED;
}
