#include "report/html/html.h"

#include "report/peaks.h"

#include <math.h>
#include <string.h>

enum { NAME_WIDTH = 48 };

static void put_escaped(struct writer *out, const char *raw)
{
    char text[2048];
    SET_TEXT(text, "%s", raw);
    if (out->ranking)
        html_redact_folders(out->ranking, text, sizeof text);
    for (const char *at = text; *at;) {
        const size_t plain = strcspn(at, "&<>\"'");
        writer_put(out, "%.*s", (int)plain, at);
        at += plain;
        if (*at)
            writer_put(out, "&#%d;", *at++);
    }
}

void html_put(struct writer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at;) {
        const size_t plain = strcspn(at, "%");
        writer_put(out, "%.*s", (int)plain, at);
        at += plain;
        if (!*at)
            break;
        if (at[1] == 's')
            put_escaped(out, va_arg(arguments, const char *));
        else if (at[1] == 'd')
            writer_put(out, "%d", va_arg(arguments, int));
        else if (at[1] == 'g')
            writer_put(out, "%g", round(va_arg(arguments, double) * 10) / 10);
        else
            writer_put(out, "%%");
        at += 2;
    }
    va_end(arguments);
}

static void put_origin(struct writer *out, const struct accel_profile *machine)
{
    const double at = machine->host.measured_at;
    char day[64] = "";
    struct tm parts;
    if (fabs(at) < 1e11 && gmtime_r(&(time_t){(time_t)at}, &parts))
        strftime(day, sizeof day, "timed %Y-%m-%d", &parts);
    if (machine->replayed)
        html_put(out, "<span>%s</span>",
                 !day[0] && peak_scale(machine, FP32) ? "a written profile" : "a saved profile");
    if (day[0])
        html_put(out, "<span>%s</span>", day);
}

void html_open(struct writer *out, const char *model, const struct accel_profile *machine)
{
    const char *host = machine->host.name[0] || model ? machine->host.name : "An unnamed machine";
    char subject[300] = "";
    if (model)
        SET_TEXT(subject, "%s%s", text_trim(writer_fit(model, NAME_WIDTH).text),
                 host[0] ? " on " : "");
    ADD_TEXT(subject, "%s", text_trim(writer_fit(host, NAME_WIDTH).text));
    writer_open(out, 0);
    writer_put(out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" "
               "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<style>\n%s</style>\n",
               html_style);
    html_put(out, "<title>%s: accel-probe</title>\n</head>\n<body>\n", subject);
    html_put(out, "<header><b>accel-probe</b><strong>%s</strong>", subject);
    put_origin(out, machine);
    writer_put(out, "</header>\n<main>\n");
}

char *html_close(struct writer *out)
{
    writer_put(out, "</main>\n<footer>accel-probe " ACCEL_VERSION ". A multiply-add counts as two "
                    "operations; GOP/s and TOP/s are billions and trillions of them a second."
                    "</footer>\n</body>\n</html>\n");
    return writer_close(out);
}

void html_open_section(struct writer *out, const char *title, const char *caption)
{
    html_put(out, "<section>\n<h2>%s</h2>\n", title);
    if (caption[0])
        html_put(out, "<p class=\"note\">%s</p>\n", caption);
}

void html_close_section(struct writer *out)
{
    writer_put(out, "</section>\n");
}

void html_put_tile(struct writer *out, const char *name, const char *value, const char *detail)
{
    html_put(out, "<div><dt>%s</dt><dd><b>%s</b><small>%s</small></dd></div>\n", name, value,
             detail);
}

double html_percent(double part, double whole)
{
    return fmin(fmax(100 * part / whole, 0), 100);
}

void html_put_bar(struct writer *out, const char *name, double share, const char *value)
{
    html_put(out,
             "<span>%s</span><span class=\"track\"><i style=\"width:%g%%\"></i></span><b>%s</b>\n",
             name, html_percent(share, 1), value);
}
