/* --format labels, against Kubernetes' and Node Feature Discovery's rules. */
#include "tests/support/onnx_text.h"
#include "tests/support/rankings.h"

#include <errno.h>
#include <regex.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

#define MACHINE "accel-probe.feature.node.kubernetes.io/"
#define MODEL "model." MACHINE

/* As k8s.io/apimachinery defines a qualified name, in a namespace that NFD lets through. */
#define DNS_LABEL "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
#define NAME "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
#define LABEL "^(" DNS_LABEL "\\.)+feature\\.node\\.kubernetes\\.io/" NAME "=(0|[1-9][0-9]*)$"

enum { LARGEST_FILE = 65536, DAY = 24 * 3600 };

/* NULL, or the first line that NFD would drop or a scheduler could not compare. */
static const char *bad_line(const char *text)
{
    static regex_t label;
    if (!label.re_nsub)
        assert_int_equal(regcomp(&label, LABEL, REG_EXTENDED), 0);
    struct tm expiry = {0};
    char *rest;
    for (char *line = strtok_r(formatted("%s", text), "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        const char *end = strptime(line, "# +expiry-time=%Y-%m-%dT%H:%M:%SZ", &expiry);
        if ((end && !*end) || (line[0] == '#' && strncmp(line, "# +", 3) != 0))
            continue;
        if (regexec(&label, line, 0, NULL, 0) != 0 ||
            labs(timegm(&expiry) - time(NULL) - DAY) > 600)
            return line;
        const char *equals = strchr(line, '=');
        errno = 0;
        if ((strtoll(equals + 1, NULL, 10), errno) ||
            strstr(rest ? formatted("\n%s", rest) : "",
                   formatted("\n%.*s=", (int)(equals - line), line)))
            return line;
    }
    return NULL;
}

static const char *checked(const char *text)
{
    if (bad_line(text))
        fail_msg("%s\nin:\n%s", bad_line(text), text);
    assert_in_range(strlen(text), 1, LARGEST_FILE);
    return text;
}

static const char *labels_of(const char *arguments)
{
    struct outcome outcome = shell("TZ=XXX-9 accel-probe %s --format labels", arguments);
    assert_int_equal(outcome.status, 0);
    return checked(outcome.out);
}

/* NAN if there is no such label. */
static double value_of(const char *text, const char *key)
{
    const char *line = strstr(text, formatted("\n%s=", key));
    return line ? strtod(strchr(line, '=') + 1, NULL) : NAN;
}

TEST(the_check_knows_bad_labels)
{
    const char *good = labels_of("list --profile " LAPTOP);
    const char *lines[] = {
        "bare=1",
        "a.kubernetes.io/a=1",
        MACHINE "-a=1",
        MACHINE "a b=1",
        MACHINE "a=1.5",
        MACHINE "a=-1",
        MACHINE "a",
        MACHINE "cpu.count=1",
        MACHINE "a=9223372036854775808",
        "# +expiry=soon",
        formatted(MACHINE "%064d=1", 0),
    };
    FOR_EACH(line, lines, LENGTH(lines))
        assert_non_null(bad_line(formatted("%s%s\n", good, *line)));
    assert_non_null(bad_line(MACHINE "never-expires=1\n"));
}

TEST(a_group_has_the_figures_of_its_fastest_device)
{
    const char *text = labels_of("list --profile " LAPTOP);
    assert_number(value_of(text, MACHINE "cpu.int8-gops"), 1900);
    assert_number(value_of(text, MACHINE "gpu.count"), 2);
    assert_number(value_of(text, MACHINE "gpu.fp16-gflops"), 24000);
    assert_number(value_of(text, MACHINE "gpu.memory-mib"), floor(6e9 / MIB));
    assert_number(value_of(text, MACHINE "cuda.count"), 1);
    assert_number(value_of(text, MACHINE "vulkan.fp16-gflops"), 21000);
    assert_true(isnan(value_of(text, MACHINE "cpu.fp16-gflops")));
    assert_null(strstr(text, "opencl"));
    assert_null(strstr(text, "npu"));
    assert_true(value_of(labels_of("list --profile tests/data/users/phone.json"),
                         MACHINE "npu.int8-gops") > 0);
}

TEST(software_routes_and_untimed_ones_claim_no_speed)
{
    const char *posing = edited_profile(LAPTOP, "s/\"cuda\",/&\"software\":true,/");
    const char *text = labels_of(formatted("list --profile %s", posing));
    assert_null(strstr(text, "cuda"));
    assert_number(value_of(text, MACHINE "gpu.fp16-gflops"), 21000);

    text = labels_of("list --api native --no-cache");
    assert_number(value_of(text, MACHINE "cpu.count"), 1);
    assert_null(strstr(text, "gflops"));
    assert_true(value_of(labels_of("bench --api native --budget 3s"), MACHINE "cpu.fp32-gflops") >=
                0);
}

TEST(the_choice_is_the_one_in_the_json)
{
    const char *text = labels_of("select @resnet50 --runtime onnxruntime --profile " LAPTOP);
    json_t *json = select_for("@resnet50", ON(LAPTOP, .runtime = "onnxruntime"));
    assert_near(value_of(text, MODEL "builtin-resnet50.latency-us"),
                1000 * json_number_at(json, "choice.latency_ms"), 0.01);
    assert_contains(text, formatted("resnet50.api-%s=1\n", json_shown(json, "choice.api")));
    assert_contains(text,
                    formatted("resnet50.precision-%s=1\n", json_shown(json, "choice.precision")));
    assert_number(value_of(text, MACHINE "gpu.count"), 2);

    text = labels_of("select @llama3-8b --runtime llama.cpp --weights q4_k_m --profile " LAPTOP);
    assert_true(value_of(text, MODEL "builtin-llama3-8b.generate-tokens-per-s") > 1);
    text = labels_of("select @resnet50 --train --profile " LAPTOP);
    assert_true(value_of(text, MODEL "builtin-resnet50.max-batch") > 1);
}

static const char *key_for(const char *path)
{
    struct accel_model model = onnx_model(small_network);
    struct accel_ranking *ranking;
    model.path = path;
    assert_int_equal(accel_select(&model, 1, &ON(LAPTOP, .batch = 1), &ranking, NULL), ACCEL_OK);
    char *text = accel_ranking_format(ranking, ACCEL_FORMAT_LABELS, 0);
    const char *start = strstr(checked(text), MODEL) + strlen(MODEL);
    const char *key = formatted("%.*s", (int)(strstr(start, ".latency-us=") - start), start);
    assert_non_null(strstr(text, ".complete="));
    assert_true(strlen(key) + strlen(".generate-tokens-per-s") <= 63);
    accel_free(text);
    accel_ranking_free(ranking);
    return key;
}

TEST(models_get_valid_keys_of_their_own)
{
    const char *keys[] = {
        "model.onnx",
        "model.tflite",
        "a/model.onnx",
        "b/model.onnx",
        "b/model/",
        "a b",
        "a-b",
        "_a",
        "a",
        "/",
        "模型",
        "型模",
        "x\ny=1",
        "\xff",
        "",
        NULL,
        formatted("%0300d", 1),
        formatted("%0300d", 2),
        formatted("%040d", 1),
        formatted("%041d", 1),
    };
    for (size_t i = 0; i < LENGTH(keys); i++) {
        keys[i] = key_for(keys[i]);
        for (size_t j = 0; j < i; j++)
            assert_string_not_equal(keys[i], keys[j]);
    }
    assert_string_equal(keys[0], "model.onnx");
    /* Manifests name these, so the hash must never change. */
    assert_string_equal(keys[2], "model.onnx-136d9353");
}

TEST(absurd_figures_still_fit_64_bits)
{
    const char *slow = edited_profile(LAPTOP, "s/\\(gflops\\|gops\\)\": [0-9]*/&e-9/g");
    labels_of(formatted("select @resnet50 --profile %s", slow));
    labels_of(
        formatted("list --profile %s", edited_profile(LAPTOP, "s/7100/1e15/; s/: 6e9/: 1e18/")));
}

TEST(the_file_appears_whole_and_a_failure_leaves_it)
{
    const char *path = write_text("features.d/probe", "old\n");
    const char *failures[] = {"@resnet50 --max-latency 1us", "missing.onnx"};
    FOR_EACH(arguments, failures, LENGTH(failures)) {
        struct outcome outcome = shell(
            "accel-probe select %s --profile " LAPTOP " --format labels -o %s", *arguments, path);
        assert_int_not_equal(outcome.status, 0);
        assert_contains(outcome.err, "accel-probe: ");
        assert_string_equal(read_file(path, &(size_t){0}), "old\n");
    }

    const int watcher = inotify_init1(IN_NONBLOCK);
    assert_true(inotify_add_watch(watcher, scratch("features.d"), IN_CREATE | IN_MODIFY) >= 0);
    assert_int_equal(
        shell("accel-probe list --profile " LAPTOP " --format labels -o %s", path).status, 0);
    _Alignas(struct inotify_event) char events[4096];
    const ssize_t size = read(watcher, events, sizeof events);
    assert_true(size > 0);
    for (const char *at = events; at < events + size;) {
        const struct inotify_event *event = (const void *)at;
        assert_int_equal(event->name[0], '.');
        at += sizeof *event + event->len;
    }
    close(watcher);
    assert_contains(checked(read_file(path, &(size_t){0})), "gpu.count=2");
    assert_string_equal(shell("ls -A %s", scratch("features.d")).out, "probe\n");
}

TEST(only_one_machine_has_labels)
{
    const char *refused[] = {
        "inspect @resnet50",
        "doctor",
        "race @resnet50",
        "select @resnet50 --profile tests/data/users",
        formatted("select @resnet50 --profile %s --profile %s", LAPTOP, MEASURED),
    };
    FOR_EACH(arguments, refused, LENGTH(refused)) {
        struct outcome outcome = shell("accel-probe %s --format labels", *arguments);
        assert_int_equal(outcome.status, ACCEL_ERROR_USAGE);
        assert_contains(outcome.err, "--format labels");
    }
    struct accel_ranking *ranking;
    assert_int_equal(accel_select(&(struct accel_model){.path = "@resnet50"}, 1,
                                  &ON("tests/data/users", .batch = 1), &ranking, NULL),
                     ACCEL_OK);
    assert_null(accel_ranking_format(ranking, ACCEL_FORMAT_LABELS, 0));
    accel_ranking_free(ranking);
}

RUN_TESTS(T(the_check_knows_bad_labels), T(a_group_has_the_figures_of_its_fastest_device),
          T(software_routes_and_untimed_ones_claim_no_speed), T(the_choice_is_the_one_in_the_json),
          T(models_get_valid_keys_of_their_own), T(absurd_figures_still_fit_64_bits),
          T(the_file_appears_whole_and_a_failure_leaves_it), T(only_one_machine_has_labels))
