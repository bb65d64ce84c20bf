/* A race of one CNN in each runtime that is installed, as users run it. */
#include "tools/linux/hardware-kit/kit.h"

/* The model has random weights and no quantization, so 16 bits keep it well within this. */
#define MOST_ERROR "5%"

static void judge_race(struct kit *kit, const char *runtime, const char *path)
{
    const char *check = formatted("race %s", runtime);
    const struct probe_call call = call_probe(
        kit, check, WORDS("race", path, "--python", python(), "--max-error", MOST_ERROR));
    const struct json *failed = NULL;
    size_t on_target = 0;
    JSON_FOR_ITEMS(entrant, at(call.json, "race.entrants")) {
        if (!has_text(entrant, "device", kit->target.id))
            continue;
        on_target++;
        failed = !failed && at(entrant, "reason") ? entrant : failed;
        print_note(
            formatted("%s %s %s", check, text_at(entrant, "api"), text_at(entrant, "precision")),
            formatted("took %s, predicted %s; error %s%%",
                      show_duration(number_at(entrant, "latency_ms")).text,
                      show_duration(number_at(entrant, "predicted_ms")).text,
                      show_number(number_at(entrant, "output_error") * 100).text));
    }
    if (has_text(call.json, "error.code", "runtime_missing"))
        verdict(kit, check, SKIP, "%s", call.failure);
    else if (call.failure || (failed && kit->target.is_gpu))
        verdict(kit, check, FAIL, "%s",
                call.failure ? call.failure : text_at(failed, "reason.message"));
    else if (!on_target)
        verdict(kit, check, SKIP, "this build of the runtime cannot use %s", kit->target.id);
    else
        verdict(kit, check, pass_if(has_text(call.json, "choice.basis", "measured")),
                "%s, in %.0f s", show_choice(call), call.seconds);
}

void step_race(struct kit *kit)
{
    struct process process;
    const struct json *lines =
        run_for_lines(kit, "export",
                      WORDS(python(), "-B", formatted("%s/torch_models.py", kit->programs),
                            "export", kit->work, kit->is_short ? "short" : "full"),
                      seconds_left(kit) / 2, &process);
    if (process.status == NOT_INSTALLED || at(lines, "0.missing"))
        verdict(kit, "race", SKIP, "PyTorch is not installed, and it makes the model");
    else if (!json_length(lines))
        verdict(kit, "race", FAIL, "the export %s", process.ending);
    JSON_FOR_ITEMS(line, lines) {
        if (at(line, "skip"))
            verdict(kit, formatted("race %s", text_at(line, "runtime")), SKIP, "%s",
                    text_at(line, "skip"));
        else if (at(line, "path"))
            judge_race(kit, text_at(line, "runtime"),
                       formatted("%s/%s", kit->work, text_at(line, "path")));
    }
}
