/* The numbers that name a file of results, beside the model's digest. A change to one loses what
 * users have stored. */
#include "store/results.h"

#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"
#include "os/host.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* As integers, since NAN has many forms, and a saved workload's counts are rounded. */
static void mix_counts(uint64_t *hash, const double *counts, size_t length)
{
    FOR_EACH(count, counts, length) {
        const int64_t whole = fabs(*count) < 0x1p62 ? llround(*count) : UNKNOWN;
        hash_mix(hash, &whole, sizeof whole);
    }
}

static void mix_word(uint64_t *hash, const char *word)
{
    hash_mix_text(hash, word ? word : "");
}

/* Of the profile, it takes only what is known before the CPU has been listed. */
uint64_t result_key_machine(const struct accel_profile *profile)
{
    const struct device *cpu = profile_cpu(profile);
    uint64_t hash = HASH_START;
    os_hash_cpu_model(&hash);
    hash_mix_text(&hash, profile->host.power);
    if (cpu)
        mix_counts(&hash, (double[]){cpu->threads, cpu->cpu.quota_cpus * 1000}, 2);
    return hash;
}

static void mix_inputs(uint64_t *hash, const struct accel_workload *workload)
{
    FOR_EACH(input, workload->inputs, workload->input_count) {
        mix_word(hash, input->type);
        hash_mix(hash, input->dims, MAX(input->rank, 0) * sizeof *input->dims);
    }
}

/* Weights that a graph freezes are in its digest. Plain training adds nothing here. */
static void mix_fine_tuning(uint64_t *hash, const struct training *training)
{
    const double counts[] = {training->lora_rank, training->gradient_checkpointing,
                             training->packed_bytes > 0, training->quantizes,
                             training->frozen_precision};
    if (training->lora_rank || training->gradient_checkpointing)
        mix_counts(hash, counts, LENGTH(counts));
}

uint64_t result_key_sizes(const struct accel_workload *workload)
{
    const struct language *language = &workload->language;
    const double counts[] = {language->prompt, language->generate, language->context,
                             workload->training.batch};
    const bool is_requantized = notes_have(&workload->assumptions, REASON_ASSUMED_WEIGHTS);
    uint64_t hash = HASH_START;
    mix_word(&hash, is_requantized ? workload->weight_format : "");
    mix_counts(&hash, counts, LENGTH(counts));
    mix_inputs(&hash, workload);
    mix_counts(&hash, &workload->data_length, workload->data_length > 0);
    mix_fine_tuning(&hash, &workload->training);
    return hash;
}

uint64_t result_key_machine_v1(const struct accel_profile *profile)
{
    const struct device *cpu = profile_cpu(profile);
    uint64_t hash = HASH_START;
    hash_mix_text(&hash, profile->host.power);
    if (cpu) {
        const double counts[] = {cpu->threads, cpu->cpu.hardware_threads,
                                 cpu->cpu.quota_cpus * 1000};
        hash_mix_text(&hash, cpu->name);
        hash_mix_text(&hash, cpu->arch);
        mix_counts(&hash, counts, LENGTH(counts));
    }
    return hash;
}

/* Other formats have no graph. Their layers are of our own making, and so is a backward pass. */
static void mix_graph(uint64_t *hash, const struct accel_workload *workload)
{
    double macs = 0;
    if (!list_has("onnx,tflite,pt2", workload->format))
        return;
    FOR_EACH(layer, workload->layers, workload->layer_count) {
        if (layer->phase != PHASE_FORWARD)
            continue;
        mix_word(hash, layer->op);
        macs += layer_macs(layer);
    }
    mix_counts(hash, &macs, 1);
}

uint64_t result_key_workload_v1(const struct accel_workload *workload)
{
    workload = workload->as_in_results1 ? workload->as_in_results1 : workload;
    const struct language *language = &workload->language;
    const double totals[] = {workload->precision,     workload->parameters, workload->weight_bytes,
                             language->prompt,        language->generate,   language->context,
                             workload->training.batch};
    uint64_t hash = HASH_START;
    mix_word(&hash, workload->format);
    mix_word(&hash, workload->weight_format);
    mix_counts(&hash, totals, LENGTH(totals));
    mix_inputs(&hash, workload);
    mix_graph(&hash, workload);
    mix_fine_tuning(&hash, &workload->training);
    return hash;
}

void result_stamp_file(const struct accel_workload *workload, char stamp[17])
{
    const struct file_info info = os_file_info(workload->path);
    uint64_t hash = HASH_START;
    hash_mix_text(&hash, file_name(workload->path));
    hash_mix(&hash, &info.size, sizeof info.size);
    hash_mix(&hash, info.modified, sizeof info.modified);
    if (info.kind == FILE_REGULAR)
        snprintf(stamp, 17, "%016" PRIx64, hash);
    else
        text_copy(stamp, 17, STAMP_OF_NO_FILE);
}
