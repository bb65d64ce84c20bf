/* AMD's GPUs from the kernel's topology, with no ROCm. */
#include "tests/support/machine.h"

#define FACTS "pci pci_id arch compute_units memory_bytes"

/* `inside` is where the recording belongs in the topology's folder. */
static json_t *replay(const char *name, const char *inside)
{
    const char *recording = shared(formatted("hardware/kfd/%s", name));
    const char *root = scratch(machine_of("{}"));
    assert_int_equal(
        shell("to=%s/sys/class/kfd/kfd/topology/%s from=%s; mkdir -p $to && case $from in "
              "*.gz) tar -xzf $from --strip-components=1 -C $to;; "
              "*.properties) cp $from $to/properties;; *) cp -r $from/. $to;; esac && chmod -R u+w "
              "$to",
              root, inside, recording)
            .status,
        0);
    return json_at(probe("list --budget 60s"), "devices");
}

TEST(recorded_cards_give_their_known_facts)
{
    static const char *const cards[][3] = {
        {"workstation-gfx906-gfx1102-gfx1032", "",
         "0000:43:00.0 1002:73ef gfx1032 32 8573157376; 0000:63:00.0 1002:66af gfx906 60 "
         "17163091968; 0000:66:00.0 1002:7489 gfx1102 28 8573157376"},
        {"gfx942-mi300x-spx", "nodes/4", "0000:26:00.0 1002:74a1 gfx942 304 206141652992"},
        {"gfx950", "nodes/5", "0000:83:00.0 1002:75a0 gfx950 256 309220868096"},
        {"gfx1201", "nodes/6", "0000:83:00.0 1002:7550 gfx1201 64 17095983104"},
        {"gfx1100-rx7900xtx.properties", "nodes/1", "0000:86:00.0 1002:744c gfx1100 96 null"},
        {"vega10-old-kernel", "", "0000:19:00.0 1002:6860 null 64 17163091968"},
    };
    FOR_EACH(card, cards, LENGTH(cards))
        assert_string_equal(fields_of(replay((*card)[0], (*card)[1]), 1, FACTS), (*card)[2]);
    assert_json(replay(cards[4][0], "nodes/1"), "1.max_mhz", "2482");
}

TEST(eight_identical_cards_stay_eight)
{
    const char *expected = "";
    static const char *const buses[] = {"03", "26", "43", "63", "83", "a3", "c3", "e3"};
    for (int i = 0; i < 8; i++)
        expected = formatted("%s%sgpu%d 0000:%s:00.0 1002:740f gfx90a 104 null", expected,
                             i ? "; " : "", i, buses[i]);
    assert_string_equal(
        fields_of(replay("mi210-x8.tar.gz", ""), 1, "id pci pci_id arch compute_units parent"),
        expected);
}

/* Returns how many partitions each card has. */
static const char *check_partitions(json_t *devices, const char *facts)
{
    const char *counts = "";
    for (size_t i = 1, count; i < json_array_size(devices); i += count + 1) {
        json_t *card = json_array_get(devices, i), *part;
        assert_json(card, "reason.code", "partitioned");
        assert_json(card, "routes", "[]");
        for (count = 0;
             json_is_string(json_at(part = json_array_get(devices, i + 1 + count), "parent"));
             count++) {
            assert_json(part, "parent", json_shown(card, "id"));
            assert_json(part, "pci", json_shown(card, "pci"));
            assert_json(part, "id", formatted("%s.%zu", json_shown(card, "id"), count));
            assert_string_equal(formatted("%s %s %s", json_shown(part, "pci_id"),
                                          json_shown(part, "arch"),
                                          json_shown(part, "compute_units")),
                                facts);
        }
        counts = formatted("%s%zu", counts, count);
    }
    return counts;
}

TEST(recorded_partitions_name_their_parent)
{
    json_t *devices = replay("mi308x-partitioned.tar.gz", "");
    assert_string_equal(check_partitions(devices, "1002:74a2 gfx942 20"), "44444444");
    assert_near(json_number_at(devices, "2.memory_bytes"), 48 * GIB, 0.01);
    assert_contains(fields_of(devices, 1, "pci"), "0001:");
    devices = replay("mi300x-cpx.tar.gz", "");
    assert_string_equal(check_partitions(devices, "1002:74a1 gfx942 38"), "88888887");
    assert_contains(json_shown(devices, "64.pci"), ":e5:");
}

TEST(the_topology_completes_what_the_bus_shows)
{
    machine_of("{'pci': [['0000:03:00.0', '0300', '1002:73df', 'amdgpu'], ['0000:0c:00.0', '1200', "
               "'1002:74a1', 'amdgpu']], 'kfd': [['0000:0c:00.1', 90402, 0], ['0000:03:00.0', "
               "100301, 0], ['0000:0c:00.0', 90402, 0]]}");
    assert_string_equal(listed("id parent partition arch routes.0.reason.code"),
                        "gpu0 null null gfx1031 no_runtime; gpu1 null null gfx942 (missing); "
                        "gpu1.0 gpu1 0 gfx942 no_runtime; gpu1.1 gpu1 1 gfx942 no_runtime");
    assert_contains(shell("accel-probe").out,
                    "partition, gfx942, 8.0 GiB\n      rocm       absent  the HIP");
}

TEST(a_virtual_function_is_no_partition)
{
    machine_of("{'pci': [['0000:05:00.1', '1200', '1002:74b5', 'amdgpu']], 'kfd': "
               "[['0000:05:00.1', 90402, 0]]}");
    assert_string_equal(listed("id pci arch"), "gpu0 0000:05:00.1 gfx942");
}

TEST(later_kernels_number_partitions_in_the_top_bits)
{
    machine_of("{'files': {'sys/class/kfd/kfd/topology/nodes/2/properties': 'simd_count 8\\n"
               "location_id 1280\\n', 'sys/class/kfd/kfd/topology/nodes/10/properties': "
               "'simd_count 8\\nlocation_id %u\\n'}}",
               1280 | 3U << 28);
    assert_string_equal(listed("id pci"),
                        "gpu0 0000:05:00.0; gpu0.0 0000:05:00.0; gpu0.3 0000:05:00.0");
}

RUN_TESTS(T(recorded_cards_give_their_known_facts), T(eight_identical_cards_stay_eight),
          T(recorded_partitions_name_their_parent), T(the_topology_completes_what_the_bus_shows),
          T(a_virtual_function_is_no_partition), T(later_kernels_number_partitions_in_the_top_bits))
