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

const struct finding *device_findings_of(const struct device_findings *entry, const char *runtime)
{
    FOR_EACH(finding, entry->findings, entry->finding_count)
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
    FOR_EACH(entry, diagnosis->devices, diagnosis->device_count)
        free(entry->findings);
    free(diagnosis->devices);
    arena_free(&diagnosis->arena);
    free(diagnosis);
}
