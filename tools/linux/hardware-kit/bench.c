/* The whole suite, with and without the vendor's library. */
#include "os/file.h"
#include "os/os.h"
#include "tools/linux/hardware-kit/kit.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Real memory delivers most of what its bus can carry. More than all of it came from a cache. */
#define LEAST_SHARE_OF_BUS 0.6
#define MOST_SHARE_OF_BUS 1.02

/* A short run gives this much to a suite that need not reach the library's tests. */
#define SHORT_SECONDS 6.0

static struct probe_call bench(struct kit *kit, const char *name, const char *devices,
                               const char *apis, double seconds)
{
    use_cache(kit, name);
    if (kit->is_short && !(kit->target.has_library && strcmp(name, "bench") == 0))
        seconds = fmin(seconds, SHORT_SECONDS);
    let_card_settle(kit);
    seconds = fmin(seconds, seconds_left(kit));
    return call_probe(kit, name,
                      WORDS("bench", "--device", devices, "--api", apis, "--budget",
                            formatted("%.0fms", fmax(seconds * 900, 1))));
}

static void judge_route(struct kit *kit, const char *name, const struct json *route,
                        struct probe_call call)
{
    const char *fault = text_at(route, "failures.0.reason.message");
    JSON_FOR_ITEMS(score, at(route, "scores"))
        if (at(score, "failed_variants") && !fault[0])
            fault = formatted("%s: %s", text_at(score, "implementation"),
                              text_at(score, "variant_failure.message"));
    const size_t count = json_length(at(route, "scores"));
    if (call.failure || !count || !has_text(route, "state", "ready"))
        verdict(kit, formatted("%s: results", name), FAIL, "%s",
                call.failure
                    ? call.failure
                    : formatted("%zu scores; %s", count, text_at(route, "reason.message")));
    else
        verdict(kit, formatted("%s: results", name), pass_if(!fault[0]),
                "%zu scores, %zu failures; fp32 %.0f and fp16 %.0f GFLOP/s %s", count,
                json_length(at(route, "failures")), number_at(route, "peaks.fp32_gflops"),
                number_at(route, "peaks.fp16_gflops"), fault);
    if (call.failure)
        return;
    const bool is_complete = json_is(at(route, "complete"), JSON_TYPE_TRUE);
    verdict(kit, formatted("%s: complete", name),
            is_complete     ? PASS
            : kit->is_short ? SKIP
                            : FAIL,
            "%s in %.1f s; %zu scores disturbed", is_complete ? "finished" : "not finished",
            call.seconds, count_scores(route, "disturbed"));
}

const char *measured_profile(struct kit *kit, double seconds)
{
    const struct kit_target *target = &kit->target;
    if (kit->profile)
        return kit->profile;
    /* The CPU's suite is long, and a short run on a GPU has no use for it. */
    const bool with_cpu = target->is_gpu && !kit->is_short;
    const struct probe_call call =
        bench(kit, "bench", formatted("%s%s", with_cpu ? "cpu," : "", target->id),
              formatted("%s%s", with_cpu ? "native," : "", target->api), seconds);
    judge_route(kit, "bench", target_route(kit, call.json), call);
    return kit->profile = record_profile(kit, "bench", call.json);
}

/* Only CUDA's memory clock is known to mean two transfers a cycle for every kind of memory. */
static void judge_bandwidth(struct kit *kit, const struct json *route)
{
    const double measured = number_at(route, "peaks.memory_gbytes_per_s");
    const double bus = 2 * number_at(kit->target.device, "memory_mhz") *
                       number_at(kit->target.device, "memory_bus_bits") / 8 / 1000;
    if (!(bus > 0) || !kit->target.is_discrete || strcmp(kit->target.api, "cuda") != 0)
        verdict(kit, "bench: bandwidth", SKIP, "%.0f GB/s; the bus's rate is unknown", measured);
    else
        verdict(
            kit, "bench: bandwidth",
            pass_if(measured >= bus * LEAST_SHARE_OF_BUS && measured <= bus * MOST_SHARE_OF_BUS),
            "%.0f GB/s, %.2f of the bus's %.0f", measured, measured / bus, bus);
}

/* The profile from `list` has no scores, so it gives what a call that measured nothing would. */
static void judge_estimate(struct kit *kit, const char *model, const char *option,
                           const char *value)
{
    const char *profiles[] = {formatted("%s/list.json", kit->work), kit->profile};
    const char *check = formatted("bench: estimate of %s", model);
    struct probe_call calls[2];
    for (size_t i = 0; i < LENGTH(calls); i++)
        calls[i] = call_probe(kit, check,
                              WORDS("select", model, option, value, "--profile", profiles[i],
                                    "--device", kit->target.id, "--api", kit->target.api));
    const double low = number_at(calls[0].json, "choice.latency_range_ms.0"),
                 high = number_at(calls[0].json, "choice.latency_range_ms.1"),
                 predicted = number_at(calls[1].json, "choice.latency_ms");
    if (calls[0].failure || calls[1].failure)
        verdict(kit, check, calls[1].failure ? SKIP : FAIL, "%s",
                calls[1].failure ? calls[1].failure : calls[0].failure);
    else
        verdict(kit, check, pass_if(low <= predicted && predicted <= high),
                "%s from scores; %s to %s from attributes", show_duration(predicted).text,
                show_duration(low).text, show_duration(high).text);
}

/* A folder of links to all that lies beside the driver, except BLAS libraries. The driver needs its
 * siblings there, since it may look for them in $ORIGIN or $ORIGIN/../lib. */
static const char *folder_without_library(struct kit *kit)
{
    struct process process;
    const struct json *lines =
        run_for_lines(kit, "driver's folder",
                      WORDS(formatted("%s/kit-device", kit->programs), "driver", kit->target.api),
                      seconds_left(kit) / 3, &process);
    const char *source = text_at(lines, "0.folder"), *links = formatted("%s/lib", kit->work);
    DIR *folder = os_make_folders(links) ? opendir(source) : NULL;
    if (!folder)
        return NULL;
    bool linked = false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!strstr(entry->d_name, "blas"))
            linked |= symlink(formatted("%s/%s", source, entry->d_name),
                              formatted("%s/%s", links, entry->d_name)) == 0;
    closedir(folder);
    return linked ? links : NULL;
}

static void bench_without_library(struct kit *kit, double seconds)
{
    static const char variable[] = "ACCEL_PROBE_LIBRARY_PATH";
    const char *folder = folder_without_library(kit), *before = os_variable(variable);
    if (!folder) {
        verdict(kit, "no-library: hidden", FAIL, "the driver's folder was not found");
        return;
    }
    before = formatted("%s", before ? before : "");
    setenv(variable, folder, true);
    const struct probe_call call =
        bench(kit, "no-library", kit->target.id, kit->target.api, seconds);
    if (before[0])
        setenv(variable, before, true);
    else
        unsetenv(variable);
    const struct json *route = target_route(kit, call.json);
    record_profile(kit, "no-library", call.json);
    judge_route(kit, "no-library", route, call);
    verdict(kit, "no-library: hidden", pass_if(route && !count_scores(route, "library")),
            "%zu scores by the library", count_scores(route, "library"));
}

static void bench_other_routes(struct kit *kit)
{
    const struct json *routes = at(kit->target.device, "routes");
    const struct kit_target target = kit->target;
    JSON_FOR_ITEMS(route, routes) {
        if (has_text(route, "api", target.api) || !has_text(route, "state", "ready"))
            continue;
        const char *name = formatted("bench-%s", text_at(route, "api"));
        if (at(kit->profiles, name))
            continue;
        kit->target.api = text_at(route, "api");
        const struct probe_call call =
            bench(kit, name, target.id, kit->target.api, seconds_left(kit) / (route->next ? 2 : 1));
        record_profile(kit, name, call.json);
        judge_route(kit, name, target_route(kit, call.json), call);
    }
    kit->target = target;
}

void step_bench(struct kit *kit)
{
    const bool is_measured =
        measured_profile(kit, seconds_left(kit) * (kit->target.is_gpu ? 0.55 : 1));
    const struct json *route = target_route(kit, at(kit->recordings, "profiles.bench"));
    const size_t by_library = count_scores(route, "library");
    if (!kit->target.is_gpu) {
        verdict(kit, "bench: library", SKIP, NO_GPU);
        return;
    }
    if (is_measured) {
        judge_bandwidth(kit, route);
        judge_estimate(kit, "@resnet50", "--batch", "32");
        judge_estimate(kit, "@llama3-8b", "--weights", "q4_k_m");
    }
    if (by_library) {
        verdict(kit, "bench: library", PASS, "%zu scores by the library", by_library);
        bench_without_library(kit, seconds_left(kit) * 0.7);
    } else {
        verdict(kit, "bench: library", SKIP, "%s",
                kit->target.has_library ? "no cuBLAS or rocBLAS was timed"
                                        : "only CUDA and ROCm have one");
    }
    bench_other_routes(kit);
}
