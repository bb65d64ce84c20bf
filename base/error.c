#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

int fail(struct accel_error *error, int status, const char *code, const char *format, ...)
{
    if (!error)
        return status;
    error->status = status;
    SET_TEXT(error->code, "%s", code);
    va_list arguments;
    va_start(arguments, format);
    text_vset(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

int fail_memory(struct accel_error *error)
{
    return fail(error, ACCEL_ERROR_SYSTEM, "out_of_memory", "out of memory");
}

int fail_reading(struct accel_error *error, const char *path, int number)
{
    if (number == ENOMEM)
        return fail_memory(error);
    if (number == ENOENT || number == ENOTDIR)
        return fail(error, ACCEL_ERROR_INPUT, "missing_file", "%s: no such file", path);
    return fail(error, ACCEL_ERROR_INPUT, "unreadable_file", "%s: cannot be read: %s", path,
                strerror(number));
}

void reason_set(struct reason *reason, const char *code, const char *format, ...)
{
    SET_TEXT(reason->code, "%s", code);
    va_list arguments;
    va_start(arguments, format);
    text_vset(reason->message, sizeof reason->message, format, arguments);
    va_end(arguments);
}

void note(struct notes *notes, const char *code, const char *format, ...)
{
    char message[sizeof notes->items[0].message];
    va_list arguments;
    va_start(arguments, format);
    text_vset(message, sizeof message, format, arguments);
    va_end(arguments);

    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i].message, message) == 0)
            return;
    if (notes->count < LENGTH(notes->items))
        reason_set(&notes->items[notes->count++], code, "%s", message);
    else
        reason_set(&notes->items[notes->count - 1], "more", "further notes were left out");
}

void notes_merge(struct notes *into, const struct notes *from)
{
    for (size_t i = 0; i < from->count; i++)
        note(into, from->items[i].code, "%s", from->items[i].message);
}

bool notes_have(const struct notes *notes, const char *code)
{
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i].code, code) == 0)
            return true;
    return false;
}
