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
    {FIELD(chart, id, STRING)},
    {FIELD(chart, kind, WORD), .words = device_kind_words},
    {FIELD(chart, name, STRING)},
    {FIELD(chart, vendor, STRING)},
    {FIELD(chart, family, STRING)},
    {FIELD(chart, target, STRING)},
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

static json_t *tip_json(const struct tip *tip, const struct field *fields)
{
    const char *code =
        tip->code == REASON_UNRECOGNIZED ? tip->unrecognized : reason_code_text(tip->code);
    return json_with(fields_write(json_object(), fields, tip), "code", json_string(code));
}

static json_t *tips_json(const struct tips *tips, const struct field *fields)
{
    json_t *array = json_array();
    FOR_EACH(tip, tips->items, tips->count)
        array = json_push(array, tip_json(tip, fields));
    return array;
}

static json_t *finding_json(const struct finding *finding)
{
    json_t *json = fields_write(json_object(), finding_fields, finding);
    json = json_with(json, "reason", tip_json(&finding->reason, reason_fields));
    json = json_with(json, "steps", tips_json(&finding->steps, step_fields));
    json = json_with(json, "notes", tips_json(&finding->notes, reason_fields));
    return finding->torch_device
               ? json_with(json, "settings", fields_write(json_object(), torch_fields, finding))
               : json;
}

static json_t *runners_up_json(const struct chart *chart, const char *runtime)
{
    json_t *array = json_array();
    FOR_EACH(finding, chart->findings, chart->finding_count)
        if (finding->is_runner_up && finding_is_of(finding, runtime))
            array = json_push(array, finding_json(finding));
    return array;
}

static json_t *chart_json(const struct chart *chart)
{
    json_t *apis = json_array(), *runtimes = json_array();
    FOR_EACH(finding, chart->findings, chart->finding_count) {
        if (!finding->runtime)
            apis = json_push(apis, finding_json(finding));
        else if (!finding->is_runner_up)
            runtimes = json_push(runtimes, json_with(finding_json(finding), "other_apis",
                                                     runners_up_json(chart, finding->runtime)));
    }
    json_t *json = fields_write(json_object(), chart_fields, chart);
    return json_with(json_with(json, "apis", apis), "runtimes", runtimes);
}

char *diagnosis_json(const struct accel_diagnosis *diagnosis)
{
    json_t *devices = json_array();
    FOR_EACH(chart, diagnosis->charts, diagnosis->chart_count)
        devices = json_push(devices, chart_json(chart));
    json_t *json = fields_write(json_document(), diagnosis_fields, diagnosis);
    json = json_with(json, "host", host_to_json(&diagnosis->host));
    json = json_with(json, "devices", devices);
    return json_to_text(json_with(json, "advice", tips_json(&diagnosis->advice, step_fields)),
                        true);
}
