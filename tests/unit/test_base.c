#include "base/error.h"
#include "base/text.h"
#include "core/words.h"
#include "os/file.h"
#include "os/host.h"
#include "tests/support/support.h"

TEST(text_loses_control_characters_and_keeps_letters)
{
    static const char *const cases[][2] = {
        {"r\xC3\xA9seau \xE6\xA8\xA1 \xF0\x9F\x99\x82",
         "r\xC3\xA9seau \xE6\xA8\xA1 \xF0\x9F\x99\x82"},
        {"a\033[2Jb\n\177", "a?[2Jb??"},
        {"\xC2\x9B", "??"},           /* the one-character escape */
        {"\xED\xA0\x80", "???"},      /* a surrogate */
        {"\xC0\xAF\xE6\xA8", "????"}, /* overlong, then cut short */
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_string_equal(text_clean(formatted("%s", cases[i][0])), cases[i][1]);
}

TEST(cleaned_text_is_always_valid_json)
{
    for (int round = 0; round < 5000; round++) {
        char text[12] = "";
        for (size_t i = 0; i < sizeof text - 1; i++)
            text[i] = (char)(random_below(2) ? 0x80 + random_below(64) : 1 + random_below(255));
        json_t *string = json_string(text_clean(text));
        assert_non_null(string);
        json_decref(string);
    }
}

TEST(figures_are_short)
{
    assert_string_equal(show_bytes(102.2e6).text, "97.5 MiB");
    assert_string_equal(show_bytes(512).text, "512 B");
    assert_string_equal(show_count(25557032).text, "25.6 M");
    assert_string_equal(show_duration(4.64).text, "4.6 ms");
    assert_string_equal(show_duration(1310).text, "1.3 s");
    assert_string_equal(show_number(0.0524).text, "0.052");
    assert_string_equal(show_number(NAN).text, "-");
}

TEST(slips_get_a_suggestion_and_other_words_do_not)
{
    assert_string_equal(accel_suggest("cdua", api_words), "cuda");
    assert_string_equal(accel_suggest("Vulcan", api_words), "vulkan");
    assert_string_equal(accel_suggest("open", api_words), "opencl");
    assert_string_equal(accel_suggest("fp61", precision_words), "fp16");
    assert_null(accel_suggest("metal", api_words));
    assert_null(accel_suggest("gpu", (const char *[]){"cpu", "dgpu", NULL}));
    assert_null(accel_suggest("", api_words));
}

TEST(lists_are_read_as_people_type_them)
{
    unsigned set;
    assert_int_equal(words_parse(" FP32 , int8,,", "precision", precision_words, &set, NULL),
                     ACCEL_OK);
    assert_int_equal(set, BIT(FP32) | BIT(INT8));
}

TEST(full_notes_say_that_there_were_more)
{
    struct notes notes = {0};
    for (int i = 0; i < 100; i++)
        notes_add(&notes, REASON_CLOSE_CALL, "note %d", i / 2);
    assert_string_equal(notes.items[1].message, "note 1");
    assert_string_equal(reason_code_text(notes.items[notes.count - 1].code), "more");
}

static struct resource_limits limits_in(const char *root, const char *const files[][2],
                                        size_t count)
{
    struct resource_limits limits;
    write_text(formatted("%s/proc/meminfo", root),
               "MemTotal: 16000000 kB\nMemFree: 1000 kB\nMemAvailable: 12000000 kB\n");
    for (size_t i = 0; i < count; i++)
        write_text(formatted("%s/%s", root, files[i][0]), files[i][1]);
    resource_limits_read(scratch(root), &limits);
    return limits;
}

TEST(cgroup_v2_gives_the_tightest_limit_above_us)
{
    static const char *const files[][2] = {
        {"proc/self/cgroup", "0::/pod/app\n"},
        {"proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                                "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"},
        {"sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"},
        {"sys/fs/cgroup/pod/app/memory.max", "max\n"},
        {"sys/fs/cgroup/pod/cpu.max", "125000 50000\n"},
        {"sys/fs/cgroup/pod/memory.max", "1000000\n"},
        {"sys/fs/cgroup/pod/memory.current", "900000\n"},
        {"sys/fs/cgroup/pod/memory.stat",
         "anon 200000\ninactive_file 400000\nactive_file 300000\n"},
    };
    struct resource_limits limits = limits_in("v2", files, LENGTH(files));
    assert_number(limits.cpu_quota, 2.5);
    assert_number(limits.memory_bytes, 1000000);
    assert_number(limits.available_bytes, 800000); /* the page cache counts as free */
}

TEST(cgroup_v1_in_a_container_mounts_its_own_group)
{
    static const char *const files[][2] = {
        {"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n"},
        {"proc/self/mountinfo",
         "31 22 0:27 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
         "32 22 0:28 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"},
        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "25000\n"},
        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n"},
        {"sys/fs/cgroup/memory/memory.usage_in_bytes", "1500000\n"},
        {"sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500000\n"},
    };
    struct resource_limits limits = limits_in("v1", files, LENGTH(files));
    assert_number(limits.cpu_quota, 0.25);
    assert_number(limits.available_bytes, 1000000);
}

TEST(unlimited_groups_leave_the_hosts_figures)
{
    static const char *const files[][2] = {
        {"proc/self/cgroup", "4:cpu:/\n3:memory:/\n"},
        {"proc/self/mountinfo", "31 22 0:27 / /c rw - cgroup cgroup rw,cpu\n"
                                "32 22 0:28 / /m rw - cgroup cgroup rw,memory\n"},
        {"c/cpu.cfs_quota_us", "-1\n"},
        {"m/memory.limit_in_bytes", "9223372036854771712\n"},
    };
    struct resource_limits limits = limits_in("open", files, LENGTH(files));
    assert_true(isnan(limits.cpu_quota));
    assert_number(limits.memory_bytes, 16000000 * KIB);
    assert_number(limits.available_bytes, 12000000 * KIB);
}

TEST(threads_respect_the_quota)
{
    assert_int_equal(threads_within_quota(8, 4), 4);
    assert_int_equal(threads_within_quota(8, 2.5), 2);
    assert_int_equal(threads_within_quota(8, 0.25), 1);
    assert_int_equal(threads_within_quota(2, 16), 2);
    assert_int_equal(threads_within_quota(8, NAN), 8);
}

static const char *from_utf16(const char *bytes, size_t length, bool big_endian)
{
    char *text = memcpy(malloc(length), bytes, length);
    const char *result =
        !os_utf16_to_utf8(&text, &length, big_endian) ? formatted("%s", text) : "refused";
    free(text);
    return result;
}

TEST(utf16_becomes_utf8)
{
    const char *all = "a\u00E9\u20AC\U0001F600";
    assert_string_equal(from_utf16("a\0\xE9\0\xAC\x20\x3D\xD8\0\xDE", 10, false), all);
    assert_string_equal(from_utf16("\0a\0\xE9\x20\xAC\xD8\x3D\xDE\0", 10, true), all);
    assert_string_equal(from_utf16("a\0b", 3, false), "refused");
    assert_string_equal(from_utf16("\x3D\xD8", 2, false), "refused");
    assert_string_equal(from_utf16("\0\xDE\0\xDE", 4, false), "refused");
}

RUN_TESTS(T(text_loses_control_characters_and_keeps_letters), T(cleaned_text_is_always_valid_json),
          T(figures_are_short), T(slips_get_a_suggestion_and_other_words_do_not),
          T(lists_are_read_as_people_type_them), T(full_notes_say_that_there_were_more),
          T(cgroup_v2_gives_the_tightest_limit_above_us),
          T(cgroup_v1_in_a_container_mounts_its_own_group),
          T(unlimited_groups_leave_the_hosts_figures), T(threads_respect_the_quota),
          T(utf16_becomes_utf8))
