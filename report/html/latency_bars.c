#include "report/html/latency_bars.h"

#include "report/html/html.h"

#include <math.h>

struct latency_axis latency_axis_for(double longest_ms)
{
    static const double multiples[] = {1, 2, 5, 10};
    const double least = isnormal(longest_ms) ? longest_ms / 5 : 0.2,
                 power = pow(10, floor(log10(least)));
    size_t i = 0;
    while (i + 1 < LENGTH(multiples) && multiples[i] * power < least)
        i++;
    const double step = multiples[i] * power;
    return (struct latency_axis){.step_ms = step, .steps = (int)fmin(ceil(5 * least / step), 5)};
}

void latency_put_axis(struct writer *out, struct latency_axis axis)
{
    const double unit = axis.step_ms >= 500 ? 1000 : 1;
    writer_put(out, "<div class=\"row axis\"><span></span><span class=\"track\">");
    /* Only the shortest label has room for the unit. */
    writer_put(out, "<em>0 %s</em>", unit > 1 ? "s" : "ms");
    for (int i = 1; i <= axis.steps; i++)
        writer_put(out, "<em style=\"left:%.1f%%\">%g</em>", html_percent(i, axis.steps),
                   i * axis.step_ms / unit);
    writer_put(out, "</span></div>\n");
}

static struct label show_range(const struct latency_bar *bar)
{
    const double unit = bar->ms >= 999.5 ? 1000 : 1;
    struct label label = {"not timed"};
    if (!isnan(bar->low_ms))
        SET_TEXT(label.text, "%s to %s", show_number(bar->low_ms / unit).text,
                 show_number(bar->high_ms / unit).text);
    return label;
}

void latency_put_bar(struct writer *out, struct latency_axis axis, struct latency_bar bar)
{
    const double whole = axis.step_ms * axis.steps, low = html_percent(bar.low_ms, whole);
    html_put(out, "<div class=\"row%s\"><span><b>%s</b>", bar.chosen ? " chosen" : "", bar.name);
    if (bar.chosen)
        writer_put(out, " <span class=\"tag good\">&#10003; chosen</span>");
    if (bar.measured)
        writer_put(out, " <span class=\"tag good\">measured</span>");
    if (bar.tag)
        html_put(out, " <span class=\"tag\">%s</span>", bar.tag);
    html_put(out, "<small>%s</small></span><span class=\"track\">", bar.detail);
    if (!isnan(bar.ms))
        html_put(out, "<i class=\"%s\" style=\"width:%g%%\"></i>", bar.ms > whole ? "beyond" : "",
                 html_percent(bar.ms, whole));
    if (bar.ms <= whole)
        html_put(out, "<u class=\"%s\" style=\"left:%g%%;width:%g%%\"></u>",
                 bar.high_ms > whole ? "beyond" : "", low, html_percent(bar.high_ms, whole) - low);
    html_put(out, "</span><b>%s<small>%s</small></b></div>\n", show_duration(bar.ms).text,
             show_range(&bar).text);
}

void html_put_omitted(struct writer *out, size_t count)
{
    if (count > HTML_MAX_ROWS)
        writer_put(out, "<p class=\"note\">And %zu more; --json has them all.</p>\n",
                   count - HTML_MAX_ROWS);
}
