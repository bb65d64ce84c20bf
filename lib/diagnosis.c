/* The public functions on diagnoses. */
#include "doctor/doctor.h"
#include "lib/public_call.h"
#include "model/model.h"
#include "os/os.h"
#include "pipeline/pipeline.h"
#include "profiler/profiler.h"
#include "report/report.h"

/* Every API is listed, whatever the question, since one runtime's answer can be another's API. */
static int list_all(struct accel_options options, struct accel_profile **profile,
                    struct accel_error *error)
{
    options.runtime = options.apis = options.devices = NULL;
    const struct profile_request request = {
        .purpose = PURPOSE_DIAGNOSE, .options = &options, .started = os_now()};
    return profiler_obtain(&request, profile, error);
}

/* A diagnosis has no model, so it advises the precision that `select` gives this typical one. */
static int read_training_step(struct accel_workload **step, struct accel_error *error)
{
    const struct accel_options options = {.size = sizeof options, .batch = 32, .train = true};
    return model_read(&(struct accel_model){.path = "@resnet50"}, &options, step, error);
}

int accel_diagnose(const struct accel_profile *profile, const struct accel_options *given,
                   struct accel_diagnosis **diagnosis, struct accel_error *error)
{
    PUBLIC_CALL;
    if (!diagnosis)
        return error_set(error, ACCEL_ERROR_USAGE, REASON_USAGE,
                         "the pointer for the result is NULL");
    *diagnosis = NULL;
    struct accel_options options;
    struct accel_profile *own = NULL;
    struct accel_workload *step = NULL;
    int status = options_adopt(given, &options, error);
    if (!status)
        status = diagnosis_check_runtime(options.runtime, error);
    if (!status && !profile)
        status = list_all(options, &own, error);
    if (!status)
        status = read_training_step(&step, error);
    if (!status)
        status = doctor_diagnose(profile ? profile : own, step, &options, diagnosis, error);
    accel_workload_free(step);
    accel_profile_free(own);
    return status;
}

char *accel_diagnosis_format(const struct accel_diagnosis *diagnosis, enum accel_format format,
                             unsigned flags)
{
    PUBLIC_CALL;
    if (!diagnosis)
        return NULL;
    return format == ACCEL_FORMAT_TEXT   ? diagnosis_text(diagnosis, flags)
           : format == ACCEL_FORMAT_JSON ? diagnosis_json(diagnosis)
                                         : NULL;
}
