/* -o loses neither an input nor a result. */
#include "tests/support/onnx_text.h"
#include "tests/support/support.h"

#include <sys/stat.h>
#include <unistd.h>

#define CONFIG                                                                                     \
    "{\"model_type\": \"llama\", \"hidden_size\": 64, \"num_hidden_layers\": 2, "                  \
    "\"num_attention_heads\": 4, \"intermediate_size\": 128, \"vocab_size\": 100}"
#define SELECT "accel-probe select @resnet50 -q --profile laptop.json"
#define RACE "race --api native --cached-only --rounds 1 d/model.onnx"
#define NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "

/* Runs the command in a fresh folder that holds models, profiles, scripts and links. */
static struct outcome in_workplace(const char *command)
{
    shell("rm -rf %s", scratch("w"));
    write_text("w/d/config.json", CONFIG);
    write_text("w/d/vocab.txt", "a\nb\n");
    write_text("w/d/README.md", "Use this model with care.\n");
    write_text("w/d/sub/modeling.py", "import torch\n");
    write_text("w/d/model.safetensors.index.json", "{\"weight_map\": {\"a\": \"part-2.st\"}}");
    write_bytes("w/d/part-2.st", "\10\0\0\0\0\0\0\0{}      ", 16);
    write_bytes("w/d/data/any name", "\0\0\x80\x3F", 4);
    onnx_file("w/d/model.onnx", small_network);
    write_text("w/blobs/1234", CONFIG);
    write_text("w/run.sh", "echo ran >ran; echo latency_ms=1\n");
    write_text("w/bin/runner", "#!/bin/sh\necho ran >ran\n");
    write_text("w/cache/results-1/00ff.json", "{}");
    write_text("w/laptop.json", read_file("tests/data/laptop.json", NULL));
    return shell("cd %s && mkdir snapshot fleet && ln -s ../blobs/1234 snapshot/config.json && "
                 "ln -s d/config.json soft && ln d/config.json hard && chmod +x bin/runner && "
                 "ln -s ../laptop.json fleet/a.json && cp -a . ../before && "
                 "export ACCEL_PROBE_CACHE=$PWD/cache PATH=$PWD/bin:$PATH && (%s); status=$?; "
                 "diff -r . ../before >../changes; rm -r ../before; exit $status",
                 scratch("w"), command);
}

static const char *output_of(const char *command)
{
    const struct outcome outcome = in_workplace(command);
    if (outcome.status)
        fail_msg("%s: %s%s", command, outcome.out, outcome.err);
    return outcome.out;
}

static void assert_refused_at_once(const char *arguments, int status, const char *message)
{
    const struct outcome outcome = in_workplace(formatted("accel-probe %s 2>&1", arguments));
    if (outcome.status != status || !strstr(outcome.out, message))
        fail_msg("%s gave %d: %s", arguments, outcome.status, outcome.out);
    assert_string_equal(read_file(scratch("changes"), NULL), "");
}

TEST(no_input_is_replaced)
{
    static const char *const cases[] = {
        "select d -o d/model.onnx",
        "inspect d -o d/config.json",
        "inspect d/ -o ./d/../d/vocab.txt",
        "inspect d -o d/README.md",
        "inspect d -o d/sub/modeling.py",
        "inspect d -o soft",
        "inspect d -o hard",
        "inspect soft -o d/config.json",
        "inspect snapshot -o blobs/1234",
        "inspect d/model.onnx -o 'd/data/any name'",
        "inspect d/model.safetensors.index.json -o d/part-2.st",
        "inspect d/part-2.st -o d/model.safetensors.index.json",
        "inspect d/part-2.st -o d/config.json",
        "select @resnet50 --profile laptop.json -o laptop.json",
        "select @resnet50 --profile fleet -o laptop.json",
        "list --cached-only -o cache/results-1/00ff.json",
        (RACE " -o run.sh -- sh run.sh"),
        (RACE " -o run.sh -- sh -c '. ./run.sh; true'"),
        (RACE " -o laptop.json -- sh run.sh --settings=laptop.json"),
        (RACE " -o bin/runner -- runner"),
    };
    FOR_EACH(arguments, cases, LENGTH(cases))
        assert_refused_at_once(*arguments, 2, "-o would overwrite");
}

TEST(no_command_replaces_a_model_that_it_does_not_read)
{
    static const char *const commands[] = {"select @resnet50", "list", "bench", "cache", "doctor"};
    static const char *const files[] = {"d/model.onnx", "d/part-2.st", "blobs/1234", "d/vocab.txt",
                                        "d/model.safetensors.index.json"};
    FOR_EACH(command, commands, LENGTH(commands))
        FOR_EACH(file, files, LENGTH(files))
            assert_refused_at_once(formatted("%s -o %s", *command, *file), 2, "-o would overwrite");
    output_of("mkdir d/onnx && cp d/model.onnx d/onnx && ln d/vocab.txt words && "
              "accel-probe inspect d/onnx/model.onnx -o words 2>&1 | grep 'goes with the model'");
    output_of("echo '{\"port\": 80}' >config.json && echo old >vocab.txt && " SELECT
              " -o vocab.txt && " SELECT " -o config.json && " SELECT " -o d/README.md");
}

TEST(links_that_loop_do_not_slow_the_check)
{
    output_of("for n in $(seq 150); do ln -s . d/l$n; done; echo old >notes; "
              "timeout 20 accel-probe inspect d -o notes");
}

TEST(an_unwritable_output_stops_the_work_before_it_starts)
{
    assert_refused_at_once(RACE " -o no/such.json -- sh run.sh", 4, "cannot write no/such.json");
    assert_refused_at_once(RACE " -o d -- sh run.sh", 4, "Is a directory");
    assert_refused_at_once(RACE " -o /dev/fd/7 -- sh run.sh 7<run.sh", 4, "cannot write");
    assert_refused_at_once("bench -o run.sh/x", 4, "Not a directory");
}

TEST(an_earlier_report_is_replaced_even_in_the_models_folder)
{
    static const char *const cases[] = {
        "select d --profile laptop.json",
        "select d --profile laptop.json -q",
        "select d --profile laptop.json --max-latency 1us",
        "select d --profile laptop.json --format json",
        "select d --profile laptop.json --format html",
        "select d --profile laptop.json --format env",
        "select d --profile laptop.json --format labels",
        "inspect d",
        "inspect d --json",
    };
    FOR_EACH(arguments, cases, LENGTH(cases))
        output_of(
            formatted("accel-probe %s -o d/out; test -s d/out && accel-probe inspect d -o d/out",
                      *arguments));
    output_of("accel-probe " RACE " -o d/out -- true && accel-probe inspect d -o d/out");
    assert_contains(output_of("echo old >d/notes && accel-probe inspect d/model.onnx -o d/notes && "
                              "cat d/notes"),
                    "multiply-adds");
}

TEST(a_stream_is_appended_to)
{
    static const char *const cases[] = {
        "echo first >log; " SELECT " -o /dev/stdout >>log; echo last >>log",
        "echo first >log; " SELECT " -o /dev/fd/5 5>>log; echo last >>log",
        "{ echo first >&2; " SELECT " -o /dev/stderr; echo last >&2; } 2>log",
        "ln -s /dev/stdout out; { echo first; " SELECT " -o out; echo last; } >log",
        "mkfifo pipe; echo first >log; cat pipe >>log & " SELECT " -o pipe; wait; echo last >>log",
    };
    const char *expected = formatted("first\n%slast\n", output_of(SELECT));
    FOR_EACH(command, cases, LENGTH(cases))
        assert_string_equal(output_of(formatted("%s; cat log", *command)), expected);
}

TEST(a_link_stays_and_its_file_keeps_its_mode)
{
    assert_string_equal(output_of("seq 999 >old; chmod 640 old; ln -s ../old d/link; " SELECT
                                  " -o d/link && test -L d/link && stat -c %a old && cat old"),
                        formatted("640\n%s", output_of(SELECT)));
    output_of("ln -s new dangling; " SELECT " -o dangling && test -s new");
}

TEST(a_bind_mounted_file_is_written)
{
    if (shell("unshare -rm mount --bind README.md LICENSE").status)
        skip();
    assert_string_equal(
        output_of("seq 999 >real; touch mounted; unshare -rm sh -c 'mount --bind real mounted "
                  "&& " SELECT " -o mounted' && cat real && ! ls -A | grep accel-probe"),
        output_of(SELECT));
}

TEST(the_owner_is_kept_and_a_read_only_folder_is_no_obstacle)
{
    if (geteuid() != 0 || shell(NOBODY "true").status)
        skip();
    const char *answer = output_of(SELECT);
    assert_string_equal(output_of("touch old; chown 65534:65534 old; " SELECT
                                  " -o old && stat -c %u:%g old && cat old"),
                        formatted("65534:65534\n%s", answer));
    assert_int_equal(chmod(scratch(""), 0755), 0);
    static const char *const folder_modes[] = {"755", "777"};
    FOR_EACH(mode, folder_modes, LENGTH(folder_modes))
        assert_string_equal(
            output_of(formatted("cp %s bin; seq 999 >old; chmod 666 old; chmod %s .; " NOBODY SELECT
                                " -o old && stat -c %%u old && cat old",
                                built("bin/accel-probe"), *mode)),
            formatted("0\n%s", answer));
}

RUN_TESTS(T(no_input_is_replaced), T(no_command_replaces_a_model_that_it_does_not_read),
          T(links_that_loop_do_not_slow_the_check),
          T(an_unwritable_output_stops_the_work_before_it_starts),
          T(an_earlier_report_is_replaced_even_in_the_models_folder), T(a_stream_is_appended_to),
          T(a_link_stays_and_its_file_keeps_its_mode), T(a_bind_mounted_file_is_written),
          T(the_owner_is_kept_and_a_read_only_folder_is_no_obstacle))
