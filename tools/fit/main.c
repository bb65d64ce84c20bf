/* fit FOLDER TABLE fits the coefficients to the folder's recordings, writes them to TABLE as C, and
 * prints how well they do. A third argument names a file for every fitted timing's prediction. */
#include "select/cost/calibrate.h"
#include "tools/fit/fit.h"
#include "tools/fit/score.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME(name) #name,
static const char *const coefficient_names[] = {FOR_EACH_COEFFICIENT(NAME)};
static const char *const set_names[] = {"", FOR_EACH_FITTED_SET(NAME)};

static FILE *create(const char *path)
{
    FILE *file = fopen(path, "w");
    require(file, "cannot write %s", path);
    return file;
}

static void write_table(const char *path)
{
    FILE *file = create(path);
    fputs("/* `make fit` generates this file from the timings in tools/fit/data. Do not edit it.\n"
          " * For a CPU, the columns are other CPUs, AVX2 and AVX-512. For a GPU, they are other\n"
          " * vendors, AMD and NVIDIA. */\n"
          "#include \"select/cost/coefficients.h\"\n\n"
          "// clang-format off\n"
          "#define ALL(value) {value, value, value}\n\n"
          "static const struct fitted_coefficients table[FITTED_SET_COUNT] = {\n",
          file);
    for (enum fitted_set set = NOT_FITTED + 1; set < FITTED_SET_COUNT; set++) {
        fprintf(file, "    [%s] = {{\n", set_names[set]);
        for (enum coefficient each = 0; each < COEFFICIENT_COUNT; each++) {
            const double *values = fitted_coefficients(set)->values[each];
            if (values[0] != values[1] || values[1] != values[2])
                fprintf(file, "        [%s] = {%g, %g, %g},\n", coefficient_names[each], values[0],
                        values[1], values[2]);
            else if (values[0] && !(values[0] == 1 && coefficient_is_factor(each)))
                fprintf(file, "        [%s] = ALL(%g),\n", coefficient_names[each], values[0]);
        }
        fputs("    }},\n", file);
    }
    fputs("};\n// clang-format on\n\n"
          "const struct fitted_coefficients *fitted_coefficients(enum fitted_set set)\n"
          "{\n    return &table[set];\n}\n",
          file);
    require(fclose(file) == 0, "cannot write %s", path);
}

/* The held-out timings are left out, since a model whose error we study is no longer held out. */
static void write_predictions(const struct recordings *recordings, const char *path)
{
    FILE *file = create(path);
    fputs(
        "machine\tcase\tmodel\truntime\tapi\tvariant\tfrom\tthreads\tphase\tmeasured\tpredicted\n",
        file);
    FOR_EACH(timing, recordings->timings, recordings->count)
        if (!timing->held_out)
            fprintf(file, "%s\t%zu\t%s\t%s\t%s\t%s\t%s\t%d\t%s\t%g\t%g\n", timing->recording,
                    timing->case_number, timing->model, runtime_words[timing->runtime],
                    api_words[timing->api],
                    timing->variant[0] ? timing->variant : timing->scenario.workload->weight_format,
                    timing->from_own_file ? "file" : "source", timing->threads,
                    timing->phase == UNKNOWN ? "" : phase_words[timing->phase], timing->ms,
                    timing_predict_ms(timing));
    require(fclose(file) == 0, "cannot write %s", path);
}

static bool is_measured_cpu(const struct recorded_timing *timing)
{
    return !timing->published && timing->scenario.on_cpu && !timing->condition[0];
}

/* Whether it is the first of a CPU's recording, and another CPU has its instruction set. */
static bool can_be_left_out(const struct recordings *recordings,
                            const struct recorded_timing *timing)
{
    bool has_peer = false;
    FOR_EACH(other, recordings->timings, recordings->count) {
        const bool is_same = strcmp(other->recording, timing->recording) == 0;
        if (is_same && other < timing)
            return false;
        has_peer |= !is_same && is_measured_cpu(other) &&
                    other->scenario.curves->family == timing->scenario.curves->family;
    }
    return has_peer && is_measured_cpu(timing);
}

static bool is_of(const struct recorded_timing *timing, const char *recording,
                  enum runtime_id runtime)
{
    return timing->runtime == runtime && strcmp(timing->recording, recording) == 0;
}

/* Calibrates each runtime from the recording's stacks of single layers on all its threads, as
 * `bench --calibrate` does from its own. The recording's other timings are then predicted with
 * that.
 */
static void calibrate(struct recordings *recordings, const char *recording,
                      struct calibration calibrations[RUNTIME_COUNT])
{
    struct calibration_sample *samples = calloc(recordings->count, sizeof *samples);
    require(samples, "out of memory");
    for (enum runtime_id runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
        struct candidate fp32 = {0};
        size_t count = 0;
        FOR_EACH(timing, recordings->timings, recordings->count) {
            if (!is_of(timing, recording, runtime) || !timing_is_block(timing) ||
                timing->from_own_file || timing->threads != profile_cpu(timing->profile)->threads)
                continue;
            const struct candidate candidate = timing_candidate(timing);
            fp32 = candidate.precision == FP32 ? candidate : fp32;
            if (calibration_wants(&candidate, &fp32))
                samples[count++] = (struct calibration_sample){timing->scenario, timing->ms};
        }
        require(calibration_fit(&calibrations[runtime], runtime, samples, count), "out of memory");
        FOR_EACH(timing, recordings->timings, recordings->count)
            if (count && is_of(timing, recording, runtime))
                timing->scenario.calibration = &calibrations[runtime];
    }
    free(samples);
}

/* That CPU's other recordings are left out with it, so they are scored too. */
static void score_calibrated(struct recordings *recordings, const char *left_out)
{
    struct calibration calibrations[RUNTIME_COUNT];
    const char *latest = "";
    FOR_EACH(block, recordings->timings, recordings->count) {
        if (!timing_is_block(block) || !starts_with(block->recording, left_out) ||
            strcmp(block->recording, latest) == 0)
            continue;
        latest = block->recording;
        if (strcmp(latest, left_out) != 0) {
            printf("\n%s, left out with it:\n", latest);
            score_print(recordings, true, latest);
        }
        printf("\n%s, left out and then calibrated:\n", latest);
        calibrate(recordings, latest, calibrations);
        score_print(recordings, true, latest);
        FOR_EACH(timing, recordings->timings, recordings->count)
            timing->scenario.calibration = NULL;
    }
}

int main(int argc, char **argv)
{
    require(argc == 3 || argc == 4, "usage: fit FOLDER TABLE [PREDICTIONS]");
    struct recordings recordings;
    recordings_read(&recordings, argv[1]);
    struct fitter *fitter = fitter_new(&recordings);
    fitter_fit(fitter, NULL);
    write_table(argv[2]);
    if (argc == 4)
        write_predictions(&recordings, argv[3]);
    score_print(&recordings, false, NULL);
    score_print(&recordings, true, NULL);
    FOR_EACH(timing, recordings.timings, recordings.count) {
        if (!can_be_left_out(&recordings, timing))
            continue;
        printf("\nWith %s left out of the fit:\n", timing->recording);
        fitter_fit(fitter, timing->recording);
        score_print(&recordings, true, timing->recording);
        score_calibrated(&recordings, timing->recording);
    }
    fitter_free(fitter);
    recordings_release(&recordings);
    return 0;
}
