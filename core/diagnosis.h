/* A diagnosis: what each device can be used with, and what to do where it cannot. Its strings are
 * static or in its arena, and NULL where there is nothing to say. */
#pragma once

#include "base/memory.h"
#include "core/profile.h"

/* The best first. */
enum verdict { VERDICT_WORKS, VERDICT_FIXABLE, VERDICT_UNKNOWN, VERDICT_CANNOT };

extern const char *const verdict_words[];

/* A reason, a note or a step. Only a step has a command, which is a line to paste. */
struct tip {
    enum reason_code code;
    const char *message, *command;
    const char *unrecognized; /* the text of REASON_UNRECOGNIZED */
};

struct tips {
    size_t count;
    struct tip items[8];
};

/* Of an API, or of a runtime through that API. */
struct finding {
    const char *runtime;
    int api; /* UNKNOWN for a runtime that has none for the device */
    enum verdict verdict;
    struct tip reason;
    struct tips steps, notes;
    const char *build_target;            /* the setting that compiles for the device elsewhere */
    const char *torch_device, *autocast; /* in PyTorch's words */
    bool grad_scaler;
    bool is_runner_up; /* an earlier finding has a better API for the runtime */
};

/* One device's findings: the APIs', and then the runtimes'. */
struct device_findings {
    const char *id, *name, *vendor, *family, *target;
    enum device_kind kind;
    double memory_bytes; /* NAN unless it is the device's own */
    struct finding *findings;
    size_t finding_count;
};

struct accel_diagnosis {
    const char *facts_date, *summary;
    const char *runtime; /* the one asked for, "all", "any" or NULL */
    const char *focus;   /* the runtime that the summary is about */
    bool devices_named;
    struct host host;
    struct device_findings *devices;
    size_t device_count;
    struct tips advice; /* for the machine as a whole */
    struct notes warnings;
    struct arena arena;
};

/* Whether it is that runtime's, or for NULL an API's. */
bool finding_is_of(const struct finding *finding, const char *runtime);
/* The runtime's best, or NULL. */
const struct finding *device_findings_of(const struct device_findings *entry, const char *runtime);

/* A repeat is dropped. */
void tips_add(struct tips *tips, struct tip tip);
bool tips_have(const struct tips *tips, enum reason_code code);
bool tips_repeat(const struct tips *tips, const struct tip *tip);
