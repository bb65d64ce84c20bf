/* First calls, with nothing in our cache or in the drivers'. */
#include "tools/linux/hardware-kit/kit.h"

/* What a call may take, by the manual, and a little more for starting and ending the process. */
#define BUDGET_SECONDS 3.0
#define DRIVER_SECONDS 20.0
#define SLACK_SECONDS 0.25

/* An integrated GPU may rightly lose to the CPU, and any of several cards may win. */
static bool is_sound(const struct kit *kit, struct probe_call call)
{
    return !call.failure &&
           (!kit->target.is_discrete || starts_with(text_at(call.json, "choice.device"), "gpu"));
}

static struct probe_call first_call(struct kit *kit, const char *name, const char *const *words,
                                    double allowed_seconds)
{
    use_cache(kit, name);
    use_driver_cache(kit, name);
    let_card_settle(kit);
    const struct probe_call call = call_probe(kit, name, words);
    const bool is_too_large =
        !kit->target.is_discrete && has_text(call.json, "error.code", "no_candidate");
    verdict(kit, formatted("%s: choice", name), is_too_large ? SKIP : pass_if(is_sound(kit, call)),
            "%s", show_choice(call));
    if (call.json)
        verdict(kit, formatted("%s: time", name),
                pass_if(call.seconds <= allowed_seconds + SLACK_SECONDS), "%.2f s of %.0f s",
                call.seconds, allowed_seconds);
    return call;
}

/* Names the routes whose scores differ between two listings of the same devices. */
static struct label timed_between(const struct json *before, const struct json *after)
{
    struct label routes = {""};
    const struct json *devices = at(after, "devices");
    for (size_t i = 0; i < json_length(devices); i++) {
        const struct json *device = json_item(devices, i);
        size_t j = 0;
        JSON_FOR_ITEMS(route, at(device, "routes")) {
            const struct json *earlier =
                at(before, formatted("devices.%zu.routes.%zu.scores", i, j++));
            if (at(route, "scores.0") && !json_same(earlier, at(route, "scores")))
                ADD_TEXT(routes.text, " %s/%s", text_at(device, "id"), text_at(route, "api"));
        }
    }
    return routes;
}

static void call_twice(struct kit *kit, const char *name, const char *const *words)
{
    const char *const *peek = WORDS("list", "--cached-only");
    const double driver = kit->target.has_library ? DRIVER_SECONDS : 0;
    const char *check = formatted("%s: second call", name);
    if (first_call(kit, name, words, BUDGET_SECONDS + driver).failure) {
        verdict(kit, check, SKIP, "the first one gave no choice");
        return;
    }
    const struct json *before = call_probe(kit, "scores before", peek).json;
    record_profile(kit, name, before);
    const struct probe_call second = call_probe(kit, check, words);
    const struct probe_call after = call_probe(kit, "scores after", peek);
    const struct label timed = timed_between(before, after.json);
    if (after.failure)
        verdict(kit, check, FAIL, "the cache could not be read: %s", after.failure);
    else
        verdict(kit, check, pass_if(is_sound(kit, second) && !timed.text[0]), "%s; timed%s in %s",
                show_choice(second), timed.text[0] ? timed.text : " nothing",
                show_duration(second.seconds * 1000).text);
}

void step_cold(struct kit *kit)
{
    call_twice(kit, "cold-resnet50", WORDS("select", "@resnet50"));
    call_twice(kit, "cold-llama", WORDS("select", "@llama3-8b", "--weights", "q4_k_m"));
    first_call(kit, "cold-budget", WORDS("select", "@resnet50", "--budget", "3s"), BUDGET_SECONDS);
}
