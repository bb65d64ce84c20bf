#include "core/words.h"

#include "core/error.h"
#include "core/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

const char *const api_words[] = {"native", "opencl", "vulkan", "rocm", "cuda", "nnapi", NULL};
const char *const api_titles[] = {"native", "OpenCL", "Vulkan", "ROCm", "CUDA", "NNAPI", NULL};
const char *const precision_words[] = {"fp32", "fp16", "int8", "bf16", NULL};
const char *const conversion_words[] = {"none",        "fp32",         "fp16",   "bf16",
                                        "int8_static", "int8_dynamic", "export", NULL};
const char *const basis_words[] = {"none", "estimated", "predicted", "measured", NULL};
const int precision_bytes[] = {[FP32] = 4, [FP16] = 2, [INT8] = 1, [BF16] = 2};

static const char *word_at(const char *const *words, int index)
{
    for (int i = 0; words[i]; i++)
        if (i == index)
            return words[i];
    return "unknown";
}

const char *accel_api_name(int api)
{
    return word_at(api_words, api);
}

const char *accel_precision_name(int precision)
{
    return word_at(precision_words, precision);
}

const char *accel_conversion_name(int conversion)
{
    return word_at(conversion_words, conversion);
}

const char *accel_basis_name(int basis)
{
    return word_at(basis_words, basis);
}

int word_find(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], text) == 0)
            return i;
    return UNKNOWN;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Whether at most `edits` insertions, deletions, changes or swaps turn `a` into `b`. */
static bool within_edits(const char *a, const char *b, int edits)
{
    while (*a && same_letter(*a, *b)) {
        a++;
        b++;
    }
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    if (edits-- == 0)
        return false;
    bool swapped = same_letter(a[0], b[1]) && same_letter(a[1], b[0]);
    return (swapped && within_edits(a + 2, b + 2, edits)) || within_edits(a + 1, b + 1, edits) ||
           within_edits(a + 1, b, edits) || within_edits(a, b + 1, edits);
}

const char *accel_suggest(const char *typed, const char *const *words)
{
    if (!typed || !words)
        return NULL;
    size_t length = strlen(typed);
    for (int edits = 0; edits <= (length > 4 ? 2 : 1); edits++) {
        const char *found = NULL;
        for (const char *const *word = words; *word; word++) {
            if (!within_edits(typed, *word, edits))
                continue;
            if (found) /* "gpu" is as near to "cpu" as to "dgpu" */
                return NULL;
            found = *word;
        }
        if (found)
            return found;
    }
    for (const char *const *word = words; *word && length >= 3; word++)
        if (strncasecmp(typed, *word, MIN(length, MAX(strlen(*word), 4))) == 0)
            return *word;
    return NULL;
}

/* What others call our words. */
static const char *synonym_among(const char *typed, const char *const *words)
{
    static const char *const synonyms[][2] = {
        {"cpu", "native"},
        {"hip", "rocm"},
        {"cuda,rocm,vulkan,opencl", "gpu"},
        {"float32,float,f32", "fp32"},
        {"float16,half,f16", "fp16"},
        {"bfloat16", "bf16"},
        {"tflite", "litert"},
        {"torch", "pytorch"},
        {"ort", "onnxruntime"},
        {"ggml,gguf", "llama.cpp"},
    };
    FOR_EACH(pair, synonyms, LENGTH(synonyms))
        if (list_has((*pair)[0], typed) && word_find(words, (*pair)[1]) != UNKNOWN)
            return (*pair)[1];
    return NULL;
}

int fail_word(struct accel_error *error, int status, const char *what, const char *text,
              const char *const *words)
{
    char advice[300] = "there is none to choose from";
    const char *meant = synonym_among(text, words);
    meant = meant ? meant : accel_suggest(text, words);
    if (meant)
        SET_TEXT(advice, "did you mean '%s'?", meant);
    else if (words[0])
        SET_TEXT(advice, "choose from %s", words[0]);
    for (int i = 1; !meant && words[0] && words[i]; i++)
        ADD_TEXT(advice, ", %s", words[i]);
    return fail(error, status, status == ACCEL_ERROR_USAGE ? "usage" : "invalid_value",
                "unknown %s '%.80s'; %s", what, text, advice);
}

int words_parse(const char *list, const char *what, const char *const *words, unsigned *set,
                struct accel_error *error)
{
    char item[64];
    *set = 0;
    while (list_next(&list, item, sizeof item)) {
        int index = word_find(words, item);
        if (index == UNKNOWN)
            return fail_word(error, ACCEL_ERROR_USAGE, what, item, words);
        *set |= BIT(index);
    }
    return ACCEL_OK;
}
