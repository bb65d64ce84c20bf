/* What select does beside another program that fills or loads the card. */
#include "os/os.h"
#include "tools/linux/hardware-kit/kit.h"

#define GLANCE_SECONDS 0.05

struct neighbour {
    struct process process;
    const struct json *ready; /* The line that it printed once it was at work, or NULL. */
};

static void dismiss(struct kit *kit, struct neighbour *neighbour)
{
    struct json *run = process_finish(kit, &neighbour->process);
    json_put(run, "output", process_lines(kit, &neighbour->process));
}

/* If the neighbour does not get to work, the check gets its verdict here. */
static struct neighbour invite(struct kit *kit, const char *job, const char *check)
{
    struct neighbour neighbour = {
        .process =
            process_start(kit, job,
                          WORDS(formatted("%s/kit-device", kit->programs), job, kit->target.api,
                                kit->target.index, formatted("%f", seconds_left(kit))))};
    const struct json *line = NULL;
    const double end = os_now() + seconds_left(kit) / 2;
    for (bool has_ended = false; !line && !has_ended && os_now() < end && seconds_left(kit) > 0;) {
        has_ended = process_wait(kit, &neighbour.process, GLANCE_SECONDS);
        line = at(process_lines(kit, &neighbour.process), "0");
    }
    if (line && !at(line, "failure") && !at(line, "skip")) {
        neighbour.ready = line;
        return neighbour;
    }
    dismiss(kit, &neighbour);
    if (at(line, "skip"))
        verdict(kit, check, SKIP, "%s", text_at(line, "skip"));
    else
        verdict(kit, check, FAIL, "the neighbour did not get to work: %s",
                line ? text_at(line, "failure") : neighbour.process.ending);
    return neighbour;
}

/* The other cards are left out, so that the answer shows what is known of this one. */
static struct probe_call select_llama(struct kit *kit, const char *name)
{
    let_card_settle(kit);
    return call_probe(kit, name,
                      WORDS("select", "@llama3-8b", "--weights", "q4_k_m", "--prefer-gpu",
                            "--device", formatted("cpu,%s", kit->target.id)));
}

static bool uses_card(const struct kit *kit, struct probe_call call)
{
    return !call.failure && is_on_target(kit, at(call.json, "choice"));
}

/* A model may be split, so a choice of the card is right if its part fits into what is left. */
static void judge_beside_full_card(struct kit *kit, const char *check, struct neighbour *neighbour)
{
    const struct probe_call call = select_llama(kit, check);
    const double left = number_at(neighbour->ready, "left_bytes");
    const bool answered = !call.failure || has_text(call.json, "error.code", "no_candidate");
    const bool fits = !uses_card(kit, call) || number_at(call.json, "choice.memory_bytes") <= left;
    if (process_wait(kit, &neighbour->process, 0))
        verdict(kit, check, FAIL, "the neighbour %s too soon", neighbour->process.ending);
    else
        verdict(kit, check, pass_if(answered && fits), "with %s left: %s, in %.2f s",
                show_bytes(left).text, show_choice(call), call.seconds);
}

static void judge_after_full_card(struct kit *kit, const char *check)
{
    const struct probe_call call = select_llama(kit, check);
    verdict(kit, check, pass_if(uses_card(kit, call)), "%s", show_choice(call));
}

static void try_full_card(struct kit *kit)
{
    if (!kit->target.is_discrete) {
        verdict(kit, "full card", SKIP, "its memory is the host's, which is not to be filled");
        return;
    }
    use_cache(kit, "full-warm");
    const struct probe_call before = select_llama(kit, "empty card");
    if (!uses_card(kit, before)) {
        verdict(kit, "full card", before.json ? SKIP : FAIL,
                "even the empty card is not chosen: %s", show_choice(before));
        return;
    }
    struct neighbour neighbour = invite(kit, "fill", "full card");
    if (!neighbour.ready)
        return;
    judge_beside_full_card(kit, "full card: warm call", &neighbour);
    use_cache(kit, "full-cold");
    judge_beside_full_card(kit, "full card: cold call", &neighbour);
    record_profile(kit, "full-card", call_probe(kit, "list", WORDS("list", "--cached-only")).json);
    dismiss(kit, &neighbour);
    judge_after_full_card(kit, "full card: chosen again");
}

static const struct json *time_card(struct kit *kit, const char *name)
{
    let_card_settle(kit);
    call_probe(kit, name,
               WORDS("select", "@resnet50", "--device", kit->target.id, "--api", kit->target.api));
    const struct json *profile =
        call_probe(kit, "list", WORDS("list", "--cached-only", "--api", kit->target.api)).json;
    record_profile(kit, name, profile);
    return target_route(kit, profile);
}

static void try_busy_card(struct kit *kit)
{
    use_cache(kit, "busy");
    struct neighbour neighbour = invite(kit, "load", "busy card");
    if (!neighbour.ready)
        return;
    const struct json *route = time_card(kit, "busy-card");
    const bool left_early = process_wait(kit, &neighbour.process, 0);
    dismiss(kit, &neighbour);
    const size_t count = json_length(at(route, "scores"));
    const size_t marked = count_scores(route, "disturbed");
    if (left_early)
        verdict(kit, "busy card: marked", FAIL, "the neighbour %s too soon",
                neighbour.process.ending);
    else if (route && !count)
        verdict(kit, "busy card: marked", SKIP, "no score was taken beside the neighbour");
    else
        verdict(kit, "busy card: marked", pass_if(marked * 2 > count),
                "%zu of %zu scores are marked; fp32 %.0f GFLOP/s", marked, count,
                number_at(route, "peaks.fp32_gflops"));
    if (marked * 2 <= count) {
        verdict(kit, "busy card: redone", SKIP, "too few scores were marked");
        return;
    }

    route = time_card(kit, "after-busy-card");
    const size_t left = count_scores(route, "disturbed");
    verdict(kit, "busy card: redone", pass_if(at(route, "scores.0") && left * 2 < marked),
            "%zu are still marked after the next call; fp32 %.0f GFLOP/s", left,
            number_at(route, "peaks.fp32_gflops"));
}

void step_neighbour(struct kit *kit)
{
    if (!kit->target.is_gpu) {
        verdict(kit, "neighbour", SKIP, NO_GPU);
        return;
    }
    const double deadline = kit->deadline;
    kit->deadline -= seconds_left(kit) * 0.4;
    try_full_card(kit);
    kit->deadline = deadline;
    try_busy_card(kit);
}
