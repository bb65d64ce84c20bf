/* Numbers with a decimal point, whatever locale the caller has set. */
#pragma once

#include <locale.h>

/* Holds for this thread alone, until the function returns. */
#define IN_C_LOCALE                                                                                \
    __attribute__((cleanup(c_locale_leave), unused)) const locale_t callers_locale =               \
        c_locale_enter()

static inline locale_t c_locale_enter(void)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : plain;
}

static inline void c_locale_leave(const locale_t *callers)
{
    if (*callers)
        freelocale(uselocale(*callers));
}
