#include "core/profile_json.h"
#include "store/fleet_files.h"
#include "tests/support/support.h"

#define CPU(rest) "{\"schema\": 1, \"devices\": [{\"id\": \"cpu0\", \"kind\": \"cpu\", " rest "}]}"
#define ROUTE(rest) CPU("\"routes\": [{\"api\": \"native\", " rest "}]")

static json_t *reread(const char *path)
{
    struct accel_profile *profile;
    struct accel_error error;
    if (profile_read_file(path, &profile, &error))
        fail_msg("%s", error.message);
    char *text = accel_profile_format(profile, ACCEL_FORMAT_JSON, 0);
    json_t *json = parse_json(text);
    accel_free(text);
    accel_profile_free(profile);
    return json;
}

TEST(a_hand_written_profile_is_filled_in)
{
    json_t *json = reread("tests/data/laptop.json");
    assert_json(json, "complete", "true");
    assert_json(json, "devices.0.routes.0.precisions", "{'fp32':'native','int8':'native'}");
    assert_json(json, "devices.1.shares_host_memory", "true");
    assert_json(json, "devices.2.shares_host_memory", "false");
    assert_json(json, "devices.2.memory_bytes", "6000000000");
    assert_json(json, "devices.2.routes.0.state", "ready");
    assert_json(json, "devices.2.routes.1.index", "1");
    assert_json(json, "devices.2.routes.1.startup_ms", "null");
}

TEST(what_a_later_release_knows_is_left_out)
{
    static const struct {
        const char *list, *addition;
        bool warns;
    } additions[] = {
        {"apis", "{\"api\": \"metal\", \"state\": \"absent\"}", false},
        {"devices", "{\"id\": \"tpu0\", \"kind\": \"tpu\", \"routes\": []}", true},
        {"devices.0.routes", "{\"api\": \"metal\"}", true},
        {"devices.0.routes", "{\"api\": \"vulkan\", \"state\": \"busy\"}", true},
        {"devices.0.routes.0.scores", "{\"kernel\": \"matmul\", \"precision\": \"fp8\"}", false},
    };
    json_t *clean = reread("tests/data/zen5.json");
    FOR_EACH(each, additions, LENGTH(additions)) {
        json_t *later = parse_json(read_file("tests/data/zen5.json", NULL));
        for (int i = 0; i < API_COUNT; i++)
            json_array_insert(json_at(later, each->list), 0, parse_json(each->addition));
        assert_int_equal(json_dump_file(later, scratch("later.json"), 0), 0);
        json_t *read = reread(scratch("later.json"));
        assert_true(json_equal(json_at(read, "devices"), json_at(clean, "devices")));
        assert_true(json_equal(json_at(read, "apis"), json_at(clean, "apis")));
        assert_json(read, "warnings.0.code", each->warns ? "unknown_word" : "(missing)");
    }
}

TEST(files_as_people_save_them_read_like_clean_ones)
{
    static const char *const edits[] = {
        "printf '\\357\\273\\277'; cat",
        "sed 's/$/\\r/'",
        "iconv -t UTF-16",
        "printf '\\376\\377'; iconv -t UTF-16BE",
        "sed 's|^  \"host\"|// a, } comment\\n/* \"b\" */ &|'",
        "sed 's/\\([0-9]\\)}/\\1,}/'",
        "sed 's/: /:\\xc2\\xa0/'",
    };
    json_t *clean = reread("tests/data/laptop.json");
    for (size_t i = 0; i < LENGTH(edits); i++) {
        const char *path = scratch("edited.json");
        assert_int_equal(shell("{ %s; } <tests/data/laptop.json >%s", edits[i], path).status, 0);
        assert_int_not_equal(shell("cmp tests/data/laptop.json %s", path).status, 0);
        assert_true(json_equal(reread(path), clean));
    }
    assert_json(
        reread(write_text("p.json", CPU("\"name\": \"Core\xC2\xAE // 7,]\", \"routes\": []"))),
        "devices.0.name", "Core\xC2\xAE // 7,]");
}

TEST(mistakes_are_named_with_their_place)
{
    static const char *const cases[][2] = {
        {" \n", "the file is empty"},
        {"{\"schema\": 1,\n \"devices\": [", "truncated at line 2"},
        {"{\"schema\": 1\n \"devices\": []}", "not valid JSON at line 2"},
        {"[]", "the top level: expected an object"},
        {"{\"devices\": []}", "\"schema\" is missing"},
        {"{\"schema\": 2, \"devices\": []}", "a newer accel-probe"},
        {"{\"schema\": 1, \"devices\": {}}", "devices: expected an array"},
        {"{\"schema\": 1, \"devices\": [{\"id\": \" \"}]}", "devices[0].id: expected a string"},
        {CPU("\"name\": \"x\""), "devices[0]: \"routes\" is missing"},
        {CPU("\"memory_bytes\": \"8 GB\", \"routes\": []"),
         "devices[0].memory_bytes: expected a number"},
        {CPU("\"routes\": [{\"api\": \"cdua\"}]"),
         "routes[0].api: unknown value 'cdua'; did you mean 'cuda'?"},
        {CPU("\"routes\": []}, {\"id\": \"cpu0\", \"kind\": \"cpu\", \"routes\": []"),
         "two devices"},
        {ROUTE("\"peaks\": {\"fp32_gflops\": -1}"), "peaks.fp32_gflops: expected a number"},
        {ROUTE("\"scores\": [{\"kernel\": \"matmul\", \"seconds\": 1}]"), "scores[0].shape"},
        {ROUTE("\"scores\": [{\"kernel\": \"launch\", \"seconds\": 0}]"), "scores[0].seconds"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct accel_profile *profile;
        struct accel_error error;
        assert_int_equal(profile_read_file(write_text("bad.json", cases[i][0]), &profile, &error),
                         ACCEL_ERROR_INPUT);
        assert_null(profile);
        assert_contains(error.message, "bad.json: ");
        assert_contains(error.message, cases[i][1]);
    }
}

TEST(a_misspelt_key_warns_and_a_new_one_does_not)
{
    json_t *json =
        reread(write_text("p.json", ROUTE("\"peaks\": {\"fp32_gflop\": 5, \"watts\": 9}")));
    assert_int_equal(json_array_size(json_at(json, "warnings")), 1);
    assert_contains(json_shown(json, "warnings.0.message"), "did you mean 'fp32_gflops'");
}

TEST(scores_of_another_suite_give_way_to_its_peaks)
{
    assert_int_equal(shell("sed 's/\"suite\": *[0-9]*/\"suite\": 999/' tests/data/zen5.json >%s",
                           scratch("p.json"))
                         .status,
                     0);
    json_t *json = reread(scratch("p.json"));
    assert_json(json, "devices.0.routes.0.scores", "[]");
    assert_true(json_number_at(json, "devices.0.routes.0.peaks.fp32_gflops") > 0);
    assert_json(json, "warnings.0.code", "other_suite");
}

TEST(an_endless_profile_is_refused)
{
    struct accel_profile *profile;
    struct accel_error error;
    assert_int_equal(profile_read_file("/dev/zero", &profile, &error), ACCEL_ERROR_INPUT);
    assert_string_equal(error.code, "too_large");
}

RUN_TESTS(T(a_hand_written_profile_is_filled_in), T(what_a_later_release_knows_is_left_out),
          T(files_as_people_save_them_read_like_clean_ones), T(mistakes_are_named_with_their_place),
          T(a_misspelt_key_warns_and_a_new_one_does_not),
          T(scores_of_another_suite_give_way_to_its_peaks), T(an_endless_profile_is_refused))
