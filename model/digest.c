#include "model/digest.h"

#include "base/text.h"

void digest_tensors(struct reading *reading, const struct stored_tensors *tensors)
{
    uint64_t sum = 0;
    FOR_EACH(tensor, tensors->items, tensors->count) {
        uint64_t hash = HASH_START;
        mix_text(&hash, tensor->name);
        mix_text(&hash, tensor->type);
        mix(&hash, tensor->dims, (size_t)tensor->rank * sizeof *tensor->dims);
        sum += hash;
    }
    mix(&reading->digest, &sum, sizeof sum);
}

static uint64_t hash_of_json(json_t *json, const char *ignored)
{
    uint64_t hash = HASH_START, sum = 0;
    const char *key;
    size_t index;
    json_t *part;
    json_object_foreach(json, key, part) {
        if (list_has(ignored, key))
            continue;
        uint64_t member = hash_of_json(part, ignored);
        mix_text(&member, key);
        sum += member;
    }
    json_array_foreach(json, index, part)
        mix_number(&hash, (int64_t)hash_of_json(part, ignored));
    const double number = json_is_true(json) ? 1 : json_number_value(json);
    mix(&hash, &sum, sizeof sum);
    mix(&hash, &number, sizeof number);
    mix_text(&hash, json_is_string(json) ? json_string_value(json) : "");
    return hash;
}

void digest_json(struct reading *reading, const json_t *json, const char *ignored)
{
    mix_number(&reading->digest, (int64_t)hash_of_json((json_t *)json, ignored));
}
