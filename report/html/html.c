#include "report/html/html.h"

#include "report/peaks.h"

#include <math.h>
#include <string.h>

enum { NAME_WIDTH = 48 };

static void put_escaped(struct page *page, const char *raw)
{
    char text[2048];
    SET_TEXT(text, "%s", raw);
    if (page->ranking)
        hide_folders(page->ranking, text, sizeof text);
    for (const char *at = text; *at;) {
        const size_t plain = strcspn(at, "&<>\"'");
        put(page, "%.*s", (int)plain, at);
        at += plain;
        if (*at)
            put(page, "&#%d;", *at++);
    }
}

void put_html(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at;) {
        const size_t plain = strcspn(at, "%");
        put(page, "%.*s", (int)plain, at);
        at += plain;
        if (!*at)
            break;
        if (at[1] == 's')
            put_escaped(page, va_arg(arguments, const char *));
        else if (at[1] == 'd')
            put(page, "%d", va_arg(arguments, int));
        else if (at[1] == 'g')
            put(page, "%g", round(va_arg(arguments, double) * 10) / 10);
        else
            put(page, "%%");
        at += 2;
    }
    va_end(arguments);
}

static void put_origin(struct page *page, const struct accel_profile *machine)
{
    const double at = machine->host.measured_at;
    char day[64] = "";
    struct tm parts;
    if (fabs(at) < 1e11 && gmtime_r(&(time_t){(time_t)at}, &parts))
        strftime(day, sizeof day, "timed %Y-%m-%d", &parts);
    if (machine->replayed)
        put_html(page, "<span>%s</span>",
                 !day[0] && figure_scale(machine, FP32) ? "a written profile" : "a saved profile");
    if (day[0])
        put_html(page, "<span>%s</span>", day);
}

void html_open(struct page *page, const char *model, const struct accel_profile *machine)
{
    const char *host = machine->host.name[0] || model ? machine->host.name : "An unnamed machine";
    char subject[300] = "";
    if (model)
        SET_TEXT(subject, "%s%s", text_trim(fitted(model, NAME_WIDTH).text), host[0] ? " on " : "");
    ADD_TEXT(subject, "%s", text_trim(fitted(host, NAME_WIDTH).text));
    page_open(page, 0);
    put(page,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" "
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<style>\n%s</style>\n",
        html_style);
    put_html(page, "<title>%s: accel-probe</title>\n</head>\n<body>\n", subject);
    put_html(page, "<header><b>accel-probe</b><strong>%s</strong>", subject);
    put_origin(page, machine);
    put(page, "</header>\n<main>\n");
}

char *html_close(struct page *page)
{
    put(page, "</main>\n<footer>accel-probe " ACCEL_VERSION ". A multiply-add counts as two "
              "operations; GOP/s and TOP/s are billions and trillions of them a second."
              "</footer>\n</body>\n</html>\n");
    return page_close(page);
}

void open_section(struct page *page, const char *title, const char *caption)
{
    put_html(page, "<section>\n<h2>%s</h2>\n", title);
    if (caption[0])
        put_html(page, "<p class=\"note\">%s</p>\n", caption);
}

void close_section(struct page *page)
{
    put(page, "</section>\n");
}

void put_tile(struct page *page, const char *name, const char *value, const char *detail)
{
    put_html(page, "<div><dt>%s</dt><dd><b>%s</b><small>%s</small></dd></div>\n", name, value,
             detail);
}

double percent_of(double part, double whole)
{
    return fmin(fmax(100 * part / whole, 0), 100);
}

void put_bar_row(struct page *page, const char *name, double share, const char *value)
{
    put_html(page,
             "<span>%s</span><span class=\"track\"><i style=\"width:%g%%\"></i></span><b>%s</b>\n",
             name, percent_of(share, 1), value);
}
