/* Text for a terminal of 80 columns, built up in memory. */
#ifndef REPORT_WRITER_H
#define REPORT_WRITER_H

#include "base/error.h"
#include "base/text.h"

#include <stdio.h>

enum style { PLAIN, BOLD, DIM, GOOD, WARNING, BAD, SOLID };

/* Beside enum accel_text_flag: each paragraph on one line, for a reader that wraps by itself. */
enum { UNWRAPPED = 1 << 17 };

struct page {
    FILE *file;
    char *text;
    size_t length;
    unsigned flags;
    const struct accel_ranking *ranking; /* of an HTML page, which hides its models' folders */
    bool failed; /* glibc's ferror does not say that a stream in memory could not grow */
};

void page_open(struct page *page, unsigned flags);
/* The text, for free(); NULL if memory ran short at any point. */
char *page_close(struct page *page);

PRINTF(2) void put(struct page *page, const char *format, ...);
PRINTF(3) void put_styled(struct page *page, enum style style, const char *format, ...);
/* A wrapped paragraph that starts at `column`, with its later lines indented. */
PRINTF(5)
void put_wrapped(struct page *page, enum style style, int column, int indent, const char *format,
                 ...);

void put_warnings(struct page *page, const struct notes *warnings);
/* Appends " Assumed: a; b." */
void add_assumptions(char *text, size_t size, const struct notes *assumptions);

/* Padded or cut to `width` characters. A cut keeps the end, where names differ. */
struct label fitted(const char *text, int width);

#endif
