/* --weights: a language model as it would be in another format. */
#include "base/text.h"
#include "core/quantization.h"
#include "model/totals.h"

#include <string.h>

void weights_requantize(struct reading *reading)
{
    struct accel_workload *workload = reading->workload;
    if (reading->options->train) /* The option then describes the frozen weights. */
        return;
    const int format = word_meant(weight_format_words, reading->options->weights);
    if (list_has("nf4", reading->options->weights))
        reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE,
                     "nf4 is for the frozen weights of %s", OPTION(reading->options, lora));
    if (format == UNKNOWN)
        reading_fail_word(reading, "weight format", reading->options->weights, weight_format_words);
    const char *word = weight_format_words[format];
    const int precision = weight_type_precision(word),
              floats = precision == INT8 ? FP32 : precision;
    /* Transformers' mxfp4 is not llama.cpp's, which quantizes the other matrices too. */
    if (strcmp(word, workload->weight_format) != 0 ||
        (precision == INT8 && strcmp(workload->format, "gguf") != 0 &&
         !notes_have(&workload->assumptions, REASON_ASSUMED_WEIGHTS))) {
        workload->weight_bytes = 0;
        FOR_EACH(layer, workload->layers, workload->layer_count) {
            const bool multiplies = layer_is_gemm(layer) && layer->weight_elements;
            layer->weight_bytes = weight_format_bytes(format, workload, layer);
            layer->precision = multiplies ? precision : floats;
            layer->dynamic = layer->precision == INT8;
            layer->output_bytes = layer->output_elements * precision_bytes[floats];
            workload->weight_bytes += layer->reuses_weights ? 0 : layer->weight_bytes;
        }
        notes_add(&workload->assumptions, REASON_ASSUMED_WEIGHTS, "a copy in %s", word);
    }
    workload->weight_format = word;
    workload->keeps_weights = true;
    if (precision == INT8 && strcmp(workload->runtime, "any") != 0)
        workload->runtime = "llama.cpp";
}
