/* Our JSON against that of Jansson, an independent implementation, and the encodings of files. */
#include "core/fields.h"
#include "os/json_file.h"
#include "tests/support/support.h"

static void assert_same(const struct json *ours, json_t *theirs)
{
    static const json_type types[] = {
        [JSON_TYPE_NULL] = JSON_NULL,   [JSON_TYPE_FALSE] = JSON_FALSE,
        [JSON_TYPE_TRUE] = JSON_TRUE,   [JSON_TYPE_INTEGER] = JSON_INTEGER,
        [JSON_TYPE_REAL] = JSON_REAL,   [JSON_TYPE_STRING] = JSON_STRING,
        [JSON_TYPE_ARRAY] = JSON_ARRAY, [JSON_TYPE_OBJECT] = JSON_OBJECT};
    assert_int_equal(types[ours->type], json_typeof(theirs));
    assert_int_equal(json_length(ours), json_array_size(theirs));
    assert_int_equal(json_member_count(ours), json_object_size(theirs));
    assert_int_equal(json_integer_or(ours, 0), json_integer_value(theirs));
    if (json_text(ours))
        assert_string_equal(ours->text, json_string_value(theirs));
    if (json_is_real(theirs))
        assert_memory_equal(&ours->real, &(double){json_real_value(theirs)}, sizeof(double));
    for (size_t i = 0; i < json_length(ours); i++)
        assert_same(json_item(ours, i), json_array_get(theirs, i));
    void *their_member = json_object_iter(theirs);
    JSON_FOR_MEMBERS(member, ours) {
        assert_string_equal(member->key, json_object_iter_key(their_member));
        assert_same(member, json_object_iter_value(their_member));
        their_member = json_object_iter_next(theirs, their_member);
    }
}

static void assert_written(const struct json *json, enum json_style style, const char *expected)
{
    char *text = json_write(json, style);
    assert_non_null(text);
    assert_int_equal(text[strlen(text) - 1], '\n');
    text[strlen(text) - 1] = '\0';
    assert_string_equal(text, expected);
    free(text);
}

static void assert_written_alike(const struct json *ours, const json_t *theirs)
{
    static const size_t flags[] = {[JSON_STYLE_COMPACT] = JSON_COMPACT | JSON_REAL_PRECISION(6),
                                   [JSON_STYLE_INDENTED] = JSON_INDENT(2) | JSON_REAL_PRECISION(6),
                                   [JSON_STYLE_PRECISE] = JSON_COMPACT | JSON_REAL_PRECISION(12)};
    for (enum json_style style = 0; style < LENGTH(flags); style++) {
        char *expected = json_dumps(theirs, flags[style]);
        assert_written(ours, style, expected);
        free(expected);
    }
}

/* Checks that both read the text alike and write it back alike. Returns whether it is JSON. */
static bool read_both_ways(const char *text, size_t length)
{
    struct arena arena = {0};
    json_t *theirs = json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL);
    const struct json *ours = json_parse(text, length, &arena, NULL);
    if (!ours != !theirs)
        fail_msg("only one reader takes %s", text);
    if (ours) {
        assert_same(ours, theirs);
        assert_written_alike(ours, theirs);
    }
    json_decref(theirs);
    arena_free(&arena);
    return ours;
}

static struct json *parsed(const char *text, struct arena *arena)
{
    return json_parse(text, strlen(text), arena, NULL);
}

TEST(spoilt_documents_are_read_or_refused_as_jansson_does)
{
    static const char sound[] =
        "{\"a\": [0, 10, 0.25, 1e-7, 3.5E+2, -4, 12345678901234567, true],\r\n"
        "\t\"b\": {\"a\": null, \"\\u00e9\\\"\": \"\xC3\xA9\\\\\\uD83D\\ude00\\n\", \"c\": [[], "
        "{}, false]}, \"c\": "
        "\"\"}";
    static const char bytes[] = "\"\\{}[]:, 019.-+eEabdtu/\n\x7F\xC3";
    int valid = 0;
    assert_true(read_both_ways(sound, strlen(sound)));
    for (int round = 0; round < 30000; round++) {
        char text[sizeof sound];
        memcpy(text, sound, sizeof sound);
        for (int edits = 1 + round % 2; edits; edits--)
            text[random_below(sizeof sound - 1)] = bytes[random_below(sizeof bytes - 1)];
        valid += read_both_ways(text, round % 16 ? sizeof sound - 1 : random_below(sizeof sound));
    }
    assert_in_range(valid, 1000, 20000);
}

TEST(numbers_have_janssons_values)
{
    for (int round = 0; round < 20000; round++) {
        char text[64];
        const double number = random_below(1 << 30) / 7.0 * pow(10, (int)random_below(50) - 35);
        assert_true(
            read_both_ways(text, snprintf(text, sizeof text, "[%.*g]", 1 + round % 18, number)));
    }
}

TEST(extreme_numbers_are_read_or_refused_as_jansson_does)
{
    const char *const sound[] = {"9223372036854775807",
                                 "-9223372036854775808",
                                 "-0",
                                 "-0.0",
                                 "0e999",
                                 "1e-99999999999999999999",
                                 "4.9e-324",
                                 "1.7976931348623157e308",
                                 formatted("0.%02000de2000", 7),
                                 formatted("1%02000d.5e-2000", 7)};
    const char *const bad[] = {
        "9223372036854775808", "-9223372036854775809", "18446744073709551617", "1e309", "-", "1e+"};
    for (size_t i = 0; i < LENGTH(sound) + LENGTH(bad); i++) {
        const char *text = formatted("[%s]", i < LENGTH(sound) ? sound[i] : bad[i - LENGTH(sound)]);
        assert_int_equal(read_both_ways(text, strlen(text)), i < LENGTH(sound));
    }
}

TEST(a_late_repeat_of_a_key_is_found_in_indexing)
{
    const char *text = "{", *repeated = NULL;
    struct arena arena = {0};
    for (int i = 0; i < 100; i++)
        text = formatted("%s\"k%d\": 0, ", text, i);
    text = formatted("%s\"k90\": 1}", text);
    assert_false(json_index(parsed(text, &arena), &repeated));
    assert_string_equal(repeated, "k90");
    arena_free(&arena);
}

TEST(an_index_finds_every_member_and_item_until_a_change)
{
    struct arena arena = {0};
    struct json *object = json_new(JSON_TYPE_OBJECT, &arena),
                *array = json_put_array(object, "all");
    for (int i = 0; i < 200; i++) {
        json_put_integer(object, formatted("k%d", i), i);
        json_put_integer(array, NULL, i);
    }
    assert_true(json_index(object, &(const char *){NULL}));
    for (int i = 0; i <= 200; i++) {
        assert_int_equal(json_integer_or(json_get(object, formatted("k%d", i)), 200), i);
        assert_int_equal(json_integer_or(json_item(array, i), 200), i);
    }
    json_remove(object, "k7");
    json_put_integer(array, NULL, -1);
    assert_null(json_get(object, "k7"));
    assert_int_equal(json_integer_or(json_item(array, 200), 0), -1);
    arena_free(&arena);
}

TEST(members_keep_their_place_when_others_are_replaced_or_removed)
{
    struct arena arena = {0};
    struct json *json = parsed("{\"a\": 1, \"b\": 2, \"c\": 3, \"d\": 4}", &arena);
    json_put_real(json, "b", NAN);
    json_remove(json, "a");
    json_remove(json, "d");
    json_put_rounded(json, "e", 2.5);
    json_put_rounded(json, "f", 1e19);
    assert_written(json, JSON_STYLE_COMPACT, "{\"b\":null,\"c\":3,\"e\":3,\"f\":1e19}");
    assert_true(json_same(json, parsed("{\"f\":1e19,\"e\":3,\"c\":3,\"b\":null}", &arena)));
    assert_false(json_same(json, parsed("{\"f\":1e19,\"e\":4,\"c\":3,\"b\":null}", &arena)));
    assert_false(json_same(parsed("[1]", &arena), parsed("[1, 2]", &arena)));
    json_put_parsed(json, "g", "{\"cut\": ");
    assert_null(json_write(json, JSON_STYLE_COMPACT));
    arena_free(&arena);
}

TEST(every_byte_of_a_string_is_written_as_valid_json)
{
    for (int byte = 1; byte < 0x80; byte++) {
        const char *text = formatted("[\"\\u%04x\"]", byte);
        assert_true(read_both_ways(text, strlen(text)));
    }
    struct arena arena = {0};
    struct json *array = json_new(JSON_TYPE_ARRAY, &arena);
    json_put_string(array, NULL, "\xC3\xA9 \xE9 \xC3");
    assert_written(array, JSON_STYLE_COMPACT, "[\"\xC3\xA9 \\uFFFD \\uFFFD\"]");
    arena_free(&arena);
}

TEST(other_encodings_are_refused_with_the_cause_and_the_remedy)
{
    static const char *const cases[][3] = {
        {"iconv -f UTF-8 -t CP1252", "invalid_json",
         "line 1, column 15: this is not UTF-8; save the file as UTF-8"},
        {"iconv -f UTF-8 -t UTF-16LE", "invalid_json",
         "unmarked UTF-16 do; save the file as UTF-8"},
        {"iconv -f UTF-8 -t UTF-16BE", "invalid_json",
         "unmarked UTF-16 do; save the file as UTF-8"},
        {"iconv -f UTF-8 -t UTF-32", "invalid_json",
         "UTF-32 and unmarked UTF-16 do; save the file as UTF-8"},
        {"iconv -f UTF-8 -t UTF-16 | head -c 9", "invalid_json",
         "cut short or is not UTF-16; save the file as UTF-8"},
        {"head -c 15", "truncated_file", "truncated at line 1, column 16"},
    };
    const char *clean = write_text("clean.json", "{\"name\": \"Core\xC2\xAE\"}"),
               *path = scratch("edited.json");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct arena arena = {0};
        struct accel_error error;
        const struct json *json;
        assert_int_equal(shell("{ %s; } <%s >%s", cases[i][0], clean, path).status, 0);
        assert_int_equal(json_file_read(path, 1000, &arena, &json, &error), ACCEL_ERROR_INPUT);
        assert_string_equal(error.code, cases[i][1]);
        assert_contains(error.message, cases[i][2]);
        arena_free(&arena);
    }
}

TEST(deep_nesting_is_refused)
{
    static char text[1 << 20];
    struct arena arena = {0};
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    assert_null(json_parse(text, sizeof text, &arena, NULL));
    arena_free(&arena);
}

struct moment {
    double at;
};

TEST(times_survive_a_round_trip)
{
    static const struct field fields[] = {{FIELD(moment, at, TIME)}, {0}};
    for (int round = 0; round < 2000; round++) {
        struct arena arena = {0};
        struct moment written = {random_below(1 << 30) * 7.0}, read = {0};
        const struct json *json =
            fields_write(json_new(JSON_TYPE_OBJECT, &arena), fields, &written);
        assert_int_equal(fields_read(json, fields, &read, &(struct fields_place){0}), ACCEL_OK);
        assert_number(read.at, written.at);
        arena_free(&arena);
    }
}

RUN_TESTS(T(spoilt_documents_are_read_or_refused_as_jansson_does), T(numbers_have_janssons_values),
          T(extreme_numbers_are_read_or_refused_as_jansson_does),
          T(a_late_repeat_of_a_key_is_found_in_indexing),
          T(an_index_finds_every_member_and_item_until_a_change),
          T(members_keep_their_place_when_others_are_replaced_or_removed),
          T(every_byte_of_a_string_is_written_as_valid_json),
          T(other_encodings_are_refused_with_the_cause_and_the_remedy), T(deep_nesting_is_refused),
          T(times_survive_a_round_trip))
