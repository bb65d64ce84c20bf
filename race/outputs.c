/* Whether an entrant's outputs agree with those of the most precise one. */
#include "race/entrant.h"

#include "base/option_names.h"
#include "race/rules.h"

#include <math.h>

/* Well-made int8 models stay below this, even on made-up inputs. Broken ones are at 0.65 or more.
 */
#define DEFAULT_MAX_ERROR 0.5
/* Outputs that differ by more between two runs are random, and say nothing of a candidate. */
#define MOST_NOISE 0.01
/* A slow model is checked on fewer of the caller's samples. */
#define SAMPLES_MS 5000

static size_t samples_to_check(const struct race *race, const struct entrant *reference)
{
    const double affordable = fmax(SAMPLES_MS / reference->entry->runs_ms[0], 2);
    return (size_t)fmin(fmin(affordable, MOST_SAMPLES), (double)inputs_sample_count(race));
}

/* The samples are spread over the whole file, since neighbours are often alike. */
static int collect(struct race *race, struct entrant *entrant, const struct entrant *reference)
{
    const size_t count = samples_to_check(race, reference);
    int status = entrant == reference ? entrant_run(race, entrant, DISTRIBUTION_UNIFORM, 0,
                                                    &entrant->repeated_outputs)
                                      : ACCEL_OK;
    for (size_t i = 1; i < count && !status; i++)
        status =
            entrant_run(race, entrant, DISTRIBUTION_UNIFORM,
                        i * (inputs_sample_count(race) - 1) / (count - 1), &entrant->outputs[i]);
    return !status && inputs_need_both_distributions(race)
               ? entrant_run(race, entrant, DISTRIBUTION_NORMAL, 0, &entrant->normal_outputs)
               : status;
}

/* Only a reference in fp32 shows that an infinity belongs in the outputs, as in a masked logit. */
static bool is_finite(const struct entrant *entrant, const struct entrant *reference)
{
    const bool is_fp32 = reference->entry->candidate->precision == FP32;
    for (size_t i = 0; i < MOST_SAMPLES; i++)
        if (rules_non_finite(entrant->outputs[i], is_fp32 ? reference->outputs[i] : NULL))
            return false;
    return true;
}

static void compare(struct race *race, struct entrant *entrant, const struct entrant *reference)
{
    const struct accel_options *options = &race->context->options;
    const double limit = options->max_error ? options->max_error : DEFAULT_MAX_ERROR;
    double error = NAN;
    for (size_t i = 0; i < MOST_SAMPLES; i++)
        error = fmax(error, rules_output_error(entrant->outputs[i], reference->outputs[i]));
    error = fmin(error, rules_output_error(entrant->normal_outputs, reference->normal_outputs));
    if (rules_output_error(reference->repeated_outputs, reference->outputs[0]) > MOST_NOISE)
        error = NAN;
    entrant->entry->output_error = error;
    if (isnan(error))
        notes_add(&race->warnings, REASON_OUTPUTS_UNCHECKED,
                  "outputs were not compared, since they are random, all zero, of other sizes or "
                  "no tensors");
    else if (error > limit)
        entrant_reject(entrant, "its outputs are %s%% off those in %s, and %s%% is allowed (%s)",
                       show_number(error * 100).text,
                       candidate_precision_name(reference->entry->candidate),
                       show_number(limit * 100).text, OPTION(options, max_error));
}

int outputs_check(struct race *race, struct entrant *entrant, const struct entrant **known)
{
    const struct accel_options *options = &race->context->options;
    const struct entrant *reference = *known ? *known : entrant;
    struct race_entry *entry = entrant->entry;
    const int status = collect(race, entrant, reference);
    if (status || entry->result.failure[0])
        return status;
    if (!is_finite(entrant, reference))
        entrant_reject(entrant, "its outputs are not all finite");
    else if (*known)
        compare(race, entrant, reference);
    else
        *known = entrant;
    entry->is_reference = *known == entrant;
    entry->result.wrong_outputs = entry->result.failure[0];
    if (entry->result.wrong_outputs && !options->input_path)
        ADD_TEXT(entry->result.failure, "; the inputs were made up, and %s gives real ones",
                 OPTION(options, input_path));
    return ACCEL_OK;
}
