#include "model/digest.h"

#include "base/text.h"

void digest_tensors(struct reading *reading, const struct stored_tensors *tensors)
{
    uint64_t sum = 0;
    FOR_EACH(tensor, tensors->items, tensors->count) {
        uint64_t hash = HASH_START;
        hash_mix_text(&hash, tensor->name);
        hash_mix_text(&hash, tensor->type);
        hash_mix_shape(&hash, &tensor->shape);
        sum += hash;
    }
    hash_mix(&reading->digest, &sum, sizeof sum);
}

static uint64_t hash_of_json(const struct json *json, const char *ignored)
{
    uint64_t hash = HASH_START, sum = 0;
    JSON_FOR_MEMBERS(part, json) {
        if (list_has(ignored, part->key))
            continue;
        uint64_t member = hash_of_json(part, ignored);
        hash_mix_text(&member, part->key);
        sum += member;
    }
    JSON_FOR_ITEMS(part, json)
        hash_mix_number(&hash, (int64_t)hash_of_json(part, ignored));
    const double number = json_is(json, JSON_TYPE_TRUE) ? 1 : json_number_or(json, 0);
    hash_mix(&hash, &sum, sizeof sum);
    hash_mix(&hash, &number, sizeof number);
    hash_mix_text(&hash, json_is(json, JSON_TYPE_STRING) ? json_text(json) : "");
    return hash;
}

void digest_json(struct reading *reading, const struct json *json, const char *ignored)
{
    hash_mix_number(&reading->digest, (int64_t)hash_of_json(json, ignored));
}
