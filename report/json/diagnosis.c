#include "core/profile_json.h"
#include "report/report.h"

static const struct field reason_fields[] = {
    {CUSTOM_FIELD("code")},
    {FIELD(tip, message, STRING)},
    {0},
};

static const struct field step_fields[] = {
    {CUSTOM_FIELD("code")},
    {FIELD(tip, message, STRING)},
    {FIELD(tip, command, STRING)},
    {0},
};

static const struct field finding_fields[] = {
    {FIELD(finding, runtime, STRING)},
    {FIELD(finding, api, WORD), .words = api_words},
    {FIELD(finding, verdict, WORD), .words = verdict_words},
    {CUSTOM_FIELD("reason")},
    {CUSTOM_FIELD("steps")},
    {CUSTOM_FIELD("notes")},
    {FIELD(finding, build_target, STRING)},
    {CUSTOM_FIELD("settings")},
    {0},
};

static const struct field torch_fields[] = {
    {FIELD_AS("device", finding, torch_device, STRING)},
    {FIELD(finding, autocast, STRING)},
    {FIELD(finding, grad_scaler, BOOL)},
    {0},
};

static const struct field chart_fields[] = {
    {FIELD(device_findings, id, STRING)},
    {FIELD(device_findings, kind, WORD), .words = device_kind_words},
    {FIELD(device_findings, name, STRING)},
    {FIELD(device_findings, vendor, STRING)},
    {FIELD(device_findings, family, STRING)},
    {FIELD(device_findings, target, STRING)},
    {0},
};

static const struct field diagnosis_fields[] = {
    {FIELD(accel_diagnosis, summary, STRING)},
    {FIELD(accel_diagnosis, facts_date, STRING)},
    {FIELD(accel_diagnosis, runtime, STRING)},
    {CUSTOM_FIELD("host")},
    {CUSTOM_FIELD("devices")},
    {CUSTOM_FIELD("advice")},
    {FIELD(accel_diagnosis, warnings, NOTES)},
    {0},
};

static void tip_to_json(struct json *json, const struct tip *tip, const struct field *fields)
{
    fields_write(json, fields, tip);
    json_put_string(json, "code",
                    tip->code == REASON_UNRECOGNIZED ? tip->unrecognized
                                                     : reason_code_text(tip->code));
}

static void put_tips(struct json *json, const char *key, const struct tips *tips,
                     const struct field *fields)
{
    struct json *array = json_put_array(json, key);
    FOR_EACH(tip, tips->items, tips->count)
        tip_to_json(json_put_object(array, NULL), tip, fields);
}

/* Returns the finding's object. */
static struct json *put_finding(struct json *array, const struct finding *finding)
{
    struct json *json = fields_write(json_put_object(array, NULL), finding_fields, finding);
    tip_to_json(json_put_object(json, "reason"), &finding->reason, reason_fields);
    put_tips(json, "steps", &finding->steps, step_fields);
    put_tips(json, "notes", &finding->notes, reason_fields);
    if (finding->torch_device)
        fields_write(json_put_object(json, "settings"), torch_fields, finding);
    return json;
}

static void put_runners_up(struct json *json, const struct device_findings *entry,
                           const char *runtime)
{
    struct json *array = json_put_array(json, "other_apis");
    FOR_EACH(finding, entry->findings, entry->finding_count)
        if (finding->is_runner_up && finding_is_of(finding, runtime))
            put_finding(array, finding);
}

static void put_chart(struct json *array, const struct device_findings *entry)
{
    struct json *json = fields_write(json_put_object(array, NULL), chart_fields, entry);
    struct json *apis = json_put_array(json, "apis"), *runtimes = json_put_array(json, "runtimes");
    FOR_EACH(finding, entry->findings, entry->finding_count) {
        if (!finding->runtime)
            put_finding(apis, finding);
        else if (!finding->is_runner_up)
            put_runners_up(put_finding(runtimes, finding), entry, finding->runtime);
    }
}

char *diagnosis_json(const struct accel_diagnosis *diagnosis)
{
    struct json *json = fields_write(fields_new_document(), diagnosis_fields, diagnosis);
    host_to_json(json_put_object(json, "host"), &diagnosis->host);
    struct json *devices = json_put_array(json, "devices");
    FOR_EACH(entry, diagnosis->devices, diagnosis->device_count)
        put_chart(devices, entry);
    put_tips(json, "advice", &diagnosis->advice, step_fields);
    return json_finish(json, JSON_STYLE_INDENTED);
}
