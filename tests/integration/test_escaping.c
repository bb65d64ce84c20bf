/* Names from models, drivers and profiles stay text in every format. */
#include "core/profile.h"
#include "tests/stress/samples.h"
#include "tests/support/machine.h"

#include "base/text.h"

#include <regex.h>

#define EUROS "\xE2\x82\xAC\xE2\x82\xAC\xE2\x82\xAC\xE2\x82\xAC\xE2\x82\xAC\xE2\x82\xAC"
/* For a shell, a page, printf and a terminal: ESC, CSI and a right-to-left override. */
#define CODE "'$(>ran)`>ran`\"<evil>&evil%n%s\033[2J\xC2\x9B\xE2\x80\xAE\\"
/* So long that fields cut it, within a character. */
#define LONG_NAME "x" EUROS EUROS EUROS EUROS EUROS EUROS EUROS EUROS EUROS

static int checked[FORMAT_COUNT];

static void assert_lacks(const char *text, const char *part)
{
    if (strstr(text, part))
        fail_msg("\"%s\" in:\n%s", part, text);
}

static void assert_printable(const char *text)
{
    json_t *as_utf8 = json_string(text);
    assert_non_null(as_utf8);
    json_decref(as_utf8);
    for (char control[2] = "\1"; control[0] < ' '; control[0]++)
        if (control[0] != '\n')
            assert_lacks(text, control);
    assert_lacks(text, "\xC2\x9B");
    assert_lacks(text, "\xE2\x80\xAE");
    assert_lacks(text, "\nforged");
}

static void check_json(const char *text)
{
    assert_lacks(json_shown(parse_json(text), ""), "\\u001B");
}

static void check_html(const char *text)
{
    assert_lacks(text, "<evil");
    assert_lacks(text, "&evil");
    assert_lacks(text, "`\"");
    assert_lacks(text, "'$(");
}

static void check_labels(const char *text)
{
    regex_t form;
    assert_int_equal(regcomp(&form,
                             "^(#[^\n]*\n){2}([a-z.-]+/[A-Za-z0-9][A-Za-z0-9._-]*=[0-9]+\n)*$",
                             REG_EXTENDED | REG_NOSUB),
                     0);
    const bool fits = regexec(&form, text, 0, NULL, 0) == 0;
    regfree(&form);
    if (!fits)
        fail_msg("these are not labels:\n%s", text);
}

static void check_env(const char *text, const struct accel_ranking *ranking)
{
    struct accel_choice choice = {.size = sizeof choice};
    if (accel_ranking_choice(ranking, &choice))
        return;
    const struct outcome outcome =
        shell("cd %s && eval \"$(cat %s)\" && test ! -e ran && "
              "printf '%%s|' \"$ACCEL_NAME\" \"$ACCEL_HOST\" \"$ACCEL_SETTINGS\"",
              scratch(""), write_text("env", text));
    assert_string_equal(outcome.err, "");
    assert_string_equal(outcome.out,
                        formatted("%s|%s|%s|", choice.name, choice.host, choice.settings));
    parse_json(choice.settings);
}

static void check_and_free(struct values *values)
{
    static const unsigned flags[] = {ACCEL_TEXT_VERBOSE | ACCEL_TEXT_EXPLAIN, 0, ACCEL_TEXT_BRIEF};
    for (int i = 0; i < VALUE_COUNT * FORMAT_COUNT; i++) {
        const int value = i % VALUE_COUNT, format = i / VALUE_COUNT;
        FOR_EACH(flag, flags, format == ACCEL_FORMAT_TEXT ? LENGTH(flags) : 1) {
            char *text = values_format(values, value, format, *flag);
            if (!text)
                continue;
            assert_printable(text);
            if (format == ACCEL_FORMAT_JSON)
                check_json(text);
            if (format == ACCEL_FORMAT_HTML)
                check_html(text);
            if (format == ACCEL_FORMAT_LABELS)
                check_labels(text);
            if (format == ACCEL_FORMAT_ENV)
                check_env(text, values->ranking);
            checked[format] += strstr(text, "evil") != NULL;
            accel_free(text);
        }
    }
    values_free(values);
}

/* Every value that the options lead to must have JSON, in which no bad UTF-8 had to be replaced. */
static void check_all(const char *model, struct accel_options options)
{
    struct values values = {0};
    if (accel_inspect(&AT_PATH(model), NULL, &values.workload, &values.error))
        fail_msg("%s", values.error.message);
    assert_in_range(accel_select(&AT_PATH(model), 1, &options, &values.ranking, &values.error),
                    ACCEL_OK, ACCEL_ERROR_NO_CANDIDATE);
    if (!accel_list(&options, &values.profile, NULL))
        assert_int_equal(accel_diagnose(values.profile, NULL, &values.diagnosis, NULL), ACCEL_OK);
    const void *const made[] = {values.profile, values.workload, values.ranking, values.diagnosis};
    for (int value = 0; value < (int)LENGTH(made); value++) {
        char *json = values_format(&values, value, ACCEL_FORMAT_JSON, 0);
        assert_true(json ? !strstr(json, "\\uFFFD") : !made[value]);
        accel_free(json);
    }
    check_and_free(&values);
}

/* But for labels, which hold no name of a machine's. */
static void assert_each_format_met_it(void)
{
    for (int format = 0; format < FORMAT_COUNT; format++)
        if (!checked[format] && format != ACCEL_FORMAT_LABELS)
            fail_msg("the name is in no output of format %d", format);
    memset(checked, 0, sizeof checked);
}

TEST(in_each_kind_of_model_and_its_path)
{
    static const char *const names[] = {CODE "\xFF", LONG_NAME};
    FOR_EACH(name, names, LENGTH(names))
        for (const char *const *model = sample_models(*name); *model; model++)
            check_all(*model, OPTIONS(.profile_paths = PATHS("tests/data/laptop.json")));
    assert_each_format_met_it();

    struct values refusal = {0};
    accel_inspect(&AT_PATH(CODE "\nforged"), NULL, &refusal.workload, &refusal.error);
    assert_contains(refusal.error.message, "evil");
    check_and_free(&refusal);
    memset(checked, 0, sizeof checked);
}

static const char *saved(const char *name, const json_t *profile)
{
    const char *path = write_text(name, "");
    assert_int_equal(json_dump_file(profile, path, 0), 0);
    return path;
}

static bool is_read_whole(const json_t *json)
{
    struct accel_profile *profile;
    const int status =
        accel_list(&OPTIONS(.profile_paths = PATHS(saved("trial.json", json))), &profile, NULL);
    const bool whole = status == ACCEL_OK && !notes_have(&profile->warnings, REASON_UNKNOWN_WORD) &&
                       profile->api_count == json_array_size(json_object_get(json, "apis"));
    accel_profile_free(profile);
    return whole;
}

/* Puts the name in place of each text or null that may be any text, so also in future fields. */
static void plant(json_t *profile, json_t *part, const char *name)
{
    const char *key;
    size_t index;
    json_t *inner;
    json_array_foreach(part, index, inner)
        plant(profile, inner, name);
    json_object_foreach(part, key, inner) {
        plant(profile, inner, name);
        if (!json_is_string(inner) && !json_is_null(inner))
            continue;
        json_incref(inner);
        json_object_set_new(part, key, json_sprintf("%u%s", random_below(1000), name));
        if (!is_read_whole(profile))
            json_object_set(part, key, inner);
        json_decref(inner);
    }
}

static json_t *with_every_field(const char *path)
{
    struct accel_profile *profile;
    assert_int_equal(accel_list(&OPTIONS(.profile_paths = PATHS(path)), &profile, NULL), ACCEL_OK);
    char *text = accel_profile_format(profile, ACCEL_FORMAT_JSON, 0);
    json_t *json = parse_json(text);
    accel_free(text);
    accel_profile_free(profile);
    return json;
}

TEST(in_each_text_of_a_profile_and_in_a_fleet)
{
    static const char *const names[] = {CODE "\nforged", "\nforged" CODE, LONG_NAME};
    static const char *const runtimes[] = {"any", "all", "pytorch", "litert"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        json_t *profile = with_every_field("tests/data/laptop.json");
        plant(profile, profile, names[i]);
        json_array_append_new(json_at(profile, "devices"), json_pack("{ss}", "kind", names[i]));
        const char *path = saved(formatted("fleet/%s.json", names[i]), profile);
        FOR_EACH(runtime, runtimes, LENGTH(runtimes))
            check_all("@resnet50", OPTIONS(.profile_paths = PATHS(path), .runtime = *runtime));
        check_all("@llama3-8b", OPTIONS(.profile_paths = PATHS(path), .runtime = "llama.cpp"));
        check_all("@resnet50", OPTIONS(.profile_paths = PATHS(path), .max_memory_bytes = 1));
    }
    write_text("fleet/spoilt" CODE "\xFF.json", CODE);
    check_all("@resnet50", OPTIONS(.profile_paths = PATHS(scratch("fleet"))));
    assert_each_format_met_it();
}

static void rename_device(const char *root, const char *driver, const char *const *keys)
{
    const char *name = formatted("%s/lib/%s.so.json", root, driver);
    json_t *script = parse_json(read_file(scratch(name), NULL));
    for (; *keys; keys++)
        json_object_set_new(json_at(script, "devices.0"), *keys, json_string(CODE "\nforged"));
    saved(name, script);
}

TEST(in_what_drivers_say)
{
    const char *root = machine_of("{'vulkan': {'a': {'gflops': 20000}}, 'opencl': {'b': {}}}");
    rename_device(root, "vulkan-a", PATHS("deviceName", "driverName", "driverInfo"));
    rename_device(root, "opencl-b", PATHS("NAME", "VENDOR", "DRIVER_VERSION"));
    check_all("@resnet50", OPTIONS(.devices = "gpu", .apis = "vulkan", .precisions = "fp32",
                                   .budget_ms = 300000));
    check_all("@resnet50", OPTIONS(.cache_mode = ACCEL_CACHE_ONLY));
    struct values all = {0};
    assert_int_equal(accel_list(&OPTIONS(.budget_ms = 300000), &all.profile, NULL), ACCEL_OK);
    check_and_free(&all);
    assert_each_format_met_it();
}

RUN_TESTS(T(in_each_kind_of_model_and_its_path), T(in_each_text_of_a_profile_and_in_a_fleet),
          T(in_what_drivers_say))
