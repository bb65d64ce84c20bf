#include "report/html/latency_bars.h"

#include "report/html/html.h"

#include <math.h>

struct scale scale_for(double longest_ms)
{
    static const double multiples[] = {1, 2, 5, 10};
    const double least = isnormal(longest_ms) ? longest_ms / 5 : 0.2,
                 power = pow(10, floor(log10(least)));
    size_t i = 0;
    while (i + 1 < LENGTH(multiples) && multiples[i] * power < least)
        i++;
    const double step = multiples[i] * power;
    return (struct scale){step, (int)fmin(ceil(5 * least / step), 5)};
}

void put_axis(struct page *page, struct scale scale)
{
    const double unit = scale.step_ms >= 500 ? 1000 : 1;
    put(page, "<div class=\"row axis\"><span></span><span class=\"track\">");
    /* Only the shortest label has room for the unit. */
    put(page, "<em>0 %s</em>", unit > 1 ? "s" : "ms");
    for (int i = 1; i <= scale.steps; i++)
        put(page, "<em style=\"left:%.1f%%\">%g</em>", percent_of(i, scale.steps),
            i * scale.step_ms / unit);
    put(page, "</span></div>\n");
}

static struct label show_range(const struct bar *bar)
{
    const double unit = bar->ms >= 999.5 ? 1000 : 1;
    struct label label = {"not timed"};
    if (!isnan(bar->low_ms))
        SET_TEXT(label.text, "%s to %s", show_figure(bar->low_ms / unit).text,
                 show_figure(bar->high_ms / unit).text);
    return label;
}

void put_bar(struct page *page, struct scale scale, struct bar bar)
{
    const double whole = scale.step_ms * scale.steps, low = percent_of(bar.low_ms, whole);
    put_html(page, "<div class=\"row%s\"><span><b>%s</b>", bar.chosen ? " chosen" : "", bar.name);
    if (bar.chosen)
        put(page, " <span class=\"tag good\">&#10003; chosen</span>");
    if (bar.measured)
        put(page, " <span class=\"tag good\">measured</span>");
    if (bar.tag)
        put_html(page, " <span class=\"tag\">%s</span>", bar.tag);
    put_html(page, "<small>%s</small></span><span class=\"track\">", bar.detail);
    if (!isnan(bar.ms))
        put_html(page, "<i class=\"%s\" style=\"width:%g%%\"></i>", bar.ms > whole ? "beyond" : "",
                 percent_of(bar.ms, whole));
    if (bar.ms <= whole)
        put_html(page, "<u class=\"%s\" style=\"left:%g%%;width:%g%%\"></u>",
                 bar.high_ms > whole ? "beyond" : "", low, percent_of(bar.high_ms, whole) - low);
    put_html(page, "</span><b>%s<small>%s</small></b></div>\n", show_duration(bar.ms).text,
             show_range(&bar).text);
}

void put_omission(struct page *page, size_t count)
{
    if (count > MOST_ROWS)
        put(page, "<p class=\"note\">And %zu more; --json has them all.</p>\n", count - MOST_ROWS);
}
