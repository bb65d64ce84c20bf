/* What torch.save and TorchScript write: a zip archive of pickles, or, before 1.6, bare pickles. */
#include "model/formats.h"

#include "model/names.h"
#include "model/pytorch/collect.h"

#include <string.h>

enum { PROTO = 0x80, OLDEST_PROTOCOL = 2, NEWEST_PROTOCOL = 5, LONGEST_MAGIC_PICKLE = 32 };

static const char legacy_magic[] = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

bool pytorch_recognizes_zip(const struct zip *zip)
{
    return zip_find(zip, "*/data.pkl");
}

bool pytorch_recognizes_legacy(const uint8_t *head, size_t length)
{
    /* Other formats begin with a length, whose first two bytes can be these by chance. */
    return length > 2 && head[0] == PROTO && head[1] >= OLDEST_PROTOCOL &&
           head[1] <= NEWEST_PROTOCOL && head[2] >= '(' &&
           !(length > 8 && memcmp(head + 4, "\0\0\0\0{", 5) == 0);
}

/* The storages of NAME.pkl are the records NAME/KEY. */
static void check_records(struct reading *reading, const struct zip *zip, const char *pickle_name,
                          const struct pickle *pickle)
{
    const size_t stem = strlen(pickle_name) - strlen(".pkl");
    struct names records = {0};
    FOR_EACH(entry, zip->entries, zip->count)
        if (strncmp(entry->name, pickle_name, stem) == 0 && entry->name[stem] == '/')
            names_put(reading, &records, entry->name + stem + 1, entry);
    FOR_EACH(storage, pickle->persistent, pickle->persistent_count) {
        uint64_t bytes;
        const char *key = rebuild_storage(reading, *storage, &bytes);

        if (key && !names_get(&records, key))
            reading_fail_damaged(reading, (*storage)->offset,
                                 "the archive lacks the tensor data '%.60s'", key);
    }
}

static void list_record(struct reading *reading, const struct zip *zip, const char *pattern,
                        struct stored_tensors *tensors)
{
    const struct zip_entry *entry = zip_find(zip, pattern);
    if (!entry)
        return;
    const uint64_t start = zip_locate(reading, entry);
    const struct pickle pickle = pickle_read(reading, start, start + entry->bytes);
    check_records(reading, zip, entry->name, &pickle);
    checkpoint_list(reading, pickle.root, tensors);
}

static double bytes_from(const struct stored_tensors *tensors, size_t first)
{
    double bytes = 0;
    for (size_t i = first; i < tensors->count; i++)
        bytes += tensors->items[i].bytes;
    return bytes;
}

static void list_archive(struct reading *reading, const struct zip *zip,
                         struct stored_tensors *tensors)
{
    const size_t first = tensors->count;
    list_record(reading, zip, "*/data.pkl", tensors);

    /* Freezing turns a TorchScript module's weights into constants. Otherwise these are few. */
    struct stored_tensors constants = {0};
    list_record(reading, zip, "*/constants.pkl", &constants);
    if (bytes_from(&constants, 0) > bytes_from(tensors, first))
        FOR_EACH(constant, constants.items, constants.count)
            *weights_add(reading, tensors) = *constant;
}

/* After the object come the storages' keys, and then each storage behind a count of 8 bytes. */
static void check_legacy_data(struct reading *reading, const struct pickle *object)
{
    uint64_t at = pickle_read(reading, object->end, reading->size).end, bytes;
    struct names seen = {0};
    FOR_EACH(storage, object->persistent, object->persistent_count) {
        const char *key = rebuild_storage(reading, *storage, &bytes);
        if (!key || names_get(&seen, key))
            continue;
        names_put(reading, &seen, key, storage);
        reading_require(reading, at, sizeof(uint64_t) + bytes);
        at += sizeof(uint64_t) + bytes;
    }
}

static void list_legacy(struct reading *reading, struct stored_tensors *tensors)
{
    struct pickle pickle = pickle_read(reading, 0, reading->size);
    if (pickle.end <= LONGEST_MAGIC_PICKLE &&
        memmem(reading_bytes(reading, 0, pickle.end), pickle.end, legacy_magic,
               strlen(legacy_magic))) {
        for (int i = 0; i < 3; i++) /* a version, facts about the machine, and the object */
            pickle = pickle_read(reading, pickle.end, reading->size);
        check_legacy_data(reading, &pickle);
    }
    checkpoint_list(reading, pickle.root, tensors);
}

void pytorch_list_tensors(struct reading *reading, const struct zip *zip,
                          struct stored_tensors *tensors)
{
    const size_t first = tensors->count;
    if (zip)
        list_archive(reading, zip, tensors);
    else
        list_legacy(reading, tensors);
    if (tensors->count == first)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_NO_WEIGHTS,
                     "a Python pickle with no model's tensors in it; save the model with "
                     "torch.save(model.state_dict(), path)");
    tensors->in_model_order = true;
}
