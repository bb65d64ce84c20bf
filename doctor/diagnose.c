#include "doctor/diagnose.h"

#include "doctor/outlook.h"
#include "doctor/torch.h"
#include "doctor/uses.h"
#include "select/request.h"
#include "select/runtimes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* They run no file of their own, so they are no runtimes of a choice. */
static const struct compiler {
    const char *word, *title;
    struct finding (*judge)(struct exam *exam, const struct finding *torch);
} compilers[] = {
    {"triton", "Triton", judge_triton},
    {"torch.compile", "torch.compile", judge_torch_compile},
};

/* What was asked about. */
struct subject {
    const char *word, *title; /* NULL if nothing was */
    int runtime;              /* PyTorch for its compilers */
};

static int find_subject(const char *name, struct subject *subject, struct accel_error *error)
{
    const char *words[RUNTIME_COUNT + LENGTH(compilers) + 2] = {0};
    memcpy((void *)words, (const void *)runtime_words, (ALL_RUNTIMES + 1) * sizeof *words);
    for (size_t i = 0; i < LENGTH(compilers); i++)
        words[ALL_RUNTIMES + 1 + i] = compilers[i].word;
    *subject = (struct subject){.runtime = ALL_RUNTIMES};
    if (!name || !name[0])
        return ACCEL_OK;
    const int index = word_meant(words, name);
    if (index == UNKNOWN)
        return fail_word(error, ACCEL_ERROR_USAGE, "runtime", name, words);
    if (index > ALL_RUNTIMES)
        *subject = (struct subject){words[index], compilers[index - ALL_RUNTIMES - 1].title,
                                    word_find(runtime_words, "pytorch")};
    else
        *subject = (struct subject){words[index],
                                    index == ALL_RUNTIMES ? NULL : runtimes[index]->title, index};
    return ACCEL_OK;
}

int diagnosis_check_runtime(const char *name, struct accel_error *error)
{
    return find_subject(name, &(struct subject){0}, error);
}

static void record(struct exam *exam, const struct subject *subject, struct chart *chart,
                   const struct finding *finding)
{
    if (subject->runtime != ALL_RUNTIMES &&
        !(finding->runtime ? finding_is_of(finding, subject->word)
                           : runtime_provider_for_api(subject->runtime, finding->api) != NULL))
        return;
    struct finding *place = APPEND(chart->findings, chart->finding_count);
    if (place)
        *place = *finding;
    exam->out_of_memory |= !place;
}

static void record_apis(struct exam *exam, const struct subject *subject, struct chart *chart,
                        const struct ways *ways)
{
    for (size_t i = 0; i < ways->count;) {
        const struct finding *best = &ways->items[i].finding;
        for (; i < ways->count && ways->items[i].finding.api == best->api; i++)
            if (ways->items[i].finding.verdict < best->verdict)
                best = &ways->items[i].finding;
        record(exam, subject, chart, best);
    }
}

static void examine(struct exam *exam, const struct subject *subject, struct chart *chart)
{
    const struct device *device = exam->device;
    struct finding uses[API_COUNT];
    struct ways ways;
    *chart = (struct chart){
        .id = say(exam, "%s", device->id),
        .name = say(exam, "%s", device->name),
        .vendor = say(exam, "%s", exam->chip.vendor),
        .family = exam->chip.family,
        .target = say(exam, "%s", exam->chip.target),
        .kind = device->kind,
        .memory_bytes = device->shares_host_memory ? NAN : device->memory_bytes,
    };
    ways_find(exam, &ways);
    record_apis(exam, subject, chart, &ways);
    for (int runtime = ANY_RUNTIME + 1; runtime < RUNTIME_COUNT; runtime++) {
        const size_t count = uses_find(exam, &ways, runtime, uses);
        for (size_t i = 0; i < count; i++)
            record(exam, subject, chart, &uses[i]);
        for (size_t i = 0; runtimes[runtime] == &pytorch && i < LENGTH(compilers); i++) {
            const struct finding finding = compilers[i].judge(exam, uses);
            record(exam, subject, chart, &finding);
        }
    }
}

static void fill(struct exam *exam, const struct subject *subject, const char *devices)
{
    static const struct device no_device = {.kind = KIND_CPU};
    struct accel_diagnosis *diagnosis = exam->diagnosis;
    FOR_EACH(device, exam->profile->devices, exam->profile->device_count) {
        if (device_is_partitioned(device) ||
            !device_list_allows_device(devices, exam->profile, device))
            continue;
        struct chart *chart = APPEND(diagnosis->charts, diagnosis->chart_count);
        exam->out_of_memory |= !chart;
        exam_turn_to(exam, device);
        if (chart)
            examine(exam, subject, chart);
    }
    exam_turn_to(exam, &no_device);
    /* Those who name none mostly wonder about PyTorch. */
    struct subject focus = *subject;
    if (subject->runtime == ALL_RUNTIMES)
        find_subject(exam->facts & ON_ANDROID ? "executorch" : "pytorch", &focus, NULL);
    diagnosis->focus = focus.runtime == ANY_RUNTIME ? NULL : focus.word;
    summarize(exam, focus.title);
    advise(exam);
}

int diagnose(const struct accel_profile *profile, struct accel_workload *training_step,
             const struct accel_options *options, struct accel_diagnosis **diagnosis,
             struct accel_error *error)
{
    const char *devices = options->devices && options->devices[0] ? options->devices : NULL;
    struct subject subject;
    *diagnosis = NULL;
    int status = find_subject(options->runtime, &subject, error);
    if (status || (status = device_list_check(devices, profile, error)))
        return status;
    struct exam exam = {profile, training_step, .diagnosis = calloc(1, sizeof *exam.diagnosis)};
    if (!exam.diagnosis)
        return error_no_memory(error);
    exam.diagnosis->facts_date = FACTS_DATE;
    exam.diagnosis->runtime = subject.word;
    exam.diagnosis->devices_named = devices;
    exam.diagnosis->host = profile->host;
    exam.diagnosis->warnings = profile->warnings;
    fill(&exam, &subject, devices);
    if (exam.out_of_memory)
        status = error_no_memory(error);
    else if (devices && !exam.diagnosis->chart_count)
        status = error_set(error, ACCEL_ERROR_NO_CANDIDATE, REASON_NO_CANDIDATE,
                           "the machine has no device that is '%.100s'", devices);
    if (status)
        accel_diagnosis_free(exam.diagnosis);
    else
        *diagnosis = exam.diagnosis;
    return status;
}
