#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

int error_set(struct accel_error *error, int status, enum reason_code code, const char *format, ...)
{
    if (!error)
        return status;
    error->status = status;
    SET_TEXT(error->code, "%s", reason_code_text(code));
    SET_TEXT_FROM_ARGUMENTS(error->message, format);
    return status;
}

int error_no_memory(struct accel_error *error)
{
    return error_set(error, ACCEL_ERROR_SYSTEM, REASON_OUT_OF_MEMORY, "out of memory");
}

int error_unreadable(struct accel_error *error, const char *path, int number)
{
    if (number == ENOMEM)
        return error_no_memory(error);
    if (number == ENOENT || number == ENOTDIR)
        return error_set(error, ACCEL_ERROR_INPUT, REASON_MISSING_FILE, "%s: no such file", path);
    return error_set(error, ACCEL_ERROR_INPUT, REASON_UNREADABLE_FILE, "%s: cannot be read: %s",
                     path, strerror(number));
}

void reason_set(struct reason *reason, enum reason_code code, const char *format, ...)
{
    reason->code = code;
    SET_TEXT_FROM_ARGUMENTS(reason->message, format);
}

void reason_from_text(struct reason *reason, const char *code, const char *message)
{
    reason_set(reason, reason_code_find(code), "%s", message);
    if (reason->code == REASON_UNRECOGNIZED)
        SET_TEXT(reason->unrecognized, "%s", code);
}

const char *reason_text(const struct reason *reason)
{
    return reason->code == REASON_UNRECOGNIZED ? reason->unrecognized
                                               : reason_code_text(reason->code);
}

static void append(struct notes *notes, const struct reason *note)
{
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i].message, note->message) == 0)
            return;
    if (notes->count < LENGTH(notes->items))
        notes->items[notes->count++] = *note;
    else
        reason_set(&notes->items[notes->count - 1], REASON_MORE, "further notes were left out");
}

void notes_add(struct notes *notes, enum reason_code code, const char *format, ...)
{
    struct reason note = {.code = code};
    SET_TEXT_FROM_ARGUMENTS(note.message, format);
    append(notes, &note);
}

void notes_add_from(struct notes *notes, const struct reason *cause, const char *format, ...)
{
    struct reason note = *cause;
    SET_TEXT_FROM_ARGUMENTS(note.message, format);
    append(notes, &note);
}

void notes_merge(struct notes *into, const struct notes *from)
{
    for (size_t i = 0; i < from->count; i++)
        append(into, &from->items[i]);
}

bool notes_have(const struct notes *notes, enum reason_code code)
{
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].code == code)
            return true;
    return false;
}
