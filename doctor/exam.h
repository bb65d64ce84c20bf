/* The examination of one device, and the words that come of it. */
#ifndef DOCTOR_EXAM_H
#define DOCTOR_EXAM_H

#include "base/text.h"
#include "core/diagnosis.h"
#include "core/workload.h"
#include "doctor/chips.h"

#define USE_GLIBC "work in a distribution or container that has glibc"

struct exam {
    const struct accel_profile *profile;
    struct accel_workload *training_step; /* by which precisions are compared */
    struct accel_diagnosis *diagnosis;
    const struct device *device;
    struct chip chip;
    unsigned facts; /* the machine's and the chip's */
    bool out_of_memory;
};

/* An API with one of the device's routes, or with none. */
struct way {
    const struct route *route;
    struct finding finding;
};

void exam_turn_to(struct exam *exam, const struct device *device);

/* Whether the CPU is known to be a 64-bit Arm one. */
bool host_is_arm(const struct accel_profile *profile);

/* The major version of CUDA that the machine's driver runs; 0 if it is not known. */
long cuda_driver(const struct accel_profile *profile);

/* Cleaned text that lasts as long as the diagnosis. */
PRINTF(2) const char *say(struct exam *exam, const char *format, ...);
/* The same with the variables of exam.c filled in, such as {target}. They hold nothing that a shell
 * would act on, wherever the profile is from. NULL gives NULL. */
const char *say_filled(struct exam *exam, const char *template);

void conclude(struct finding *finding, int verdict, enum reason_code code, const char *message);
void add_step(struct finding *finding, enum reason_code code, const char *message,
              const char *command);
void add_note(struct finding *finding, enum reason_code code, const char *message);
void drop_tips(struct tips *tips, enum reason_code code);

#endif
