/* The table of verdicts, and the file of recordings. */
#include "tools/linux/hardware-kit/kit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROW "%-4s  %-34s %s\n"

static const char *const outcome_words[] = {[PASS] = "pass", [FAIL] = "FAIL", [SKIP] = "skip"};
static const char *const recorded_words[] = {[PASS] = "pass", [FAIL] = "fail", [SKIP] = "skip"};

/* Each row is printed at once, so that a run that is killed still shows what it found. */
void verdict(struct kit *kit, const char *check, enum check_result outcome, const char *format, ...)
{
    char figure[400];
    SET_TEXT_FROM_ARGUMENTS(figure, format);
    text_trim(figure);
    if (strstr(figure, NO_TIME) || (interrupted && outcome == FAIL))
        outcome = SKIP;
    printf(ROW, outcome_words[outcome], check, anonymize_text(figure));
    fflush(stdout);
    struct json *row = json_put_object(kit->verdicts, NULL);
    json_put_string(row, "step", kit->step);
    json_put_string(row, "check", check);
    json_put_string(row, "verdict", recorded_words[outcome]);
    json_put_string(row, "figure", figure);
}

void print_note(const char *check, const char *text)
{
    printf(ROW, "", check, anonymize_text(text_clean(formatted("%s", text))));
    fflush(stdout);
}

size_t summarize(const struct kit *kit)
{
    size_t counts[LENGTH(recorded_words)] = {0};
    JSON_FOR_ITEMS(row, kit->verdicts)
        for (size_t outcome = 0; outcome < LENGTH(counts); outcome++)
            counts[outcome] += has_text(row, "verdict", recorded_words[outcome]);
    printf("\n%zu passed, %zu failed and %zu skipped, in %.0f s.\n", counts[PASS], counts[FAIL],
           counts[SKIP], number_at(kit->recordings, "seconds"));
    return counts[FAIL];
}

void recordings_begin(struct kit *kit)
{
    kit->recordings = json_new(JSON_TYPE_OBJECT, &kit->arena);
    json_put_integer(kit->recordings, "kit", 1);
    json_put_string(kit->recordings, "version", ACCEL_VERSION);
    kit->verdicts = json_put_array(kit->recordings, "verdicts");
    kit->profiles = json_put_object(kit->recordings, "profiles");
    kit->runs = json_put_array(kit->recordings, "runs");
}

const char *record_profile(struct kit *kit, const char *name, const struct json *profile)
{
    if (!at(profile, "devices"))
        return NULL;
    const char *path = formatted("%s/%s.json", kit->work, name);
    json_put(kit->profiles, name, profile);
    return save_json(profile, path) ? path : NULL;
}

bool recordings_save(const struct kit *kit)
{
    struct arena arena = {0};
    struct json *copy = json_new(JSON_TYPE_OBJECT, &arena);
    anonymize(copy, kit->recordings);
    const bool saved = !kit->arena.exhausted && save_json(copy, kit->output);
    arena_free(&arena);
    return saved;
}
