/* Turns JSON values into text. */
#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4096, INDENT = 2 };

struct json_writer {
    char *text;
    size_t length, capacity;
    enum json_style style;
    bool failed;
};

/* Lengthens the text, and returns the new part, or NULL if memory is short. */
static char *extend(struct json_writer *writer, size_t bytes)
{
    if (writer->failed)
        return NULL;
    if (bytes > writer->capacity - writer->length) {
        const size_t capacity = MAX(2 * (writer->length + bytes), FIRST_CAPACITY);
        char *text = realloc(writer->text, capacity);
        writer->failed = !text;
        if (!text)
            return NULL;
        writer->text = text;
        writer->capacity = capacity;
    }
    writer->length += bytes;
    return writer->text + writer->length - bytes;
}

static void write_bytes(struct json_writer *writer, const char *bytes, size_t count)
{
    char *place = extend(writer, count);
    if (place)
        memcpy(place, bytes, count);
}

static void write_text(struct json_writer *writer, const char *text)
{
    write_bytes(writer, text, strlen(text));
}

static void write_line_break(struct json_writer *writer, size_t depth)
{
    char *place = writer->style == JSON_STYLE_INDENTED ? extend(writer, 1 + depth * INDENT) : NULL;
    if (place) {
        *place = '\n';
        memset(place + 1, ' ', depth * INDENT);
    }
}

/* Returns the length of the character at `at`, or 0 if it is the end or must be escaped. */
static size_t plain_length(const char *at)
{
    if ((unsigned char)*at < 0x80)
        return *at >= ' ' && *at != '"' && *at != '\\';
    return utf8_take(at, &(uint32_t){0});
}

static void write_escape(struct json_writer *writer, unsigned char byte)
{
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *meaning = strchr(meanings, byte);
    char escape[8];
    write_text(writer, meaning ? SET_TEXT(escape, "\\%c", letters[meaning - meanings])
                               : SET_TEXT(escape, "\\u%04X", byte < ' ' ? byte : 0xFFFD));
}

static void write_string(struct json_writer *writer, const char *at)
{
    write_text(writer, "\"");
    while (*at) {
        const char *start = at;
        for (size_t length; (length = plain_length(at));)
            at += length;
        write_bytes(writer, start, (size_t)(at - start));
        if (*at)
            write_escape(writer, (unsigned char)*at++);
    }
    write_text(writer, "\"");
}

/* A real always has a fraction or an exponent, so that it is read back as a real: 2.0, 1e-7, 1.5e9.
 * printf's decimal point depends on the locale, so only its digits are used. */
static void write_real(struct json_writer *writer, double value)
{
    char text[48];
    snprintf(text, sizeof text, "%.*g", writer->style == JSON_STYLE_PRECISE ? 12 : 6, value);
    const size_t whole = strspn(text, "-0123456789");
    const char *fraction = text + whole + strcspn(text + whole, "0123456789e");
    const char *exponent = fraction + strcspn(fraction, "e");
    write_bytes(writer, text, whole);
    if (exponent > fraction) {
        write_text(writer, ".");
        write_bytes(writer, fraction, (size_t)(exponent - fraction));
    } else if (!*exponent) {
        write_text(writer, ".0");
    }
    if (*exponent) {
        write_text(writer, exponent[1] == '-' ? "e-" : "e");
        write_text(writer, exponent + strspn(exponent, "e+-0"));
    }
}

static void write_value(struct json_writer *writer, const struct json *value, size_t depth);

static void write_children(struct json_writer *writer, const struct json *parent, size_t depth)
{
    const bool is_object = parent->type == JSON_TYPE_OBJECT;
    writer->failed |= parent->children->arena->exhausted;
    write_text(writer, is_object ? "{" : "[");
    for (const struct json *child = parent->children->first; child; child = child->next) {
        write_line_break(writer, depth + 1);
        if (is_object) {
            write_string(writer, child->key);
            write_text(writer, writer->style == JSON_STYLE_INDENTED ? ": " : ":");
        }
        write_value(writer, child, depth + 1);
        if (child->next)
            write_text(writer, ",");
        else
            write_line_break(writer, depth);
    }
    write_text(writer, is_object ? "}" : "]");
}

static void write_value(struct json_writer *writer, const struct json *value, size_t depth)
{
    char digits[24];
    switch (value->type) {
    case JSON_TYPE_NULL:
        write_text(writer, "null");
        break;
    case JSON_TYPE_FALSE:
        write_text(writer, "false");
        break;
    case JSON_TYPE_TRUE:
        write_text(writer, "true");
        break;
    case JSON_TYPE_INTEGER:
        snprintf(digits, sizeof digits, "%" PRId64, value->integer);
        write_text(writer, digits);
        break;
    case JSON_TYPE_REAL:
        write_real(writer, value->real);
        break;
    case JSON_TYPE_STRING:
        write_string(writer, value->text);
        break;
    case JSON_TYPE_ARRAY:
    case JSON_TYPE_OBJECT:
        write_children(writer, value, depth);
        break;
    }
}

char *json_write(const struct json *value, enum json_style style)
{
    struct json_writer writer = {.style = style};
    if (!value)
        return NULL;
    write_value(&writer, value, 0);
    write_bytes(&writer, "\n", sizeof "\n");
    if (!writer.failed)
        return writer.text;
    free(writer.text);
    return NULL;
}
