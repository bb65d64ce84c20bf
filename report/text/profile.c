#include "report/describe.h"
#include "report/report.h"
#include "report/text/peak_bars.h"
#include "report/text/scores.h"
#include "report/writer.h"

#include <math.h>
#include <string.h>

enum { MARGIN = 6, AFTER_STATE = 25, SPEEDS_WIDTH = 30 };

static void put_device(struct page *page, const struct device *device)
{
    char text[512];
    add_device_facts(device, SET_TEXT(text, "%s", device->name), sizeof text);
    put_styled(page, BOLD, "%-5s ", device->id);
    put_wrapped(page, PLAIN, MAX(MARGIN, (int)strlen(device->id) + 1), MARGIN, "%s", text);
}

static void put_cpu_details(struct page *page, const struct device *device)
{
    const struct cpu_layout *cpu = &device->cpu;
    char text[1024];
    SET_TEXT(text, "Packages: %d. NUMA nodes: %d. Threads: %d. Cores:", cpu->packages,
             cpu->numa_nodes, cpu->hardware_threads);
    for (size_t i = 0; i < cpu->core_kind_count; i++) {
        ADD_TEXT(text, "%s %d", i ? " +" : "", cpu->core_kinds[i].cores);
        if (cpu->core_kinds[i].max_mhz > 0)
            ADD_TEXT(text, " at %d MHz", cpu->core_kinds[i].max_mhz);
    }
    put(page, "%*s", MARGIN, "");
    put_wrapped(page, DIM, MARGIN, MARGIN, "%s.", text);
    SET_TEXT(text, "Caches:");
    for (size_t i = 0; i < LENGTH(cpu->cache_bytes); i++)
        ADD_TEXT(text, "%s L%zu %s", i ? "," : "", i + 1, show_bytes(cpu->cache_bytes[i]).text);
    put_styled(page, DIM, "%*s%s.\n", MARGIN, "", text);
    SET_TEXT(text, "Features:");
    char feature[64];
    for (const char *list = device->features; list_next(&list, feature, sizeof feature);)
        ADD_TEXT(text, " %s", feature);
    put(page, "%*s", MARGIN, "");
    put_wrapped(page, DIM, MARGIN, MARGIN, "%s", text);
}

static void put_bus_details(struct page *page, const struct device *device)
{
    char text[256] = "";
    if (device->pci[0])
        ADD_TEXT(text, "PCI %s%s%s. ", device->pci, device->pci_id[0] ? ", " : "", device->pci_id);
    if (device->compute_units > 0)
        ADD_TEXT(text, "Compute units: %d. ", device->compute_units);
    if (device->link_lanes > 0)
        ADD_TEXT(text, "Link: %g GT/s x%d. ", device->link_gtransfers_per_s, device->link_lanes);
    if (device->kernel_driver[0])
        ADD_TEXT(text, "Kernel driver: %s.", device->kernel_driver);
    put(page, "%*s", text[0] ? MARGIN : 0, "");
    put_wrapped(page, DIM, MARGIN, MARGIN, "%s", text_trim(text));
}

struct table {
    users_fn *users;
    bool timed, has_emulated, disturbed;
};

static const char *short_name(const char *driver)
{
    static const char *const names[][2] = {
        {"Portable Computing Language", "PoCL"},
        {"AMD Accelerated Parallel Processing", "AMD"},
        {"AMD open-source driver", "AMDVLK"},
    };
    for (size_t i = 0; i < LENGTH(names); i++)
        if (strcmp(driver, names[i][0]) == 0)
            return names[i][1];
    return driver;
}

/* Names the driver where the API alone does not say what the route is. */
static void put_users(struct page *page, const struct device *device, const struct route *route,
                      const struct table *table)
{
    const char *driver = short_name(route->driver);
    const int column = AFTER_STATE + table->timed * SPEEDS_WIDTH;
    bool has_rival = false;
    FOR_EACH(other, device->routes, device->route_count)
        has_rival |= other != route && other->api == route->api;
    char text[256], runtimes[64];
    table->users(device, route, runtimes, sizeof runtimes);
    SET_TEXT(text, "%s", route->software ? "software" : runtimes[0] ? runtimes : "-");
    /* NNAPI's devices are asked for by that name. */
    const bool has_own_name = route->api == ACCEL_API_NNAPI && strcmp(driver, device->name) != 0;
    if (driver[0] && (route->software || route->layered || has_rival || has_own_name))
        ADD_TEXT(text, " (%s%s)", route->layered ? "layered: " : "", driver);
    put(page, " ");
    put_wrapped(page, route->software ? DIM : PLAIN, column, column, "%s", text);
}

static void put_driver_details(struct page *page, const struct route *route)
{
    char text[512], feature[16];
    SET_TEXT(text, "%s %s.", api_titles[route->api], route->api_version);
    if (route->driver[0] || route->driver_version[0])
        ADD_TEXT(text, " Driver: %s%s%s.", route->driver,
                 route->driver[0] && route->driver_version[0] ? " " : "", route->driver_version);
    for (const char *list = route->features, *before = " Has ";
         list_next(&list, feature, sizeof feature); before = "")
        ADD_TEXT(text, "%s%s%s", before, feature, *list ? ", " : ".");
    if (route->max_allocation_bytes > 0)
        ADD_TEXT(text, " Largest buffer: %s.", show_bytes(route->max_allocation_bytes).text);
    if (route->scores_from[0])
        ADD_TEXT(text, " Timed on %s, which is identical.", route->scores_from);
    put(page, "%*s", MARGIN + 2, "");
    put_wrapped(page, DIM, MARGIN + 2, MARGIN + 2, "%s", text);
}

static void put_route(struct page *page, const struct device *device, const struct route *route,
                      struct table *table)
{
    put(page, "%*s%-10s ", MARGIN, "", show_route(route).text);
    put_styled(page, route->state == STATE_READY ? GOOD : WARNING, "%-7s",
               state_words[route->state]);
    if (route->state != STATE_READY) {
        put(page, route->reason.code ? " " : "\n");
        put_wrapped(page, PLAIN, AFTER_STATE + MAX((int)strlen(state_words[route->state]) - 7, 0),
                    AFTER_STATE, "%s", route->reason.message);
        return;
    }
    for (int precision = 0; table->timed && precision < PRECISION_COUNT; precision++) {
        double rate = route->peaks.giga_ops[precision];
        bool emulated = route->precisions[precision] == SUPPORT_EMULATED && rate > 0;
        table->has_emulated |= emulated;
        put(page, "%5s%c", rate < 0.5 ? "<.001" : show_figure(rate / 1000).text,
            emulated ? '*' : ' ');
    }
    if (table->timed)
        put(page, "%5s ", show_figure(route->peaks.memory_gbytes_per_s).text);
    put_users(page, device, route, table);
    if (route_is_overridden(device, route))
        put_styled(page, WARNING, "%*sRuns as %s, by HSA_OVERRIDE_GFX_VERSION.\n", MARGIN + 2, "",
                   route->target);
    if (!route->scores_from[0])
        put_fallbacks(page, route, MARGIN + 2);
    if (page->flags & ACCEL_TEXT_VERBOSE && route->api_version[0])
        put_driver_details(page, route);
    for (size_t i = 0; i < route->score_count; i++)
        table->disturbed |= route->scores[i].disturbed;
}

static void add_age(char *text, size_t size, double seconds)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}};
    for (size_t i = 0; i < LENGTH(units); i++) {
        if (seconds >= 2 * units[i].seconds) {
            text_add(text, size, ", timed %.0f %s ago", seconds / units[i].seconds, units[i].name);
            return;
        }
    }
    if (!isnan(seconds))
        text_add(text, size, ", timed just now");
}

/* Few machines have both ROCm and CUDA, and a card's own route says what it lacks. */
static bool is_worth_a_line(const struct accel_profile *profile, const struct api_status *status)
{
    if (status->api == ACCEL_API_NNAPI) /* only Android has a state for it */
        return true;
    if (status->api != ACCEL_API_ROCM && status->api != ACCEL_API_CUDA)
        return profile->device_count > 1;
    FOR_EACH(device, profile->devices, profile->device_count)
        FOR_EACH(route, device->routes, device->route_count)
            if (route->api == status->api)
                return false;
    return status->reason.code != REASON_NO_RUNTIME && status->reason.code != REASON_NO_DEVICE;
}

static bool some_device_is_kept_out(const struct accel_profile *profile)
{
    FOR_EACH(device, profile->devices, profile->device_count) {
        if (!device_is_reachable(device) && !device_is_partitioned(device))
            return true;
        FOR_EACH(route, device->routes, device->route_count)
            if (route->state != STATE_READY && device->kind != KIND_CPU)
                return true;
    }
    return false;
}

static void put_footer(struct page *page, const struct accel_profile *profile,
                       const struct table *table)
{
    char text[512] = "Speeds";
    ADD_TEXT(text, "%s in trillions of operations a second",
             page->flags & ACCEL_TEXT_BARS ? " in the table are" : "");
    add_age(text, sizeof text, profile->age_seconds);
    if (profile->host.power[0])
        ADD_TEXT(text, " on %s power", profile->host.power);
    ADD_TEXT(text, ".%s%s%s", table->has_emulated ? " * Emulated." : "",
             table->disturbed ? page->flags & ACCEL_TEXT_EXPLAIN
                                    ? " ? Disturbed by other programs."
                                    : " Other programs disturbed some timings."
                              : "",
             profile->complete ? "" : " Some tests have not run yet.");
    put(page, "\n");
    if (table->timed)
        put_wrapped(page, PLAIN, 0, 0, "%s", text);
    else if (!profile->replayed)
        put(page, "Not timed yet: accel-probe bench\n");
    FOR_EACH(status, profile->apis, profile->api_count)
        if (status->state != STATE_READY && !state_is_failure(status->state) &&
            status->reason.code &&
            (is_worth_a_line(profile, status) || page->flags & ACCEL_TEXT_VERBOSE))
            put_wrapped(page, PLAIN, 0, 2, "No %s: %s.", api_titles[status->api],
                        status->reason.message);
    put_warnings(page, &profile->warnings);
    if (some_device_is_kept_out(profile))
        put(page, "Why a device or route is not ready, and what to do: accel-probe doctor\n");
    if (table->timed && page->flags & ACCEL_TEXT_BARS && !(page->flags & ACCEL_TEXT_EXPLAIN))
        put(page, "Every score: accel-probe list --explain    As charts: list --format html\n");
    put(page, "Next: accel-probe select MODEL    (no model at hand? try @resnet50)\n");
}

/* Unless its one route says the same, or more. */
static void put_reason(struct page *page, const struct device *device)
{
    const struct reason *reason = &device->reason;
    if (device_is_reachable(device) || !reason->code ||
        (device->route_count && (reason->code == REASON_NO_DRIVER ||
                                 strcmp(device->routes[0].reason.message, reason->message) == 0)))
        return;
    put(page, "%*s", MARGIN, "");
    put_wrapped(page, device_is_partitioned(device) ? DIM : WARNING, MARGIN, MARGIN, "no route: %s",
                reason->message);
}

char *profile_text(const struct accel_profile *profile, users_fn *users, unsigned flags)
{
    struct table table = {.users = users};
    struct page page;
    page_open(&page, flags);
    FOR_EACH(device, profile->devices, profile->device_count)
        for (size_t i = 0; i < device->route_count; i++)
            table.timed |= route_has_peak(&device->routes[i]);

    put_styled(&page, DIM, "%*sROUTE      STATE  %s RUNTIMES THAT SUPPORT IT\n", MARGIN, "",
               table.timed ? " FP32  FP16  INT8  BF16  GB/s " : "");
    FOR_EACH(device, profile->devices, profile->device_count) {
        put_device(&page, device);
        if (flags & ACCEL_TEXT_VERBOSE && device->cpu.cores > 0)
            put_cpu_details(&page, device);
        if (flags & ACCEL_TEXT_VERBOSE && device->kind != KIND_CPU)
            put_bus_details(&page, device);
        put_reason(&page, device);
        for (size_t i = 0; i < device->route_count; i++)
            put_route(&page, device, &device->routes[i], &table);
    }
    FOR_EACH(device, profile->devices, profile->device_count)
        for (size_t i = 0; i < device->route_count; i++)
            if (flags & ACCEL_TEXT_EXPLAIN && device->routes[i].score_count)
                put_scores(&page, device, &device->routes[i]);
    if (flags & ACCEL_TEXT_BARS)
        put_peak_bars(&page, profile);
    if (!(flags & ACCEL_TEXT_BRIEF))
        put_footer(&page, profile, &table);
    return page_close(&page);
}
