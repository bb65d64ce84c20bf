/* One model, many machines. */
#include "tests/support/rankings.h"

#include <sys/stat.h>

static char *board(const char *file, const char *name, const char *chip, double gflops,
                   double bytes)
{
    return write_text(
        file,
        formatted("{\"schema\": 1, \"host\": {\"name\": \"%s\"}, \"devices\": [{\"id\": \"cpu0\", "
                  "\"kind\": \"cpu\", \"name\": \"%s\", \"threads\": 4, \"memory_bytes\": %.0f, "
                  "\"routes\": [{\"api\": \"native\", \"peaks\": {\"fp32_gflops\": %.0f}}]}]}",
                  name, chip, bytes, gflops));
}

static const char *column(json_t *json, const char *list, const char *field)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(json_at(json, list)); i++)
        text = formatted("%s%s%s", text, i ? " " : "",
                         json_shown(json_array_get(json_at(json, list), i), field));
    return text;
}

static const char *mixed_fleet(void)
{
    board("mixed/a.json", "slow", "A53", 20, 4e9);
    board("mixed/b.json", "second", "A78", 190, 4e9);
    board("mixed/c.json", "first", "A78", 200, 4e9);
    board("mixed/d.json", "hot", "A78", 100, 4e9);
    board("mixed/e.json", "small", "A78", 200, 5e7);
    board("mixed/f.json", "other", "N100", 195, 4e9);
    return scratch("mixed");
}

TEST(each_host_has_the_answer_that_it_would_have_alone)
{
    const char *const files[] = {MEASURED, LAPTOP, "tests/data/users/phone.json",
                                 "tests/data/users/drone-board.json", NULL};
    json_t *fleet = select_for(
        "@resnet50", (struct accel_options){sizeof(struct accel_options), .profile_paths = files});
    assert_int_equal(json_array_size(json_at(fleet, "hosts")), 4);
    double before = 0;
    for (size_t i = 0; i < 4; i++) {
        json_t *host = json_array_get(json_at(fleet, "hosts"), i);
        json_t *alone = select_for("@resnet50", ON(json_shown(host, "profile"))), *value;
        const char *key;
        json_object_foreach(json_at(alone, "choice"), key, value) {
            assert_true(strcmp(key, "host") == 0 || json_equal(value, json_object_get(host, key)));
        }
        assert_true(json_number_at(host, "latency_ms") >= before);
        before = json_number_at(host, "latency_ms");
    }
    assert_json(fleet, "choice.host", json_shown(fleet, "hosts.0.host"));
    assert_json(fleet, "choice.latency_ms", json_shown(fleet, "hosts.0.latency_ms"));
}

TEST(like_hosts_are_grouped_and_those_that_miss_a_limit_are_listed)
{
    const double hot =
        json_number_at(select_for("@resnet50", ON(mixed_fleet())), "hosts.3.latency_ms");
    json_t *json = select_for("@resnet50", ON(mixed_fleet(), .max_latency_ms = hot * 1.5));
    assert_string_equal(column(json, "hosts", "host"), "first other second hot");
    assert_string_equal(column(json, "hosts", "group"), "0 1 0 2");
    assert_string_equal(column(json, "rejected_hosts", "host"), "small slow");
    assert_string_equal(column(json, "rejected_hosts", "reason.code"),
                        "out_of_memory over_max_latency");

    struct outcome text = shell("accel-probe select @resnet50 --profile %s --max-latency %.0fms",
                                mixed_fleet(), hot * 1.5);
    assert_contains(text.out, "Use first, cpu0 (A78), fp32");
    assert_contains(text.out, "\n>     2 cpu0   A78 ");
    assert_contains(text.out, "\n        first, second\n");
    assert_contains(text.out, "allowed\n        slow\n");
    assert_contains(
        shell("accel-probe select @resnet50 --profile %s --format env", mixed_fleet()).out,
        "ACCEL_HOST='first'\n");
}

TEST(the_library_walks_the_hosts)
{
    struct accel_ranking *ranking;
    struct accel_choice choice = {.size = sizeof choice};
    const struct accel_model model = {.path = "@resnet50"};
    assert_int_equal(accel_choose(model.path, &ON(mixed_fleet()), &choice), ACCEL_OK);
    assert_string_equal(choice.host, "first");
    assert_int_equal(accel_select(&model, 1, &ON(mixed_fleet()), &ranking, NULL), ACCEL_OK);
    assert_int_equal(accel_ranking_host_count(ranking), 5);
    assert_int_equal(accel_ranking_host_at(ranking, 4, &choice), ACCEL_OK);
    assert_string_equal(choice.host, "slow");
    assert_contains(choice.message, "slow, cpu0 (A53), fp32, 4 threads: about ");
    assert_int_equal(accel_ranking_host_at(ranking, 5, &choice), ACCEL_ERROR_NO_CANDIDATE);
    accel_ranking_free(ranking);

    assert_int_equal(accel_select(&model, 1, &ON(LAPTOP), &ranking, NULL), ACCEL_OK);
    assert_int_equal(accel_ranking_host_count(ranking), 1);
    accel_ranking_free(ranking);
}

TEST(without_a_fit_host_the_closest_explains)
{
    json_t *json = select_for("@resnet50", ON(mixed_fleet(), .max_latency_ms = 1));
    assert_contains(json_shown(json, "error.message"),
                    "no host can run the model as asked (first: takes about");
    assert_int_equal(json_array_size(json_at(json, "rejected_hosts")), 6);
    assert_int_equal(
        shell("accel-probe select @resnet50 --profile %s --max-latency 1ms", mixed_fleet()).status,
        1);
    json = select_for("@resnet50", ON(mixed_fleet(), .devices = "npu"));
    assert_string_equal(column(json, "rejected_hosts", "group"), "0 0 0 0 0 0");
    const char *best = json_shown(select_for("@resnet50", ON(MEASURED)), "choice.precision");
    json = select_for("@resnet50", ON(MEASURED, .max_latency_ms = 1));
    assert_contains(json_shown(json, "error.message"), formatted("native, %s: takes", best));
    struct outcome slip =
        shell("accel-probe select @resnet50 --profile %s --device gup", mixed_fleet());
    assert_int_equal(slip.status, 2);
    assert_contains(slip.err, "did you mean 'gpu'");
}

TEST(hosts_of_one_name_are_named_by_their_files)
{
    board("one/porch.json", "raspberrypi", "A72", 50, 4e9);
    board("one/shed.json", "raspberrypi", "A72", 40, 4e9);
    board("one/nameless.JSON", "", "A72", 30, 4e9);
    board("one/x.json", "gate", "A72", 20, 4e9);
    board("two/shed.json", "raspberrypi", "A72", 10, 4e9);
    struct outcome outcome = shell("cd %s && accel-probe select @resnet50 --json --profile two "
                                   "--profile one/ --profile one/x.json",
                                   scratch(""));
    assert_string_equal(column(parse_json(outcome.out), "hosts", "host"),
                        "porch one/shed.json nameless gate two/shed.json");
}

TEST(a_bad_profile_is_skipped_with_a_warning)
{
    board("bad/good.json", "good", "A72", 50, 4e9);
    write_text("bad/routeless.json", "{\"schema\": 1, \"devices\": []}");
    write_text("bad/README.md", "not a profile");
    write_text("bad/.good.json", "an editor's copy");
    assert_int_equal(mkfifo(scratch("bad/pipe.json"), 0600), 0);
    for (int i = 0; i < 30; i++)
        write_text(formatted("bad/cut\033%02d.json", i), "{\"schema\": ");
    json_t *json = select_for("@resnet50", ON(scratch("bad")));
    assert_string_equal(column(json, "hosts", "host"), "good");
    assert_string_equal(column(json, "rejected_hosts", "host"), "routeless");
    assert_int_equal(json_array_size(json_at(json, "skipped_profiles")), 30);
    assert_json(json, "skipped_profiles.0.reason.code", "truncated_file");
    assert_contains(json_shown(json, "skipped_profiles.0.profile"), "cut?00.json");

    struct outcome brief = shell("accel-probe select @resnet50 -q --profile %s", scratch("bad"));
    assert_int_equal(brief.status, 0);
    assert_contains(brief.err, "skipped 30 profiles in all");
}

TEST(a_fleet_with_no_profile_is_an_error)
{
    write_text("empty/notes.txt", "");
    write_text("spoilt/a.json", "[");
    const struct {
        const char *arguments;
        int status;
        const char *message;
    } cases[] = {
        {"select @resnet50 --profile empty", 3, "holds no .json file"},
        {"select @resnet50 --profile spoilt", 3,
         "no profile can be read; spoilt/a.json: truncated"},
        {"list --profile spoilt", 2, "only select takes several"},
        {"doctor --profile a --profile b", 2, "only select takes several"},
        {"select @resnet50 --profile spoilt --json -o spoilt/a.json", 2,
         "would overwrite spoilt/a.json"},
    };
    FOR_EACH(one, cases, LENGTH(cases)) {
        struct outcome outcome = shell("cd %s && accel-probe %s 2>&1", scratch(""), one->arguments);
        assert_int_equal(outcome.status, one->status);
        assert_contains(outcome.out, one->message);
    }
}

TEST(a_large_fleet_fits_a_screen_and_explain_names_every_host)
{
    for (int i = 0; i < 300; i++)
        board(formatted("large/%d.json", i), formatted("edge-%d", i), formatted("Chip %d", i % 10),
              100 + i % 10, 4e9);
    const char *select = formatted("accel-probe select @resnet50 --profile %s", scratch("large"));
    assert_string_equal(shell("%s | awk 'length > 80 || NR > 32'", select).out, "");
    assert_contains(shell("%s", select).out, " more\n     60 more\n");
    assert_string_equal(shell("%s --explain | grep -o 'edge-[0-9]*' | sort -u | wc -l", select).out,
                        "300\n");
}

static json_t *with_gpu_of(const char *route, double bytes, uint32_t prefer_gpu)
{
    const char *profile = write_text(
        "gpu.json",
        formatted(
            "{\"schema\": 1, \"devices\": [{\"id\": \"cpu0\", \"kind\": \"cpu\", \"routes\": "
            "[{\"api\": \"native\", \"peaks\": {\"fp32_gflops\": 500}}]}, {\"id\": \"gpu0\", "
            "\"kind\": \"dgpu\", \"memory_bytes\": %.0f, \"routes\": [{\"api\": \"cuda\", %s}]}]}",
            bytes, route));
    return select_for("@resnet50", ON(profile, .runtime = "pytorch", .prefer_gpu = prefer_gpu));
}

TEST(a_preferred_gpu_is_left_only_beyond_doubt)
{
    const char *const slower = "\"peaks\": {\"fp32_gflops\": 250}", *const unmeasured =
                                                                        "\"complete\": false";
    assert_choice(with_gpu_of(slower, 8e9, false), "cpu0 native fp32");
    json_t *preferred = with_gpu_of(slower, 8e9, true);
    assert_choice(preferred, "gpu0 cuda fp32");
    assert_json(preferred, "if_converted", "null");
    assert_json(preferred, "warnings", "[]");
    assert_choice(with_gpu_of("\"peaks\": {\"fp32_gflops\": 25}", 8e9, true), "cpu0 native fp32");
    assert_choice(with_gpu_of(slower, 5e7, true), "cpu0 native fp32");
    assert_json(with_gpu_of(unmeasured, 8e9, false), "choice.device", "gpu0");
    assert_json(with_gpu_of(unmeasured, 8e9, true), "choice.device", "gpu0");
    assert_choice(with_gpu_of(unmeasured, 5e7, true), "cpu0 native fp32");
}

RUN_TESTS(T(each_host_has_the_answer_that_it_would_have_alone),
          T(like_hosts_are_grouped_and_those_that_miss_a_limit_are_listed),
          T(the_library_walks_the_hosts), T(without_a_fit_host_the_closest_explains),
          T(hosts_of_one_name_are_named_by_their_files), T(a_bad_profile_is_skipped_with_a_warning),
          T(a_fleet_with_no_profile_is_an_error),
          T(a_large_fleet_fits_a_screen_and_explain_names_every_host),
          T(a_preferred_gpu_is_left_only_beyond_doubt))
