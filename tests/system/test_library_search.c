/* Which driver files are found, by the fingerprint and by the worker, and what keeps a start warm.
 */
#include "os/library.h"
#include "store/fingerprint.h"
#include "tests/support/machine.h"

#include <dlfcn.h>
#include <unistd.h>

#define SITE "/lib/python3.12/site-packages"

static struct fingerprint here(void)
{
    return fingerprint(&(struct host){0}, &(struct resource_limits){0});
}

/* With no Python environment, and the usual places after `folders`. */
static void search_usual_places(const char *folders)
{
    static const char *const variables[] = {"CONDA_PREFIX", "PYTHONPATH", "PYTHONUSERBASE",
                                            "PYTHONNOUSERSITE", "LD_LIBRARY_PATH"};
    FOR_EACH(variable, variables, LENGTH(variables))
        unsetenv(*variable);
    setenv("VIRTUAL_ENV", "/nonexistent", true);
    setenv("HOME", scratch("home"), true);
    setenv("ACCEL_PROBE_LIBRARY_PATH", folders, true);
}

static const char *application_files(void)
{
    struct application_files files;
    application_files_find(&files);
    return formatted("%s", files.lines);
}

static const char *card_in(const char *variables, const char *api)
{
    const struct outcome outcome =
        shell("%s accel-probe list --api %s --no-cache --budget 60s --json", variables, api);
    return fields_of(json_at(parse_json(outcome.out), "devices"), 1, "name routes.0.state");
}

TEST(variables_that_change_nothing_leave_the_fingerprint)
{
    static const char *const names[] = {"NEO4J_URI",
                                        "CUDA_MODULE_LOADING",
                                        "CUDA_HOME",
                                        "CUDA_CACHE_PATH",
                                        "CUDA_VERSION",
                                        "AMD_ENTRYPOINT",
                                        "GPU_COUNT",
                                        "LP_API_KEY",
                                        "HIP_PLATFORM",
                                        "VK_ACCESS_TOKEN",
                                        "MESA_DIR",
                                        "ROCM_PATH",
                                        "LD_LIBRARY_PATH",
                                        "CUBLAS_WORKSPACE_CONFIG",
                                        "HWLOC_HIDE_ERRORS",
                                        "CUDA_VISIBLE",
                                        "CUDA_VISIBLE_DEVICES_BEFORE"};
    const char *root = scratch(machine_of("{'cuda': {}, 'rocm': {}, 'blas': {}}"));
    search_usual_places(formatted("%s/lib:", root));
    const uint64_t before = here().hash;
    FOR_EACH(name, names, LENGTH(names)) {
        unsetenv(*name);
        const uint64_t without = here().hash;
        setenv(*name, scratch("elsewhere"), true);
        if (here().hash != without)
            fail_msg("%s changes the fingerprint", *name);
        unsetenv(*name);
    }
    setenv("CUDA_VISIBLE_DEVICES", "1", true);
    assert_true(here().hash != before);
    unsetenv("CUDA_VISIBLE_DEVICES");
}

/* The names of the keys that differ. */
static const char *changes(struct fingerprint before, struct fingerprint after)
{
    const char *text = before.hash == after.hash ? "same" : "list";
    for (int api = 0; api < API_COUNT; api++) {
        const struct api_key *a = &before.keys[api], *b = &after.keys[api];
        if (a->settings != b->settings || memcmp(a->drivers, b->drivers, sizeof a->drivers) != 0)
            text = formatted("%s %s", text, api_words[api]);
        if (a->library != b->library)
            text = formatted("%s %s-library", text, api_words[api]);
    }
    return text;
}

TEST(each_change_reaches_only_the_keys_that_it_bears_on)
{
    static const char *const variables[][2] = {
        {"CUDA_VISIBLE_DEVICES", "list"},       {"CUDA_LAUNCH_BLOCKING", "list cuda"},
        {"HIP_LAUNCH_BLOCKING", "list rocm"},   {"RADV_PERFTEST", "list vulkan"},
        {"ACCEL_PROBE_MAX_ISA", "list native"}, {"ROCBLAS_USE_HIPBLASLT", "list rocm-library"},
    };
    const char *root = scratch(machine_of("{'cuda': {}, 'rocm': {}, 'blas': {}}"));
    const struct fingerprint before = here();
    FOR_EACH(variable, variables, LENGTH(variables)) {
        setenv((*variable)[0], "1", true);
        assert_string_equal(changes(before, here()), (*variable)[1]);
        unsetenv((*variable)[0]);
    }
    const struct host host = {0};
    assert_string_equal(
        changes(before, fingerprint(&host, &(struct resource_limits){.affinity = {{1}}})),
        "list native");
    assert_string_equal(
        changes(before, fingerprint(&host, &(struct resource_limits){.memory_bytes = GIB})),
        "list");
    shell("echo >>%s/lib/libcublas.so.12", root);
    assert_string_equal(changes(before, here()), "list cuda-library");
}

TEST(a_linker_path_counts_by_the_files_that_it_leads_to)
{
    const char *root = scratch(machine_of("{'cuda': {}}"));
    search_usual_places("");
    assert_int_equal(
        shell("cd %s && ln -s lib link && cp -r lib newer && touch -d 2001-01-01 newer/*"
              " && cp -r lib _MEI1 && cp -r lib _MEI2 && touch -d 2002-01-01 _MEI2/*",
              root)
            .status,
        0);
    static const char *const pairs[][3] = {
        {"lib", "link", "same"}, {"lib", "newer", "list cuda"}, {"_MEI1", "_MEI2", "same"}};
    FOR_EACH(pair, pairs, LENGTH(pairs)) {
        setenv("LD_LIBRARY_PATH", formatted("%s/%s", root, (*pair)[0]), true);
        const struct fingerprint before = here();
        setenv("LD_LIBRARY_PATH", formatted("/cv2/lib64:%s/%s:", root, (*pair)[1]), true);
        assert_string_equal(changes(before, here()), (*pair)[2]);
    }
    unsetenv("LD_LIBRARY_PATH");
}

TEST(the_linkers_cache_is_read_as_ldconfig_reads_it)
{
    const char *listed_path =
        shell("/sbin/ldconfig -p | awk '$1 == \"libc.so.6\" && /64/ { printf \"%%s\", $NF; exit }'")
            .out;
    if (!listed_path[0]) {
        print_message("this system has no ld.so.cache\n");
        skip();
    }
    struct linker linker;
    linker_open(&linker);
    assert_non_null(linker_cached_path(&linker, "libc.so.6"));
    assert_string_equal(linker_cached_path(&linker, "libc.so.6"), listed_path);
    assert_null(linker_cached_path(&linker, "libc.so.7"));
    linker_close(&linker);
}

TEST(the_libraries_of_pip_and_conda_are_found)
{
    static const char *const cases[][3] = {
        {"VIRTUAL_ENV", "a", "a" SITE "/nvidia/cublas/lib/libcublas.so.12"},
        {"VIRTUAL_ENV", "b", "b" SITE "/nvidia/cu13/lib/libcublas.so.13"},
        {"VIRTUAL_ENV", "c", "c" SITE "/torch/lib/libamdhip64.so"},
        {"VIRTUAL_ENV", "d", "d" SITE "/_rocm_sdk_core/lib/libamdhip64.so.7"},
        {"VIRTUAL_ENV", "d", "d" SITE "/_rocm_sdk_libraries_gfx1151/lib/librocblas.so.5"},
        {"CONDA_PREFIX", "conda", "conda/lib/libcublas.so.12"},
        {"CONDA_PREFIX", "conda", "home/.local" SITE "/nvidia/cublas/lib/libcublas.so.12"},
        {"PYTHONPATH", "target", "target/nvidia/cublas/lib/libcublas.so.11"},
    };
    write_text("conda/conda-meta/history", "");
    write_text("conda" SITE "/README", "");
    write_text("a/pyvenv.cfg", "");
    FOR_EACH(one, cases, LENGTH(cases)) {
        search_usual_places("");
        const char *line = formatted("%s\n", write_text((*one)[2], ""));
        assert_null(strstr(application_files(), line));
        setenv((*one)[0], scratch((*one)[1]), true);
        assert_contains(application_files(), line);
    }
    /* A virtual environment hides the user's own packages. PATH alone can activate it. */
    const char *path = formatted("%s", getenv("PATH")),
               *only = formatted("%s\n", scratch(cases[0][2]));
    search_usual_places("");
    unsetenv("VIRTUAL_ENV");
    write_text("a/bin/python3", "");
    setenv("PATH", scratch("a/bin"), true);
    const char *found = application_files();
    setenv("PATH", path, true);
    assert_string_equal(found, only);
}

TEST(the_working_directory_is_never_searched)
{
    char before[PATH_BYTES];
    write_text("download" SITE "/torch/lib/libamdhip64.so", "");
    write_text("download/torch/lib/libamdhip64.so", "");
    search_usual_places("");
    setenv("VIRTUAL_ENV", ".", true);
    setenv("PYTHONPATH", ":.", true);
    assert_non_null(getcwd(before, sizeof before));
    assert_int_equal(chdir(scratch("download")), 0);
    const char *found = application_files();
    assert_int_equal(chdir(before), 0);
    assert_string_equal(found, "");
}

TEST(an_empty_entry_in_the_linker_path_leads_the_worker_nowhere)
{
    const char *root = scratch(machine_of("{'cuda': {'devices': [{'name': 'Planted'}]}}"));
    search_usual_places("");
    assert_contains(card_in(formatted("LD_LIBRARY_PATH=:/cv2::%s/lib:", root), "cuda"), "Planted");
    static const char *const lists[] = {":", "/cv2:", ":/cv2", "/a::/b"};
    FOR_EACH(list, lists, LENGTH(lists))
        assert_null(strstr(card_in(formatted("cd %s/lib; LD_LIBRARY_PATH=%s", root, *list), "cuda"),
                           "Planted"));
}

TEST(a_wheels_hip_without_a_version_beats_the_systems)
{
    const char *root = scratch(machine_of(
        "{'rocm': {'version': 50700000}, 'libraries': {'venv" SITE "/torch/lib/libamdhip64.so': "
        "{'fake': 'hip6', 'version': 60342134, 'devices': [{'name': 'From the wheel', 'address': "
        "'0000:03:00.0', 'arch': 'gfx1100', 'MiB': 8192, 'units': 60}]}}}"));
    search_usual_places("");
    setenv("LD_LIBRARY_PATH", formatted("%s/lib", root), true);
    assert_string_equal(card_in("", "rocm"), "AMD Card ready");
    setenv("VIRTUAL_ENV", formatted("%s/venv", root), true);
    assert_string_equal(card_in("", "rocm"), "From the wheel ready");
    const struct fingerprint before = here();
    shell("echo >>%s/lib/libamdhip64.so.5", root);
    assert_string_equal(changes(before, here()), "same");
    shell("echo >%s/venv" SITE "/torch/lib/librocblas.so", root);
    assert_string_equal(changes(before, here()), "list rocm-library");
    unsetenv("LD_LIBRARY_PATH");
}

/* Whether the card has scores of our kernels and of cuBLAS, without anything being measured. */
static const char *scores_with(const char *variables)
{
    json_t *list = parse_json(shell("%s accel-probe list --budget 60s --json", variables).out);
    const char *scores = json_shown(list, "devices.1.routes.0.scores");
    return formatted("%s%s", strstr(scores, "'kernel'") ? "ours" : "none",
                     strstr(scores, "'library':true") ? " cublas" : "");
}

TEST(scores_taken_at_install_time_serve_the_application)
{
    const char *root = scratch(machine_of("{'cuda': {'gflops': 100}, 'blas': {'gflops': 5000}}"));
    probe("select @resnet50 --device gpu --precision fp32 --budget 300s");
    drivers_logged("load");
    assert_string_equal(
        scores_with("NEO4J_URI=bolt CUDA_MODULE_LOADING=LAZY LD_LIBRARY_PATH=/cv2:"),
        "ours cublas");
    assert_int_equal(drivers_logged("load"), 0);
    assert_string_equal(scores_with("CUDA_VISIBLE_DEVICES=0"), "ours cublas");
    assert_true(drivers_logged("load") > 0);
    assert_string_equal(scores_with("CUDA_LAUNCH_BLOCKING=1"), "none");
    shell("echo >>%s/lib/libcublas.so.12", root);
    assert_string_equal(scores_with(""), "ours");
    shell("echo >>%s/lib/libcuda.so.1", root);
    assert_string_equal(scores_with(""), "none");
}

/* Last, because the fakes stay loaded. */
TEST(what_the_process_has_loaded_comes_first_and_keeps_its_key)
{
    const char *root = scratch(machine_of(
        "{'cuda': {}, 'libraries': {'venv" SITE "/nvidia/cublas/lib/libcublas.so.12': {'fake': "
        "'blas'}, 'app.libs/libcublas-3b81d170.so.12.4.5': {'fake': 'blas'}}}"));
    const char *wheel = formatted("%s/venv" SITE "/nvidia/cublas/lib/libcublas.so.12", root);
    const char *bundled = formatted("%s/app.libs/libcublas-3b81d170.so.12.4.5", root);
    search_usual_places(formatted("%s/lib:", root));
    setenv("VIRTUAL_ENV", formatted("%s/venv", root), true);
    shell("touch -d 2001-01-01 %s %s/venv/pyvenv.cfg", bundled, root);
    const struct fingerprint activated = here();
    assert_non_null(dlopen(bundled, RTLD_LAZY));
    assert_string_equal(application_files(), formatted("%s\n%s\n", bundled, wheel));
    assert_string_equal(changes(activated, here()), "list cuda-library");

    assert_int_equal(unlink(bundled), 0);
    assert_non_null(dlopen(wheel, RTLD_LAZY));
    assert_string_equal(changes(activated, here()), "same");
    setenv("VIRTUAL_ENV", "/nonexistent", true);
    assert_string_equal(changes(activated, here()), "same");
}

RUN_TESTS(T(variables_that_change_nothing_leave_the_fingerprint),
          T(each_change_reaches_only_the_keys_that_it_bears_on),
          T(a_linker_path_counts_by_the_files_that_it_leads_to),
          T(the_linkers_cache_is_read_as_ldconfig_reads_it),
          T(the_libraries_of_pip_and_conda_are_found), T(the_working_directory_is_never_searched),
          T(an_empty_entry_in_the_linker_path_leads_the_worker_nowhere),
          T(a_wheels_hip_without_a_version_beats_the_systems),
          T(scores_taken_at_install_time_serve_the_application),
          T(what_the_process_has_loaded_comes_first_and_keeps_its_key))
