/* Our reader of JSON against Jansson's. */
#include "core/fields.h"
#include "tests/support/support.h"

static void assert_same(const struct tree *a, const struct tree *b)
{
    assert_int_equal(a->type, b->type);
    assert_int_equal(a->count, b->count);
    assert_string_equal(a->key ? a->key : "", b->key ? b->key : "");
    if (tree_text(a))
        assert_string_equal(a->text, b->text);
    if (!isnan(tree_number(a)))
        assert_int_equal(a->integer, b->integer); /* or a real's bits */
    for (a = a->count ? a->first : NULL, b = a ? b->first : NULL; a; a = a->next, b = b->next)
        assert_same(a, b);
}

/* Returns whether it is JSON. */
static bool read_both_ways(const char *text, size_t length)
{
    struct arena arena = {0};
    json_t *json = json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL);
    const struct tree *tree = tree_parse(text, length, &arena);
    if (!tree != !json)
        fail_msg("only one reader takes %s", text);
    if (tree) {
        json_t *own = tree_to_json(tree, NULL);
        assert_same(tree, tree_from_json(json, &arena));
        assert_true(json_equal(own, json));
        json_decref(own);
    }
    json_decref(json);
    arena_free(&arena);
    return tree;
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

TEST(a_late_repeat_of_a_key_is_found_in_converting)
{
    const char *text = "{", *repeated = NULL;
    struct arena arena = {0};
    for (int i = 0; i < 100; i++)
        text = formatted("%s\"k%d\": 0, ", text, i);
    text = formatted("%s\"k90\": 1}", text);
    assert_null(tree_to_json(tree_parse(text, strlen(text), &arena), &repeated));
    assert_string_equal(repeated, "k90");
    arena_free(&arena);
}

TEST(deep_nesting_is_refused)
{
    static char text[1 << 20];
    struct arena arena = {0};
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    assert_null(tree_parse(text, sizeof text, &arena));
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
        json_t *json = fields_write(json_object(), fields, &written);
        assert_int_equal(
            fields_read(tree_from_json(json, &arena), fields, &read, &(struct json_place){0}),
            ACCEL_OK);
        assert_number(read.at, written.at);
        json_decref(json);
        arena_free(&arena);
    }
}

RUN_TESTS(T(spoilt_documents_are_read_or_refused_as_jansson_does), T(numbers_have_janssons_values),
          T(extreme_numbers_are_read_or_refused_as_jansson_does),
          T(a_late_repeat_of_a_key_is_found_in_converting), T(deep_nesting_is_refused),
          T(times_survive_a_round_trip))
