/* Weights in safetensors or PyTorch files, in shards or whole. */
#include "model/digest.h"
#include "model/files.h"
#include "model/formats.h"
#include "model/names.h"

void checkpoint_list_tensors(struct reading *reading, struct stored_tensors *tensors)
{
    const size_t length = MIN(reading->size, HEAD_BYTES);
    const uint8_t *head = reading_bytes(reading, 0, length);
    struct zip zip;
    reading->workload->format = safetensors_recognizes(head, length) ? "safetensors" : "pytorch";
    if (safetensors_recognizes(head, length)) {
        safetensors_list_tensors(reading, tensors);
    } else if (pytorch_recognizes_legacy(head, length)) {
        pytorch_list_tensors(reading, NULL, tensors);
    } else if (zip_recognizes(head, length)) {
        zip_open(reading, &zip);
        pytorch_list_tensors(reading, &zip, tensors);
    } else {
        unsupported_refuse(reading, head, length);
    }
}

static void read_weights(struct reading *reading, const struct stored_tensors *tensors)
{
    reading->part = NULL;
    if (!tensors->count)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_NO_WEIGHTS, "it holds no tensors");
    unsupported_check_adapter(reading, tensors);
    digest_tensors(reading, tensors);
    if (!hf_model_read_beside(reading, tensors))
        weights_estimate(reading, tensors);
}

void checkpoint_read(struct reading *reading)
{
    struct stored_tensors tensors = {0};
    const int shards = files_count_shards(reading);
    if (!shards)
        checkpoint_list_tensors(reading, &tensors);
    for (int nth = 1; nth <= shards; nth++) {
        files_switch(reading, files_name_shard(reading, nth));
        checkpoint_list_tensors(reading, &tensors);
    }
    read_weights(reading, &tensors);
}

void checkpoint_read_index(struct reading *reading, const struct json *index)
{
    struct stored_tensors tensors = {0};
    struct names shards = {0};
    JSON_FOR_MEMBERS(shard, json_get(index, "weight_map")) {
        const char *name = json_text(shard);
        if (name && names_get(&shards, name))
            continue;
        reading->part = NULL;
        if (!name)
            reading_fail(reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE,
                         "weight_map.%.150s: expected a file's name", shard->key);
        names_put(reading, &shards, name, (void *)shard);
        files_switch(reading, name);
        checkpoint_list_tensors(reading, &tensors);
    }
    read_weights(reading, &tensors);
}
