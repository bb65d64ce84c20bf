#include "base/cpu_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns MAX_CPUS, which is out of range, if the text does not start with a number. */
static unsigned long take_number(const char **text)
{
    const size_t digits = strspn(*text, "0123456789");
    const unsigned long number = digits ? strtoul(*text, NULL, 10) : MAX_CPUS;
    *text += digits;
    return number;
}

bool cpu_list_add(struct cpu_list *list, const char *text)
{
    for (;; text++) {
        const unsigned long first = take_number(&text);
        unsigned long last = first;
        if (*text == '-') {
            text++;
            last = take_number(&text);
        }
        if (first > last || last >= MAX_CPUS)
            return false;
        memset(list->has + first, true, last - first + 1);
        if (*text != ',')
            return !*text;
    }
}

char *cpu_list_write(const struct cpu_list *list, char text[CPU_LIST_BYTES])
{
    size_t used = 0;
    for (int first = 0, last; first < MAX_CPUS && used < CPU_LIST_BYTES; first = last + 1) {
        for (last = first; last + 1 < MAX_CPUS && list->has[last + 1] == list->has[first];)
            last++;
        if (list->has[first])
            used += snprintf(text + used, CPU_LIST_BYTES - used, last > first ? "%s%d-%d" : "%s%d",
                             used ? "," : "", first, last);
    }
    text[used < CPU_LIST_BYTES ? used : 0] = '\0';
    return text;
}
