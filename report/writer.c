#include "report/writer.h"

#include "report/report.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 80 };

void page_open(struct page *page, unsigned flags)
{
    *page = (struct page){.flags = flags};
    page->file = open_memstream(&page->text, &page->length);
}

char *page_close(struct page *page)
{
    if (!page->file)
        return NULL;
    bool failed = page->failed || ferror(page->file);
    if (fclose(page->file) == 0 && !failed)
        return page->text;
    free(page->text);
    return NULL;
}

static void put_list(struct page *page, enum style style, const char *format, va_list arguments)
{
    static const char *const codes[] = {[BOLD] = "1",     [DIM] = "2",    [GOOD] = "1;32",
                                        [WARNING] = "33", [BAD] = "1;31", [SOLID] = "36;46"};
    bool colored = style != PLAIN && page->flags & ACCEL_TEXT_COLOR;
    if (!page->file)
        return;
    if (colored)
        page->failed |= fprintf(page->file, "\033[%sm", codes[style]) < 0;
    page->failed |= vfprintf(page->file, format, arguments) < 0;
    if (colored)
        page->failed |= fputs("\033[0m", page->file) < 0;
}

void put(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_list(page, PLAIN, format, arguments);
    va_end(arguments);
}

void put_styled(struct page *page, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_list(page, style, format, arguments);
    va_end(arguments);
}

void put_wrapped(struct page *page, enum style style, int column, int indent, const char *format,
                 ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    text_vset(text, sizeof text, format, arguments);
    va_end(arguments);

    for (const char *at = text; *at; column = indent) {
        size_t room = (size_t)MAX(WIDTH - column, 1), length = strlen(at);
        if (length > room && !(page->flags & UNWRAPPED)) {
            const char *space = memrchr(at, ' ', room + 1);
            length = space ? (size_t)(space - at) : strcspn(at, " ");
        }
        put(page, "%*s", at == text ? 0 : indent, "");
        put_styled(page, style, "%.*s", (int)length, at);
        put(page, "\n");
        at += length + strspn(at + length, " ");
    }
}

void put_warnings(struct page *page, const struct notes *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        put_wrapped(page, WARNING, 0, 2, "Warning: %s%s", warnings->items[i].message,
                    strstr(warnings->items[i].message, "did you mean") ? "" : ".");
}

void add_assumptions(char *text, size_t size, const struct notes *assumptions)
{
    for (size_t i = 0; i < assumptions->count; i++)
        text_add(text, size, "%s%s%s", i ? "; " : " Assumed: ", assumptions->items[i].message,
                 i + 1 == assumptions->count ? "." : "");
}

struct label fitted(const char *text, int width)
{
    const char *at = text + strlen(text), *after_dots = at;
    int characters = 0;
    while (at > text && characters <= width)
        if ((*--at & 0xC0) != 0x80 && ++characters <= width - 2)
            after_dots = at;
    struct label label;
    if (characters > width)
        SET_TEXT(label.text, "..%s", after_dots);
    else
        SET_TEXT(label.text, "%s%*s", text, width - characters, "");
    return label;
}

char *error_text(const struct accel_error *error, unsigned flags)
{
    struct page page;
    char message[sizeof error->message];
    page_open(&page, flags);
    put_styled(&page, BAD, "accel-probe:");
    put(&page, " %s\n", SET_TEXT(message, "%.*s", (int)sizeof message - 1, error->message));
    return page_close(&page);
}
