#include "model/zip.h"

#include "os/file.h"

#include <inttypes.h>

enum {
    LOCAL_HEADER = 0x04034B50,
    DIRECTORY_ENTRY = 0x02014B50,
    END_RECORD = 0x06054B50,
    WIDE_END_RECORD = 0x06064B50,
    WIDE_END_LOCATOR = 0x07064B50,
    LOCAL_BYTES = 30,
    ENTRY_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    LONGEST_COMMENT = 0xFFFF,
    WIDE_SIZES_FIELD = 1,
    MAX_RECORDS = 400000,
};

static void expect_signature(struct reading *reading, uint64_t at, uint32_t signature)
{
    if (reading_number(reading, at, 4) != signature)
        reading_fail_damaged(reading, at, "the zip archive's index points at no record");
}

static uint64_t find_end_record(struct reading *reading)
{
    const uint64_t last = reading->size - MIN(reading->size, END_BYTES);
    uint64_t found = UINT64_MAX;
    if (reading_number(reading, last, 4) == END_RECORD)
        return last;
    for (uint64_t at = last - MIN(last, LONGEST_COMMENT); at < last; at++)
        found = reading_number(reading, at, 4) == END_RECORD ? at : found;
    if (found == UINT64_MAX)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_TRUNCATED_FILE,
                     "truncated: it ends at byte %" PRIu64 ", without a zip archive's index",
                     reading->size);
    return found;
}

/* Each of these that does not fit in 32 bits is in an extra field, in this order. */
static void read_wide_values(struct reading *reading, uint64_t at, uint64_t end, uint64_t values[3])
{
    while (at + 4 <= end && reading_number(reading, at, 2) != WIDE_SIZES_FIELD)
        at += 4 + reading_number(reading, at + 2, 2);
    at += 4;
    for (int i = 0; i < 3 && at + 8 <= end; i++) {
        if (values[i] == UINT32_MAX) {
            values[i] = reading_number(reading, at, 8);
            at += 8;
        }
    }
}

/* Returns where the next one starts. */
static uint64_t read_entry(struct reading *reading, uint64_t at, struct zip_entry *entry)
{
    expect_signature(reading, at, DIRECTORY_ENTRY);
    const uint64_t name_bytes = reading_number(reading, at + 28, 2);
    const uint64_t extra = at + ENTRY_BYTES + name_bytes;
    const uint64_t comment = extra + reading_number(reading, at + 30, 2);
    const uint64_t next = comment + reading_number(reading, at + 32, 2);
    uint64_t values[] = {reading_number(reading, at + 24, 4), reading_number(reading, at + 20, 4),
                         reading_number(reading, at + 42, 4)};
    entry->compressed = reading_number(reading, at + 10, 2);
    entry->checksum = (uint32_t)reading_number(reading, at + 16, 4);
    entry->name = reading_text(reading, at + ENTRY_BYTES, name_bytes);
    read_wide_values(reading, extra, comment, values);
    entry->bytes = values[0];
    entry->header_offset = values[2];
    return next;
}

void zip_open(struct reading *reading, struct zip *zip)
{
    const uint64_t end = find_end_record(reading);
    uint64_t count = reading_number(reading, end + 10, 2),
             at = reading_number(reading, end + 16, 4);
    if (end >= LOCATOR_BYTES &&
        reading_number(reading, end - LOCATOR_BYTES, 4) == WIDE_END_LOCATOR) {
        const uint64_t wide = reading_number(reading, end - LOCATOR_BYTES + 8, 8);
        expect_signature(reading, wide, WIDE_END_RECORD);
        count = reading_number(reading, wide + 32, 8);
        at = reading_number(reading, wide + 48, 8);
    }
    if (count > reading->size / ENTRY_BYTES)
        reading_fail_damaged(reading, end, "the zip archive counts more records than it can hold");
    if (count > MAX_RECORDS)
        reading_fail_limit(reading, "records in a zip archive", MAX_RECORDS);
    *zip = (struct zip){.entries = reading_alloc(reading, count, sizeof *zip->entries),
                        .count = count};
    FOR_EACH(entry, zip->entries, zip->count)
        at = read_entry(reading, at, entry);
}

const struct zip_entry *zip_find(const struct zip *zip, const char *pattern)
{
    FOR_EACH(entry, zip->entries, zip->count)
        if (os_matches(pattern, entry->name, MATCH_PATH))
            return entry;
    return NULL;
}

uint64_t zip_locate(struct reading *reading, const struct zip_entry *entry)
{
    const uint64_t at = entry->header_offset;
    if (entry->compressed)
        reading_fail(
            reading, ACCEL_ERROR_INPUT, REASON_UNSUPPORTED_FORMAT,
            "a zip archive in which %.100s is compressed; pass the file as PyTorch saved it",
            entry->name);
    expect_signature(reading, at, LOCAL_HEADER);
    const uint64_t start = at + LOCAL_BYTES + reading_number(reading, at + 26, 2) +
                           reading_number(reading, at + 28, 2);
    reading_require(reading, start, entry->bytes);
    return start;
}

bool zip_is_intact(const struct zip_entry *entry, const char *bytes)
{
    const uint32_t polynomial = 0xEDB88320; /* CRC-32's, lowest bit first */
    uint32_t table[256], sum = UINT32_MAX;
    for (uint32_t byte = 0; byte < LENGTH(table); byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? polynomial : 0);
    }
    for (uint64_t i = 0; i < entry->bytes; i++)
        sum = sum >> 8 ^ table[(sum ^ (uint8_t)bytes[i]) & 0xFF];
    return !entry->checksum || entry->checksum == ~sum;
}
