/* Which device the kit tests. */
#include "os/os.h"
#include "tools/linux/hardware-kit/kit.h"

#include <math.h>

/* Drivers report a card's load as a mean over up to a second. */
#define SETTLING_SECONDS 1.5

static const char *const apis_by_preference[] = {"cuda", "rocm", "vulkan", "opencl", "native"};

static const struct json *route_of(const struct json *device, const char *api)
{
    JSON_FOR_ITEMS(route, at(device, "routes"))
        if (has_text(route, "api", api) && !json_is(at(route, "software"), JSON_TYPE_TRUE))
            return route;
    return NULL;
}

const struct json *target_route(const struct kit *kit, const struct json *profile)
{
    JSON_FOR_ITEMS(device, at(profile, "devices"))
        if (has_text(device, "id", kit->target.id))
            return route_of(device, kit->target.api);
    return NULL;
}

bool is_on_target(const struct kit *kit, const struct json *candidate)
{
    return has_text(candidate, "device", kit->target.id);
}

void let_card_settle(const struct kit *kit)
{
    if (kit->target.is_gpu && !kit->is_short)
        os_sleep(fmin(SETTLING_SECONDS, seconds_left(kit)));
}

size_t count_scores(const struct json *route, const char *flag)
{
    size_t count = 0;
    JSON_FOR_ITEMS(score, at(route, "scores"))
        count += json_is(at(score, flag), JSON_TYPE_TRUE);
    return count;
}

static bool find_target(struct kit_target *target, const struct json *devices, const char *id,
                        const char *api)
{
    static const char *const kinds[] = {"dgpu", "igpu", "cpu"};
    FOR_EACH(kind, kinds, LENGTH(kinds)) {
        FOR_EACH(word, apis_by_preference, LENGTH(apis_by_preference)) {
            JSON_FOR_ITEMS(device, devices) {
                const struct json *route = route_of(device, *word);
                if (!has_text(device, "kind", *kind) || !has_text(route, "state", "ready") ||
                    (id && !has_text(device, "id", id)) || (api && !list_has(api, *word)))
                    continue;
                *target = (struct kit_target){
                    .id = text_at(device, "id"),
                    .api = *word,
                    .index = formatted("%.0f", number_at(route, "index")),
                    .is_gpu = !has_text(device, "kind", "cpu"),
                    .is_discrete = has_text(device, "kind", "dgpu"),
                    .has_library = list_has("cuda,rocm", *word),
                    .device = device,
                };
                return true;
            }
        }
    }
    return false;
}

/* A driver that is not installed is the machine's affair. One that breaks may be our fault. */
static void report_broken_drivers(struct kit *kit, const struct json *profile)
{
    JSON_FOR_ITEMS(api, at(profile, "apis"))
        if (list_has("failed,timeout", text_at(api, "state")))
            verdict(kit, formatted("list: %s", text_at(api, "api")), FAIL, "%s",
                    text_at(api, "reason.message"));
}

bool choose_target(struct kit *kit, const char *id, const char *api)
{
    use_cache(kit, "list");
    const char *budget = formatted("%.0fms", fmax(seconds_left(kit) * 600, 1));
    const struct probe_call list = call_probe(kit, "list", WORDS("list", "--budget", budget));
    record_profile(kit, "list", list.json);
    kit->target = (struct kit_target){.id = "cpu0", .api = "native", .index = "0"};
    const bool found = find_target(&kit->target, at(list.json, "devices"), id, api);

    if (found)
        verdict(kit, "list", PASS, "testing %s (%s) by %s; listed in %.2f s", kit->target.id,
                text_at(kit->target.device, "name"), kit->target.api, list.seconds);
    else
        verdict(kit, "list", FAIL, "%s", list.failure ? list.failure : "no such device is ready");
    report_broken_drivers(kit, list.json);
    budget = formatted("%.0fms", fmax(seconds_left(kit) * 800, 1));
    const struct probe_call doctor = call_probe(kit, "doctor", WORDS("doctor", "--budget", budget));
    print_note("doctor", doctor.failure ? doctor.failure : text_at(doctor.json, "summary"));
    struct json *target = json_put_object(kit->recordings, "target");
    json_put_string(target, "device", kit->target.id);
    json_put_string(target, "api", kit->target.api);
    return found || (!id && !api);
}
