/* For make check-kit: the hardware kit, unpacked from its archive, on the CPU and on fake drivers.
 * Given a Python that has PyTorch, it tries that step instead. Verdicts that depend on the speed of
 * this machine are not asserted. With SHOW_TABLES set, it prints what the kit prints.
 */
#include "base/text.h"
#include "os/file.h"
#include "tests/support/machine.h"

#include <pwd.h>
#include <unistd.h>

#define UUID_START "abababab"
#define RECORDINGS "here/accel-probe-recordings.json"

static const char *python = "no-such-python";

struct run {
    struct outcome outcome;
    json_t *recordings;
};

/* The home, current and temporary folders start empty, and only the recordings may be left. */
static struct run run_kit(const char *options)
{
    const char *archive = built("accel-probe-kit.tar.gz"), *top = scratch("");
    assert_int_equal(shell("cd %s && rm -rf home here tmp && mkdir -p home here tmp 'a kit' && "
                           "tar -xzf %s -C 'a kit'",
                           top, archive)
                         .status,
                     0);
    struct run run = {
        .outcome = shell("cd %s/here && HOME=%s TMPDIR=%s ACCEL_PROBE_CACHE=~/cache PYTHON=%s "
                         "'../a kit/accel-probe-kit/run' --short %s",
                         top, scratch("home"), scratch("tmp"), python, options)};
    if (getenv("SHOW_TABLES"))
        fputs(run.outcome.out, stdout);
    assert_string_equal(run.outcome.err, "");
    assert_int_equal(run.outcome.status, strstr(run.outcome.out, "\nFAIL ") != NULL);
    assert_string_equal(shell("cd %s && find home here tmp -mindepth 1", top).out, RECORDINGS "\n");
    run.recordings = parse_json(read_file(scratch(RECORDINGS), NULL));
    return run;
}

static void use_python(const char *script)
{
    python = write_text("python", script);
    assert_int_equal(shell("chmod +x %s", python).status, 0);
}

static json_t *row_of(struct run run, const char *check)
{
    size_t index;
    json_t *row;
    json_array_foreach(json_at(run.recordings, "verdicts"), index, row)
        if (strcmp(json_shown(row, "check"), check) == 0)
            return row;
    fail_msg("no \"%s\" in:\n%s", check, run.outcome.out);
}

static void expect(struct run run, const char *check, const char *verdicts, const char *figure)
{
    json_t *row = row_of(run, check);
    if (!list_has(verdicts, json_shown(row, "verdict")) ||
        !strstr(json_shown(row, "figure"), figure))
        fail_msg("\"%s\" is not %s with \"%s\" in:\n%s", check, verdicts, figure, run.outcome.out);
    assert_contains(run.outcome.out, json_shown(row, "figure"));
}

static void assert_replays(struct run run, const char *name, const char *device)
{
    const char *path = scratch("fixture.json");
    assert_int_equal(
        json_dump_file(json_at(run.recordings, formatted("profiles.%s", name)), path, 0), 0);
    json_t *answer = probe("select @resnet50 --profile %s --device %s", path, device);
    assert_json(answer, "choice.basis", "predicted");
    assert_json(answer, "choice.host", "HOST");
}

TEST(it_needs_only_glibc_and_carries_its_licences)
{
    const char *kit = scratch("accel-probe-kit");
    assert_int_equal(
        shell("tar -xzf %s -C %s", built("accel-probe-kit.tar.gz"), scratch("")).status, 0);
    const char *needs =
        shell("cd %s/programs && ldd accel-probe accel-probe-worker kit kit-device | "
              "awk '/=>/ { print $1 }' | sort -u | grep -vE '^lib(m|dl|pthread|rt)[.]'",
              kit)
            .out;
    assert_string_equal(needs, "libc.so.6\n");
    assert_string_equal(shell("ls %s/licenses", kit).out, "accel-probe\n");
    assert_contains(read_file(formatted("%s/README", kit), NULL), "glibc 2.");
    assert_int_equal(shell("%s/run no-such-step", kit).status, 2);
    assert_int_equal(shell("%s/run --seconds 600", kit).status, 2);
    assert_contains(shell("%s/run -o /dev/null/file", kit).err, "cannot be written");
}

TEST(without_a_gpu_it_times_the_cpu_and_skips_the_rest)
{
    const struct run run = run_kit("");
    expect(run, "list", "pass", "testing cpu0");
    expect(run, "cold-resnet50: choice", "pass", "cpu0 by native");
    expect(run, "bench: results", "pass", "0 failures");
    expect(run, "bench: library", "skip", "no GPU");
    expect(run, "kernels", "skip", "no GPU");
    expect(run, "neighbour", "skip", "no GPU");
    expect(run, "pytorch", "skip", "not installed");
    assert_replays(run, "bench", "cpu");
}

static bool has_word(const char *text, const char *word)
{
    return shell("grep -qwF -e '%s' %s", word, write_text("text", text)).status == 0;
}

/* It reports a time that no prediction is near, a model that is not ours, and a skip. */
static const char stand_in_for_pytorch[] =
    "#!/bin/sh\n"
    "tr \"'\" '\"' <<END\n"
    "{'torch': '2', 'device': 'cuda:0'}\n"
    "{'model': '@resnet50', 'precision': 'fp16', 'batch': 16, 'latency_ms': 1e9, "
    "'parameters': 25530472, 'options': ['--precision', 'fp16']}\n"
    "{'model': '@bert-base', 'precision': 'fp16', 'batch': 1, 'latency_ms': 1, 'parameters': 9}\n"
    "{'model': 'llama', 'precision': 'fp16', 'batch': 8, 'skip': 'out of memory'}\n"
    "END\n";

/* The card's name stands for any text of a driver's that gives the machine away. */
TEST(on_a_fake_cuda_card_every_step_runs_and_nothing_names_the_machine)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const char *user = getpwuid(getuid())->pw_name;
    const char *tenants = scratch("tenants");
    assert_true(os_make_folders(tenants));
    machine_of(
        "{'cuda': {'gflops': 50000, 'tenants': '%s', 'devices': [{'uuid': 171, 'name': 'Card %s %s "
        "GPU-" UUID_START
        " %s'}]}, 'blas': {'gflops': 50000}, 'libraries': {'lib/libnvidia-ml.so.1': {'fake': "
        "'nvml', 'tenants': '%s', 'devices': [{'address': '0000:01:00.0', 'free_MiB': 6144}]}}}",
        tenants, host, user, scratch("home"), tenants);
    assert_contains(listed("uuid"), UUID_START);
    use_python(stand_in_for_pytorch);
    const struct run run = run_kit("");
    expect(run, "list", "pass", "testing gpu0 (Card HOST USER UUID ~) by cuda");
    expect(run, "cold-resnet50: choice", "pass", "gpu0 by cuda");
    expect(run, "cold-llama: choice", "pass", "gpu0 by cuda");
    expect(run, "cold-llama: second call", "pass,fail", "gpu0 by cuda");
    expect(run, "bench: results", "pass", "0 failures");
    expect(run, "bench: bandwidth", "pass,fail", "of the bus's 448");
    expect(run, "bench: library", "pass", "by the library");
    expect(run, "no-library: results", "pass", "0 failures");
    expect(run, "no-library: hidden", "pass", "0 scores");
    expect(run, "kernels fp32: results", "pass", "agree");
    expect(run, "kernels int8: results", "pass", "agree");
    expect(run, "kernels fp16: speed", "pass,fail", "of the library at 512x512x512");
    expect(run, "full card: warm call", "pass", "384 MiB left");
    expect(run, "full card: cold call", "pass", "384 MiB left");
    expect(run, "full card: chosen again", "pass", "gpu0");
    expect(run, "busy card: marked", "pass", "scores are marked");
    expect(run, "busy card: redone", "pass", "still marked");
    expect(run, "pytorch: its library", "pass", "by cuBLAS");
    expect(run, "pytorch @resnet50 fp16 batch 16", "fail", ", predicted ");
    expect(run, "pytorch @bert-base fp16 batch 1", "fail", "description of the model");
    expect(run, "pytorch llama fp16 batch 8", "skip", "out of memory");
    assert_contains(run.outcome.out, ", in tf32 ");
    assert_no_misuse();
    assert_replays(run, "bench", "gpu0");
    assert_replays(run, "no-library", "gpu0");
    const char *texts[] = {read_file(scratch(RECORDINGS), NULL), run.outcome.out};
    FOR_EACH(text, texts, LENGTH(texts)) {
        assert_null(strstr(*text, UUID_START));
        assert_null(strstr(*text, scratch("home")));
        assert_false(has_word(*text, host));
        assert_false(has_word(*text, user));
    }
}

TEST(a_wrong_or_crashing_kernel_fails_its_own_check_alone)
{
    machine_of(
        "{'rocm': {'gflops': 50000, 'fault': 'wrong', 'at': 'run', 'kernel': 'tiled64_fp32'}}");
    struct run run = run_kit("kernels");
    expect(run, "kernels fp32: results", "fail", "tiled64 512x512x512: its result is wrong");
    expect(run, "kernels int8: results", "pass", "agree");
    expect(run, "kernels int8: speed", "skip", "no cuBLAS or rocBLAS");
    machine_of("{'vulkan': {'v': {'gflops': 50000, 'fault': 'crash', 'at': 'run', 'kernel': "
               "'tiled_fp32'}}}");
    run = run_kit("kernels");
    expect(run, "kernels fp32: results", "fail", "after starting tiled64");
    expect(run, "kernels int8: results", "pass", "agree");
}

/* Only the Python that the kit is given knows where this cuBLAS is. */
TEST(a_kernel_far_behind_the_library_of_pytorchs_wheels_fails)
{
    const char *root = scratch(machine_of("{'cuda': {'gflops': 10}, 'libraries': "
                                          "{'env/lib/python3.12/site-packages/nvidia/cublas/lib/"
                                          "libcublas.so.12': {'fake': 'blas', 'gflops': 50000}}}"));
    use_python(formatted("#!/bin/sh\necho '{\"prefix\": \"%s/env\"}'\n", root));
    setenv("ACCEL_PROBE_LIBRARY_PATH", formatted("%s/lib:", root), true);
    const struct run run = run_kit("--api cuda kernels");
    expect(run, "kernels fp32: results", "pass", "agree");
    expect(run, "kernels fp32: speed", "fail", "of the library at 512x512x512");
}

/* Without the kit's deadlines, this would never end. */
TEST(a_hanging_driver_does_not_hold_it_up)
{
    machine_of("{'cuda': {'fault': 'hang', 'at': 'run'}}");
    const struct run run = run_kit("--seconds 6 kernels neighbour");
    assert_int_equal(run.outcome.status, 1);
    if (strcmp(json_shown(run.recordings, "target.api"), "cuda") != 0) {
        print_message("this machine was too slow to list the card in time\n");
        skip();
    }
    expect(run, "kernels fp16: results", "fail", "was stopped at its deadline");
    drivers_logged("load"); /* No process may be left. */
}

TEST(pytorchs_models_are_ours_and_are_timed_beside_predictions)
{
    const struct run run = run_kit("pytorch");
    expect(run, "pytorch", "pass", "on cpu");
    expect(run, "pytorch @resnet50 fp32 batch 2", "pass,fail", ", predicted ");
    expect(run, "pytorch @bert-base bf16 batch 1", "pass,fail", ", predicted ");
    expect(run, "pytorch llama fp32 batch 1", "pass,fail", "tokens/s");
    expect(run, "pytorch llama bf16 batch 2", "pass,fail", "tokens/s");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest with_pytorch[] = {
        T(pytorchs_models_are_ours_and_are_timed_beside_predictions)};
    const struct CMUnitTest tests[] = {
        T(it_needs_only_glibc_and_carries_its_licences),
        T(without_a_gpu_it_times_the_cpu_and_skips_the_rest),
        T(on_a_fake_cuda_card_every_step_runs_and_nothing_names_the_machine),
        T(a_wrong_or_crashing_kernel_fails_its_own_check_alone),
        T(a_kernel_far_behind_the_library_of_pytorchs_wheels_fails),
        T(a_hanging_driver_does_not_hold_it_up),
    };
    if (argc == 1)
        return cmocka_run_group_tests_name(__FILE__, tests, group_begin, group_end);
    python = argv[1];
    return cmocka_run_group_tests_name(__FILE__, with_pytorch, group_begin, group_end);
}
