#include "report/text/scores.h"

struct label describe_route(const struct route *route)
{
    struct label name;
    SET_TEXT(name.text, "%s", api_words[route->api]);
    if (route->platform_index != UNKNOWN)
        ADD_TEXT(name.text, ":%d", route->platform_index);
    if (route->api != ACCEL_API_NATIVE && route->index != UNKNOWN)
        ADD_TEXT(name.text, ":%d", route->index);
    return name;
}

static struct label show_rate(const struct score *score)
{
    const struct test *test = &score->test;
    struct label label;
    double per_second = test_width(test) * test_depth(test) / score->seconds;
    if (score_failed(score))
        SET_TEXT(label.text, "failed");
    else if (!kernel_rank[test->kernel])
        SET_TEXT(label.text, "%s", show_number(score->seconds * 1e6).text);
    else
        SET_TEXT(label.text, "%s",
                 show_number(per_second * (test_depth(test) > 1 ? 2 : 1) / 1e9).text);
    if (score->disturbed)
        ADD_TEXT(label.text, "?");
    return label;
}

static const char *unit_of(const struct test *test)
{
    return !kernel_rank[test->kernel] ? "microseconds"
           : test_depth(test) > 1     ? "GOP/s"
           : test_is_in_bytes(test)   ? "GB/s"
                                      : "G elements/s";
}

static const char *library_row_title(const struct route *route)
{
    return route->api == ACCEL_API_CUDA ? "cuBLAS matmul" : "rocBLAS matmul";
}

bool score_row_at(const struct route *route, const struct score *score, struct score_row *row)
{
    struct test test = score->test;
    *row = (struct score_row){
        .kernel = test.tf32      ? "cuBLAS in TF32"
                  : test.library ? library_row_title(route)
                                 : kernel_words[test.kernel],
        .unit = unit_of(&test),
        .shape = test_show_shape(&test),
        .threads = test.threads > 0 ? show_count(test.threads) : (struct label){""},
    };
    for (test.precision = 0; test.precision < PRECISION_COUNT; test.precision++) {
        const struct score *cell = route_find_score(route, &test);
        if (cell && cell < score)
            return false;
        if (cell)
            row->rates[test.precision] = show_rate(cell);
    }
    return true;
}

static void put_score_row(struct writer *out, const struct route *route, const struct score *score)
{
    struct score_row row;
    if (!score_row_at(route, score, &row))
        return;
    writer_put(out, "  %-14s %-15s %3s", row.kernel, row.shape.text, row.threads.text);
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        writer_put(out, " %6s", row.rates[precision].text);
    writer_put(out, "  %s\n", row.unit);
}

void text_put_scores(struct writer *out, const struct device *device, const struct route *route)
{
    char title[80];
    writer_styled(out, STYLE_DIM, "\n%-28s THREADS   FP32   FP16   INT8   BF16\n",
                  SET_TEXT(title, "%s, %s", device->id, describe_route(route).text));
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++)
        for (size_t i = 0; i < route->score_count; i++)
            if (route->scores[i].test.kernel == kernel)
                put_score_row(out, route, &route->scores[i]);
    for (size_t i = 0; i < route->score_count; i++)
        if (score_failed(&route->scores[i]))
            writer_wrapped(out, STYLE_WARNING, 0, 2, "Failed: %s.",
                           route->scores[i].failure.message);
}

void put_failed_variants(struct writer *out, const struct route *route, int indent)
{
    FOR_EACH(score, route->scores, route->score_count) {
        if (score_failed(score) || !score->variant_failure.code)
            continue;
        writer_put(out, "%*s", indent, "");
        writer_wrapped(out, STYLE_WARNING, indent, indent + 2,
                       "Failed in %s, and replaced: %s (%s).",
                       precision_words[score->test.precision], score->failed_variants,
                       score->variant_failure.message);
    }
}
