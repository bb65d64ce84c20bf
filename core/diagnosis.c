#include "core/diagnosis.h"

#include <stdlib.h>
#include <string.h>

const char *const verdict_words[] = {"works", "fixable", "unknown", "cannot", NULL};

static bool same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool finding_is_of(const struct finding *finding, const char *runtime)
{
    return same(finding->runtime, runtime);
}

const struct finding *chart_runtime(const struct chart *chart, const char *runtime)
{
    FOR_EACH(finding, chart->findings, chart->finding_count)
        if (finding->runtime && finding_is_of(finding, runtime))
            return finding;
    return NULL;
}

void tips_add(struct tips *tips, struct tip tip)
{
    if (tips->count < LENGTH(tips->items) && !tips_repeat(tips, &tip))
        tips->items[tips->count++] = tip;
}

bool tips_have(const struct tips *tips, enum reason_code code)
{
    FOR_EACH(tip, tips->items, tips->count)
        if (tip->code == code)
            return true;
    return false;
}

bool tips_repeat(const struct tips *tips, const struct tip *tip)
{
    FOR_EACH(other, tips->items, tips->count)
        if (same(other->message, tip->message) && same(other->command, tip->command))
            return true;
    return false;
}

void accel_diagnosis_free(struct accel_diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    FOR_EACH(chart, diagnosis->charts, diagnosis->chart_count)
        free(chart->findings);
    free(diagnosis->charts);
    arena_free(&diagnosis->arena);
    free(diagnosis);
}
