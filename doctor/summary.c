#include "doctor/outlook.h"

/* Of the devices beside the CPU. */
struct tally {
    int count, npus, working, fixable;
    unsigned common_apis; /* that work on all of them */
    int best, with_best;  /* the best verdict on the runtime in focus */
    const char *first_with_best;
};

static void count_chart(struct tally *tally, const struct chart *chart, const char *focus)
{
    unsigned apis = 0;
    bool fixable = false;
    FOR_EACH(finding, chart->findings, chart->finding_count) {
        apis |= !finding->runtime && finding->verdict == VERDICT_WORKS ? BIT(finding->api) : 0;
        fixable |= !finding->runtime && finding->verdict == VERDICT_FIXABLE;
    }
    tally->count++;
    tally->npus += chart->kind == KIND_NPU;
    tally->working += apis != 0;
    tally->fixable += !apis && fixable;
    tally->common_apis &= apis;

    const struct finding *finding = chart_runtime(chart, focus);
    if (finding && finding->verdict < tally->best) {
        tally->best = finding->verdict;
        tally->with_best = 0;
        tally->first_with_best = chart->id;
    }
    tally->with_best += finding && finding->verdict == tally->best;
}

static const char *noun(const struct tally *tally)
{
    return !tally->npus ? "GPU" : tally->npus == tally->count ? "NPU" : "accelerator";
}

static struct label show_devices(const struct tally *tally)
{
    static const int preferred[] = {ACCEL_API_CUDA, ACCEL_API_ROCM, ACCEL_API_VULKAN,
                                    ACCEL_API_OPENCL, ACCEL_API_NNAPI};
    const char *yet = tally->fixable ? " yet" : "";
    struct label label;
    if (tally->count == 1)
        SET_TEXT(label.text, "The %s %s%s", noun(tally), tally->working ? "works" : "does not work",
                 yet);
    else if (!tally->working)
        SET_TEXT(label.text, "No %s works%s", noun(tally), yet);
    else if (tally->working < tally->count)
        SET_TEXT(label.text, "%d of the %d %ss work%s", tally->working, tally->count, noun(tally),
                 tally->working == 1 ? "s" : "");
    else if (tally->count == 2)
        SET_TEXT(label.text, "Both %ss work", noun(tally));
    else
        SET_TEXT(label.text, "All %d %ss work", tally->count, noun(tally));
    FOR_EACH(api, preferred, LENGTH(preferred)) {
        if (tally->common_apis & BIT(*api)) {
            ADD_TEXT(label.text, " through %s", api_titles[*api]);
            break;
        }
    }
    return label;
}

/* `named` is whether the sentence has said which devices it is about. */
static struct label show_use(const struct tally *tally, const char *title, bool named)
{
    static const char *const verbs[] = {[VERDICT_WORKS] = "can use",
                                        [VERDICT_FIXABLE] = "can be made to use",
                                        [VERDICT_UNKNOWN] = "may be able to use"};
    const bool all = named && tally->with_best == tally->count;
    struct label label;
    if (tally->best != VERDICT_CANNOT)
        SET_TEXT(label.text, "%s %s %s", title, verbs[tally->best],
                 !all                ? tally->first_with_best
                 : tally->count == 1 ? "it"
                 : tally->count == 2 ? "both"
                                     : "them all");
    else if (named)
        SET_TEXT(label.text, "%s %s", title,
                 tally->count == 1   ? "cannot use it"
                 : tally->count == 2 ? "can use neither"
                                     : "can use none");
    else
        SET_TEXT(label.text, "%s %s %s", title,
                 tally->count == 1   ? "cannot use the"
                 : tally->count == 2 ? "can use neither"
                                     : "can use no",
                 noun(tally));
    if (tally->best != VERDICT_CANNOT && !all && tally->with_best > 1)
        ADD_TEXT(label.text, " and %d more", tally->with_best - 1);
    return label;
}

/* NULL if the devices were listed: only then does a profile without a GPU mean that there is none.
 */
static const char *why_not_listed(const struct accel_profile *profile)
{
    const struct api_status *native = profile_api(profile, ACCEL_API_NATIVE);
    if (native && native->state != STATE_READY)
        return native->reason.code ? native->reason.message : "the worker failed";
    if (notes_have(&profile->warnings, REASON_BUS_UNREADABLE))
        return "the bus could not be listed";
    return profile->api_count || profile->replayed ? NULL : "the cache has no list of them";
}

void summarize(struct exam *exam, const char *title)
{
    struct accel_diagnosis *diagnosis = exam->diagnosis;
    struct tally tally = {.common_apis = ~0U, .best = VERDICT_CANNOT};
    FOR_EACH(chart, diagnosis->charts, diagnosis->chart_count)
        if (chart->kind != KIND_CPU)
            count_chart(&tally, chart, diagnosis->focus);

    const bool contrast = (tally.working > 0) == (tally.best == VERDICT_CANNOT);
    const bool official = tally.best == VERDICT_CANNOT && list_has("PyTorch", title);
    const char *problem = why_not_listed(exam->profile);
    if (!tally.count && problem)
        diagnosis->summary = say(exam, "The devices are not known: %s.", problem);
    else if (!tally.count)
        diagnosis->summary = diagnosis->devices_named
                                 ? "The CPU works, and needs no driver."
                                 : "No GPU or NPU is visible, so everything runs on the CPU.";
    else if (!diagnosis->focus)
        diagnosis->summary = say(exam, "%s.", show_devices(&tally).text);
    else if (diagnosis->runtime == diagnosis->focus)
        diagnosis->summary = say(exam, "%s.", show_use(&tally, title, false).text);
    else
        diagnosis->summary =
            say(exam, "%s, %s %s%s.", show_devices(&tally).text, contrast ? "but" : "and",
                official ? "official " : "", show_use(&tally, title, true).text);
}
