#include "tests/support/findings.h"

const char *profile_with(const char *host, const char *devices)
{
    char *text = formatted("{'schema': 1, 'host': {%s}, 'devices': [{'id': 'cpu0', 'kind': 'cpu', "
                           "'routes': [{'api': 'native', 'peaks': {'fp32_gflops': 50, "
                           "'memory_gbytes_per_s': 20}}]}%s%s]}",
                           host, devices[0] ? ", " : "", devices);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    return write_text("written.json", text);
}

json_t *diagnosis_of(const char *profile)
{
    const struct accel_options options = {sizeof options, .profile_paths = PATHS(profile)};
    struct accel_diagnosis *diagnosis;
    struct accel_error error;
    if (accel_diagnose(NULL, &options, &diagnosis, &error))
        fail_msg("%s", error.message);
    char *text = accel_diagnosis_format(diagnosis, ACCEL_FORMAT_JSON, 0);
    json_t *json = parse_json(text);
    accel_free(text);
    accel_diagnosis_free(diagnosis);
    return json;
}

json_t *diagnosis_with(const char *host, const char *devices)
{
    return diagnosis_of(profile_with(host, devices));
}

json_t *diagnosis_edited(const char *host, const char *devices, const char *more)
{
    return diagnosis_with(formatted("%s}, %s, 'extra': {", host, more), devices);
}

json_t *finding_on(json_t *diagnosis, size_t device, const char *subject)
{
    static const char *const lists[][2] = {{"apis", "api"}, {"runtimes", "runtime"}};
    size_t index;
    json_t *finding, *entry = json_array_get(json_at(diagnosis, "devices"), device);
    FOR_EACH(list, lists, LENGTH(lists))
        json_array_foreach(json_at(entry, (*list)[0]), index, finding)
            if (strcmp(json_shown(finding, (*list)[1]), subject) == 0)
                return finding;
    fail_msg("no %s in %s", subject, json_shown(entry, ""));
}

json_t *finding_through(json_t *best, const char *api)
{
    size_t index;
    json_t *other;
    json_array_foreach(json_at(best, "other_apis"), index, other)
        if (strcmp(json_shown(other, "api"), api) == 0)
            return other;
    return strcmp(json_shown(best, "api"), api) == 0 ? best : NULL;
}

const char *verdict_shown(json_t *finding)
{
    return formatted("%s %s", json_shown(finding, "verdict"), json_shown(finding, "reason.code"));
}

const char *commands_shown(json_t *finding)
{
    const char *text = "";
    size_t index;
    json_t *step;
    json_array_foreach(json_at(finding, "steps"), index, step)
        if (json_is_string(json_at(step, "command")))
            text = formatted("%s%s%s", text, text[0] ? "; " : "", json_shown(step, "command"));
    return text;
}
