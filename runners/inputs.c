#include "runners/inputs.h"

#include "core/fields.h"
#include "os/file.h"
#include "runners/npy.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* It is read once, and kept until the worker ends. */
static const struct npy_file *users_file(struct runner_job *job)
{
    static struct npy_file file;
    static char *bytes;
    char path[PATH_BYTES];
    size_t size;
    if (bytes)
        return &file;
    const int error =
        os_read_file(runner_path(job, "input_path", path), MAX_NPY_BYTES, &bytes, &size);
    const char *problem = error == EFBIG ? "it is larger than the limit of 1 GiB"
                          : error        ? strerror(error)
                                         : npy_parse((const uint8_t *)bytes, size, &file);
    if (problem)
        runner_fail(job, "%s: %s", path_ending(path), problem);
    return &file;
}

void inputs_describe_file(struct runner_job *job)
{
    const struct npy_file *file = users_file(job);
    struct json *list = json_put_array(job->answer, "arrays");
    FOR_EACH(array, file->arrays, file->count) {
        struct json *item = json_put_object(list, NULL);
        json_put_string(item, "name", array->name);
        fields_put_dims(item, "shape", array->dims, array->rank);
    }
}

static const struct npy_array *array_named(struct runner_job *job, const char *name, size_t count)
{
    const struct npy_file *file = users_file(job);
    FOR_EACH(array, file->arrays, file->count)
        if (strcmp(array->name, name) == 0 && array->count >= count)
            return array;
    runner_fail(job, "the input file's %s is too small for this model", name);
}

/* This is SplitMix64, scaled to lie in [0, 1). */
static double random_at(uint64_t position)
{
    uint64_t bits = position * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/* This is the Box-Muller transform. */
static double normal_at(uint64_t position)
{
    return sqrt(-2 * log(1 - random_at(position))) * cos(2 * M_PI * random_at(~position));
}

void inputs_fill(struct runner_job *job, size_t position, struct element_type type, void *data,
                 size_t count)
{
    const struct json *input = json_item(json_get(job->request, "inputs"), position);
    const struct json *shape = json_get(input, "shape");
    const char *name = json_text(json_get(input, "array"));
    const struct npy_array *array = name ? array_named(job, name, count) : NULL;
    const bool counts = json_is(json_get(input, "counts"), JSON_TYPE_TRUE);
    const size_t length = (size_t)json_integer_or(json_item(shape, json_length(shape) - 1), 1);
    const double low = json_number(json_get(input, "low")),
                 high = json_number(json_get(input, "high"));
    const bool is_normal = json_is(json_get(input, "normal"), JSON_TYPE_TRUE);
    const uint64_t first = (uint64_t)(json_integer_or(json_get(input, "seed"), 0) + 1) << 40;
    const size_t sample = (size_t)json_integer_or(json_get(job->request, "sample"), 0);
    const size_t skipped = array && count ? sample % (array->count / count) * count : 0;
    for (size_t i = 0; i < count; i++)
        element_write(type, data, i,
                      array       ? npy_value(array, skipped + i)
                      : counts    ? (double)(i % length)
                      : is_normal ? normal_at(first + i)
                                  : low + (high - low) * random_at(first + i));
}
