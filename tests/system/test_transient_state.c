/* What passes is not cached: free memory, a busy neighbour, and a driver that has no device just
 * now.
 */
#include "tests/support/machine.h"

#define AMPLE " --budget 300s"
#define LLAMA "select @llama3-8b --runtime pytorch --precision fp16 --api native,cuda,rocm" AMPLE
#define RESNET "select @resnet50 --batch 8 --precision fp32 --api native,cuda" AMPLE
#define CARD(slot) "{'address': '0000:0" #slot ":00.0', 'MiB': 24576, 'uuid': " #slot "}"
#define STATUS(slot, free_MiB, busy)                                                               \
    "{'address': '0000:0" #slot ":00.0', 'free_MiB': " #free_MiB ", 'busy': " #busy "}"
#define ON_BUS                                                                                     \
    "'pci': [['0000:01:00.0', '0300', '10de:2684', 'nvidia']], 'files': {'dev/nvidiactl': ''}"

static const char *root;

/* Changes what a fake does, and no file that the cache watches. */
static void rescript(const char *library, const char *changes)
{
    const char *path = scratch(formatted("%s/lib/%s.json", root, library));
    char *text = formatted("%s", changes);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    json_t *script = parse_json(read_file(path, NULL));
    json_object_update(script, parse_json(text));
    assert_int_equal(json_dump_file(script, path, 0), 0);
}

static void cards_with_nvml(const char *cards, const char *statuses)
{
    root = machine_of("{'cuda': {'gflops': 20000, 'devices': [%s]}, 'libraries': "
                      "{'lib/libnvidia-ml.so.1': {'fake': 'nvml', 'devices': [%s]}}}",
                      cards, statuses);
}

static void set_statuses(const char *statuses)
{
    rescript("libnvidia-ml.so.1", formatted("{'devices': [%s]}", statuses));
}

TEST(a_warm_call_takes_the_card_that_has_room_now)
{
    cards_with_nvml(CARD(1) "," CARD(2), STATUS(1, 24000, 0) "," STATUS(2, 24000, 0));
    assert_json(probe(LLAMA), "choice.device", "gpu0");
    drivers_logged("init");
    set_statuses(STATUS(1, 2048, 0) "," STATUS(2, 24000, 0));
    assert_json(probe(LLAMA), "choice.device", "gpu1");
    assert_json(probe(RESNET), "choice.device", "gpu1");
    set_statuses(STATUS(1, 2048, 0) "," STATUS(2, 3072, 0));
    const char *answer = shell("accel-probe " LLAMA " --device gpu --json").out;
    assert_contains(answer, "2.0 GiB is free");
    assert_contains(answer, "3.0 GiB is free");
    assert_int_equal(drivers_logged("init"), 0);

    /* Where the CPU wins anyway, or no process may start, nothing is asked. */
    assert_json(probe("select @mobilenet-v2 --runtime pytorch --runs 1 --api native,cuda"),
                "choice.device", "cpu0");
    assert_json(probe(LLAMA " --cached-only"), "choice.device", "gpu0");
    assert_int_equal(drivers_logged("nvml"), 0);

    static const char *const faults[] = {"crash", "hang", "error"};
    FOR_EACH(fault, faults, LENGTH(faults)) {
        rescript("libnvidia-ml.so.1", formatted("{'fault': '%s', 'at': 'list'}", *fault));
        assert_json(probe(LLAMA " --budget 3s"), "choice.device", "gpu0");
        assert_int_equal(drivers_logged("nvml"), 1);
    }
}

TEST(an_amd_cards_free_memory_comes_from_sysfs)
{
    const char *used = "sys/bus/pci/devices/0000:03:00.0/mem_info_vram_used";
    root = machine_of("{'pci': [['0000:03:00.0', '0300', '1002:744c', 'amdgpu']], 'rocm': "
                      "{'gflops': 20000, 'devices': [{'MiB': 24576}]}, 'files': {'%s': '0'}}",
                      used);
    assert_json(probe(LLAMA), "choice.device", "gpu0");
    write_text(formatted("%s/%s", root, used), formatted("%.0f\n", 22 * GIB));
    assert_contains(shell("accel-probe " LLAMA " --json").out, "2.0 GiB is free");
}

TEST(no_context_is_opened_on_a_nearly_full_card)
{
    cards_with_nvml(CARD(1), STATUS(1, 200, 0));
    json_t *answer = probe(RESNET " --runtime pytorch");
    assert_json(answer, "choice.device", "cpu0");
    assert_contains(json_shown(answer, "warnings"), "only 200 MiB of its memory is free");
    assert_int_equal(drivers_logged("0000:01:00.0"), 0);
    set_statuses(STATUS(1, 20000, 0));
    answer = probe(RESNET " --runtime pytorch");
    assert_json(answer, "choice.device", "gpu0");
    assert_json(answer, "complete", "true");
    assert_true(drivers_logged("0000:01:00.0") > 0);
}

TEST(scores_beside_a_neighbour_are_marked_and_redone_once_it_has_gone)
{
    cards_with_nvml(CARD(1), STATUS(1, 20000, 95));
    assert_contains(json_shown(probe(RESNET), "warnings"), "while gpu0 was timed");
    assert_string_equal(listed("routes.0.reason.code routes.0.scores.0.disturbed"),
                        "device_busy true");
    drivers_logged("init");
    probe(RESNET);
    assert_int_equal(drivers_logged("init"), 0);
    set_statuses(STATUS(1, 20000, 2));
    probe(RESNET);
    assert_int_equal(drivers_logged("init"), 1);
    assert_string_equal(listed("routes.0.reason routes.0.scores.0.disturbed"), "null false");
}

TEST(a_driver_that_had_no_device_or_memory_is_asked_again_by_the_next_call)
{
    static const struct {
        const char *bus, *at;
        int error, calls;
    } states[] = {
        {ON_BUS, "list", 100, 4}, {"'pci': []", "list", 100, 1}, {ON_BUS, "list", 999, 2},
        {ON_BUS, "list", 2, 2},   {ON_BUS, "open", 2, 12},       {ON_BUS, "open", 46, 2},
    };
    FOR_EACH(row, states, LENGTH(states)) {
        root =
            machine_of("{%s, 'cuda': {'gflops': 20000, 'fault': 'error', 'at': '%s', 'code': %d}}",
                       row->bus, row->at, row->error);
        for (int call = 0; call < row->calls; call++)
            assert_int_equal(shell("accel-probe " RESNET " --device gpu").status,
                             ACCEL_ERROR_NO_CANDIDATE);
        rescript("libcuda.so.1", "{'fault': ''}");
        assert_json(probe(RESNET " --device gpu --budget 3s"), "choice.api", "cuda");
    }
}

TEST(a_driver_without_a_card_soon_costs_no_process)
{
    static const char *const apis[] = {"cuda", "rocm"};
    FOR_EACH(api, apis, LENGTH(apis)) {
        machine_of("{'%s': {'devices': []}}", *api);
        for (int call = 0; call < 3; call++) {
            probe("select @resnet50" AMPLE);
            assert_int_equal(drivers_logged("init"), call == 0 || (call == 1 && api == apis));
        }
    }
}

TEST(doctor_always_looks_afresh)
{
    root = machine_of("{" ON_BUS ", 'cuda': {'gflops': 20000}}");
    probe(RESNET " --device gpu");
    drivers_logged("init");
    const char *healthy = shell("accel-probe doctor --json").out;
    assert_int_equal(drivers_logged("init"), 1);
    probe(RESNET " --device gpu"); /* the scores are still there */
    assert_int_equal(drivers_logged("init"), 0);
    rescript("libcuda.so.1", "{'fault': 'error', 'at': 'list', 'code': 803}");
    assert_null(strstr(healthy, "driver_mismatch"));
    assert_contains(shell("accel-probe doctor --json").out, "driver_mismatch");
    rescript("libcuda.so.1", "{'fault': ''}");
    assert_null(strstr(shell("accel-probe doctor --json").out, "driver_mismatch"));
}

TEST(a_failure_stands_until_a_benchmark_clears_it)
{
    root = machine_of("{'cuda': {'fault': 'crash', 'at': 'open'}}");
    shell("accel-probe " RESNET " --device gpu");
    rescript("libcuda.so.1", "{'fault': 'hang', 'at': 'build'}");
    assert_int_equal(shell("accel-probe " RESNET " --device gpu --refresh --budget 1s").status,
                     ACCEL_ERROR_NO_CANDIDATE);
    assert_string_equal(listed("routes.0.state"), "failed");
    drivers_logged("load");
}

RUN_TESTS(T(a_warm_call_takes_the_card_that_has_room_now),
          T(an_amd_cards_free_memory_comes_from_sysfs),
          T(no_context_is_opened_on_a_nearly_full_card),
          T(scores_beside_a_neighbour_are_marked_and_redone_once_it_has_gone),
          T(a_driver_that_had_no_device_or_memory_is_asked_again_by_the_next_call),
          T(a_driver_without_a_card_soon_costs_no_process), T(doctor_always_looks_afresh),
          T(a_failure_stands_until_a_benchmark_clears_it))
