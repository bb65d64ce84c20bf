#include "tests/fuzz/mutate.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 8, WORD_BYTES = 96, WIRE_VARINT = 0, WIRE_64 = 1, WIRE_LENGTH = 2 };

struct span {
    size_t start, end;
};

static size_t below(struct mutant *mutant, size_t limit)
{
    return limit ? (size_t)rand_r(&mutant->seed) % limit : 0;
}

/* Small, or beside a power of two at which some type or limit ends. */
static uint64_t odd_number(struct mutant *mutant)
{
    static const int powers[] = {8, 10, 16, 20, 31, 32, 40, 53, 62, 63};
    if (below(mutant, 2))
        return below(mutant, 14) - 3;
    const uint64_t number = (1ULL << powers[below(mutant, LENGTH(powers))]) - below(mutant, 2);
    return below(mutant, 6) ? number : -number;
}

static void replace(struct mutant *mutant, struct span old, const void *bytes, size_t size)
{
    const size_t after = mutant->size - old.end;
    if (old.start + size + after > mutant->capacity)
        return;
    memmove(mutant->bytes + old.start + size, mutant->bytes + old.end, after);
    memcpy(mutant->bytes + old.start, bytes, size);
    mutant->size = old.start + size + after;
}

static void take_from_donor(struct mutant *mutant, struct span old, struct span new)
{
    replace(mutant, old, mutant->donor + new.start, new.end - new.start);
}

static void scramble(struct mutant *mutant, struct span span)
{
    uint8_t word[WORD_BYTES] = {0};
    span.end = MIN(span.end, span.start + sizeof word / 2);
    memcpy(word, mutant->bytes + span.start, span.end - span.start);
    replace(mutant, span, word, LLVMFuzzerMutate(word, MAX(span.end - span.start, 1), sizeof word));
}

static void mutate_binary(struct mutant *mutant)
{
    const uint64_t number = odd_number(mutant);
    const size_t width = 1 << below(mutant, 4), at = below(mutant, mutant->size);
    const size_t start = below(mutant, 2) ? at : at / width * width;
    replace(mutant, (struct span){start, MIN(start + width, mutant->size)}, &number, width);
}

/* Text */

static int is_in_string(int byte)
{
    return byte != '"' && byte != '\n' && byte != ':' && byte != ',';
}

/* Some run of such bytes, or an empty span. */
static struct span some_run(struct mutant *mutant, const uint8_t *text, size_t size,
                            int (*fits)(int))
{
    struct span run = {below(mutant, size), 0};
    while (run.start < size && !fits(text[run.start]))
        run.start++;
    for (run.end = run.start; run.end < size && fits(text[run.end]);)
        run.end++;
    while (run.start && fits(text[run.start - 1]))
        run.start--;
    return run;
}

/* From after one of the `openers` to the end of that JSON value or member. */
static struct span some_item(struct mutant *mutant, const uint8_t *text, size_t size,
                             const char *openers)
{
    struct span item = {below(mutant, size), 0};
    while (item.start < size && !strchr(openers, text[item.start++]))
        continue;
    item.end = item.start;
    for (int depth = 0; item.end < size; item.end++) {
        const uint8_t byte = text[item.end];
        depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
        if (depth < 0 || (!depth && byte == ','))
            break;
    }
    return item;
}

static void mutate_text(struct mutant *mutant)
{
    static const char *const values[] = {"null", "true", "false",      "[]",     "{}",
                                         "\"\"", "0.5",  "1e308",      "1e-320", "-1e308",
                                         "1e-9", "1e18", "\"\\u001b\""};
    const char *value = values[below(mutant, LENGTH(values))];
    const uint8_t *text = mutant->bytes, *donor = mutant->donor;
    const size_t size = mutant->size, donor_size = mutant->donor_size;
    const struct span member = some_item(mutant, text, size, ",");
    const struct span given = some_item(mutant, donor, donor_size, ",");
    char number[24];
    switch (below(mutant, 10)) {
    case 0:
        replace(mutant, some_item(mutant, text, size, ":["), value, strlen(value));
        break;
    case 1:
        take_from_donor(mutant, some_item(mutant, text, size, ":"),
                        some_item(mutant, donor, donor_size, ":"));
        break;
    case 2:
        replace(mutant, (struct span){member.start - !!member.start, member.end}, "", 0);
        break;
    case 3:
        take_from_donor(mutant, (struct span){member.end, member.end},
                        (struct span){given.start - !!given.start, given.end});
        break;
    case 4:
        take_from_donor(mutant, some_run(mutant, text, size, is_in_string),
                        some_run(mutant, donor, donor_size, is_in_string));
        break;
    case 5:
        scramble(mutant, some_run(mutant, text, size, isalpha));
        break;
    default:
        replace(mutant, some_run(mutant, text, size, isdigit), number,
                snprintf(number, sizeof number, "%" PRId64, (int64_t)odd_number(mutant)));
    }
}

/* Protocol buffers */

struct wire_field {
    size_t start, after_tag; /* its length, if it has one, lies between the tag and the value */
    struct span value;
    uint64_t tag;
};

static uint64_t take_varint(const uint8_t *bytes, size_t *at, size_t end)
{
    uint64_t number = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        number |= (uint64_t)(bytes[*at] & 0x7F) << shift;
        if (bytes[(*at)++] < 0x80)
            break;
    }
    return number;
}

static void put_varint(struct mutant *mutant, struct span old, uint64_t number)
{
    uint8_t bytes[10], size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = number | 0x80;
    bytes[size++] = number;
    replace(mutant, old, bytes, size);
}

/* False if the span is no message, or has no field with the `tag`, for which 0 is any. */
static bool some_field(struct mutant *mutant, const uint8_t *bytes, struct span message,
                       uint64_t tag, struct wire_field *chosen)
{
    size_t count = 0;
    for (size_t at = message.start; at < message.end;) {
        struct wire_field field = {.start = at};
        field.tag = take_varint(bytes, &at, message.end);
        field.after_tag = at;
        const int wire = field.tag & 7;
        uint64_t size = wire == WIRE_64 ? 8 : 4;
        if (wire == WIRE_VARINT || wire == WIRE_LENGTH)
            size = take_varint(bytes, &at, message.end) * (wire == WIRE_LENGTH);
        if (size > message.end - at || field.tag < 8)
            return false;
        field.value = (struct span){wire == WIRE_VARINT ? field.after_tag : at, at + size};
        at += size;
        const size_t weight = tag && field.tag != tag ? 0 : MIN(at - field.start, 40);
        if (below(mutant, count += weight) < weight)
            *chosen = field;
    }
    return count;
}

/* Goes down to some field, and down the same path in the donor, whose fields then mean the same. */
static void mutate_message(struct mutant *mutant, struct span message, struct span donor, int depth)
{
    struct wire_field field = {0}, given = {0}, inner;
    if (!some_field(mutant, mutant->bytes, message, 0, &field))
        return;
    const bool has_length = (field.tag & 7) == WIRE_LENGTH;
    const size_t size = mutant->size, choice = below(mutant, depth ? 16 : 3);
    some_field(mutant, mutant->donor, donor, choice == 14 ? 0 : field.tag, &given);
    if (choice == 15) {
        replace(mutant, (struct span){field.start, field.value.end}, "", 0);
    } else if (choice >= 12) {
        take_from_donor(mutant,
                        (struct span){field.start, choice == 12 ? field.value.end : field.start},
                        (struct span){given.start, given.value.end});
    } else if ((field.tag & 7) == WIRE_VARINT) {
        put_varint(mutant, field.value, odd_number(mutant));
    } else if (has_length) {
        if (depth < MAX_DEPTH && some_field(mutant, mutant->bytes, field.value, 0, &inner))
            mutate_message(mutant, field.value, given.value, depth + 1);
        else if (choice < 5)
            take_from_donor(mutant, field.value, given.value);
        else if (choice < 8)
            put_varint(mutant, field.value, odd_number(mutant));
        else
            scramble(mutant, field.value);
        put_varint(mutant, (struct span){field.after_tag, field.value.start},
                   field.value.end - field.value.start + mutant->size - size);
    }
}

void mutate(struct mutant *mutant, enum syntax syntax)
{
    if (syntax == SYNTAX_PROTOBUF)
        mutate_message(mutant, (struct span){0, mutant->size}, (struct span){0, mutant->donor_size},
                       0);
    else if (syntax == SYNTAX_TEXT)
        mutate_text(mutant);
    else
        mutate_binary(mutant);
}
