/* Real models in PyTorch, beside what bench's profile predicts for them. */
#include "os/os.h"
#include "tools/linux/hardware-kit/kit.h"

#include <math.h>
#include <stdlib.h>

/* Biases and unused embeddings differ a little between two descriptions of one model. */
#define PARAMETER_TOLERANCE 0.01

const char *python(void)
{
    return os_variable("PYTHON") ? os_variable("PYTHON") : "python3";
}

/* The command may be a wrapper or lie outside PATH, and then only Python knows its environment. */
void activate_python(struct kit *kit)
{
    static const char script[] = "import json, sys; print(json.dumps({'prefix': sys.prefix}))";
    struct process process;
    const struct json *lines =
        run_for_lines(kit, "Python's environment", WORDS(python(), "-B", "-c", script),
                      seconds_left(kit) / 4, &process);
    if (at(lines, "0.prefix"))
        setenv("VIRTUAL_ENV", text_at(lines, "0.prefix"), true);
}

/* A line names a built-in model, or brings a config. */
static const char *model_of(const struct kit *kit, const struct json *line)
{
    const char *path = formatted("%s/config.json", kit->work);
    if (!at(line, "config"))
        return text_at(line, "model");
    save_json(at(line, "config"), path);
    return path;
}

static bool is_same_model(struct kit *kit, const struct json *line)
{
    const struct probe_call call =
        call_probe(kit, "inspect", WORDS("inspect", model_of(kit, line)));
    json_remove(call.json, "layers");
    return fabs(number_at(call.json, "parameters") / number_at(line, "parameters") - 1) <
           PARAMETER_TOLERANCE;
}

static void judge_timing(struct kit *kit, const char *check, const struct json *line, bool on_gpu)
{
    const char *words[24] = {"select",    model_of(kit, line),
                             "--runtime", "pytorch",
                             "--profile", kit->profile,
                             "--device",  on_gpu ? kit->target.id : "cpu",
                             "--batch",   formatted("%.0f", number_at(line, "batch"))};
    size_t count = 10;
    JSON_FOR_ITEMS(option, at(line, "options"))
        if (count < LENGTH(words) - 1)
            words[count++] = json_text(option);
    const struct probe_call call = call_probe(kit, check, words);
    const struct json *choice = at(call.json, "choice");
    const double measured = number_at(line, "latency_ms"),
                 predicted = number_at(choice, "latency_ms");
    json_remove(call.json, "rejected");
    if (call.failure) {
        verdict(kit, check, FAIL, "took %s, and we predict nothing: %s",
                show_duration(measured).text, call.failure);
        return;
    }
    const char *rates =
        !at(line, "generate_tokens_per_s")
            ? ""
            : formatted("; %.0f tokens/s, predicted %.0f", number_at(line, "generate_tokens_per_s"),
                        number_at(choice, "generate_tokens_per_s"));
    json_put_real((struct json *)line, "predicted_ms", predicted); /* It joins the recordings. */
    verdict(kit, check,
            pass_if(measured >= number_at(choice, "latency_range_ms.0") &&
                    measured <= number_at(choice, "latency_range_ms.1")),
            "took %s, predicted %s (%.2fx)%s", show_duration(measured).text,
            show_duration(predicted).text, predicted / measured, rates);
}

static void judge_line(struct kit *kit, const struct json *line, bool on_gpu)
{
    const char *check = formatted("pytorch %s %s batch %.0f", text_at(line, "model"),
                                  text_at(line, "precision"), number_at(line, "batch"));
    if (at(line, "skip"))
        verdict(kit, check, SKIP, "%s", text_at(line, "skip"));
    else if (at(line, "failure"))
        verdict(kit, check, FAIL, "%s", text_at(line, "failure"));
    else if (!on_gpu && kit->target.is_gpu && kit->is_short)
        verdict(kit, check, SKIP,
                "it ran on the CPU, which a short run beside a GPU does not time");
    else if (!kit->profile)
        verdict(kit, check, FAIL, "took %s, and bench gave no profile",
                show_duration(number_at(line, "latency_ms")).text);
    else if (!is_same_model(kit, line))
        verdict(kit, check, FAIL, "our description of the model was not confirmed");
    else
        judge_timing(kit, check, line, on_gpu);
}

void step_pytorch(struct kit *kit)
{

    const char *script = formatted("%s/torch_models.py", kit->programs);
    const double started = os_now();
    struct process process;
    /* The predictions come last, and need a little of the step's time. */
    const double seconds = seconds_left(kit) * (kit->profile ? 0.93 : 0.7);
    const struct json *lines =
        run_for_lines(kit, "pytorch",
                      WORDS(python(), "-B", script, kit->target.api, kit->target.index,
                            formatted("%f", seconds * 0.85), kit->is_short ? "short" : "full"),
                      seconds, &process);
    if (process.status == NOT_INSTALLED || at(lines, "0.missing")) {
        verdict(kit, "pytorch", SKIP, "%s",
                at(lines, "0.missing") ? text_at(lines, "0.missing") : "Python is not installed");
        return;
    }
    const bool on_gpu = starts_with(text_at(lines, "0.device"), "cuda");
    verdict(kit, "pytorch", pass_if(process.status == 0), "PyTorch %s on %s %s in %.0f s",
            text_at(lines, "0.torch"), text_at(lines, "0.device"), process.ending,
            os_now() - started);
    if (json_length(lines) < 2)
        return;
    measured_profile(kit, seconds_left(kit) * 0.85);
    /* This PyTorch has brought the library along, so it is there to be found. */
    const size_t count =
        count_scores(target_route(kit, at(kit->recordings, "profiles.bench")), "library");
    if (on_gpu)
        verdict(kit, "pytorch: its library", pass_if(count), "%zu scores by cuBLAS or rocBLAS",
                count);
    JSON_FOR_ITEMS(line, lines)
        if (at(line, "model"))
            judge_line(kit, line, on_gpu);
}
