#include "report/report.h"
#include "report/writer.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MARGIN = 6, BEFORE_NAME = 11, LEAST_NAME_WIDTH = 7 };

struct screen {
    struct page page;
    const struct accel_diagnosis *diagnosis;
    bool verbose;
    bool overview; /* of the runtimes, only those that most people ask about */
    bool has_pip;  /* a line for pip has been printed */
    int column;    /* of the reasons */
};

static bool is_named(const struct screen *screen, const struct finding *finding)
{
    return screen->verbose ||
           (finding->runtime && finding_is_of(finding, screen->diagnosis->runtime));
}

static bool is_torch(const struct finding *finding)
{
    return finding->runtime && list_has("pytorch,triton", finding->runtime);
}

static bool some_api_works(const struct chart *chart)
{
    FOR_EACH(finding, chart->findings, chart->finding_count)
        if (!finding->runtime && finding->verdict == VERDICT_WORKS)
            return true;
    return false;
}

static bool is_makers(int api)
{
    return api == ACCEL_API_CUDA || api == ACCEL_API_ROCM;
}

/* Not where the runtime's own row says that nothing can come of it. */
static bool is_api_shown(const struct screen *screen, const struct chart *chart,
                         const struct finding *finding)
{
    FOR_EACH(use, chart->findings, chart->finding_count)
        if (is_named(screen, use) && use->api == finding->api && use->verdict == VERDICT_CANNOT)
            return false;
    return finding->reason.code != REASON_OTHER_VENDOR &&
           !(screen->overview && is_makers(finding->api) &&
             finding->reason.code == REASON_CHIP_TOO_OLD);
}

static bool is_in_overview(const struct screen *screen, const struct chart *chart,
                           const struct finding *finding)
{
    if (finding_is_of(finding, "triton"))
        return chart->kind != KIND_CPU &&
               chart_runtime(chart, "pytorch")->verdict <= VERDICT_FIXABLE;
    return finding_is_of(finding, screen->diagnosis->focus) ||
           (finding->reason.code == REASON_UNMEASURED_BACKEND && !some_api_works(chart));
}

static bool is_shown(const struct screen *screen, const struct chart *chart,
                     const struct finding *finding)
{
    if (is_named(screen, finding))
        return true;
    if (!finding->runtime)
        return is_api_shown(screen, chart, finding);
    return !finding->is_runner_up && (!screen->overview || is_in_overview(screen, chart, finding));
}

static const char *name_of(const struct finding *finding)
{
    if (finding_is_of(finding, "litert")) /* most people know it by its former name */
        return "LiteRT (TFLite)";
    return finding->runtime ? finding->runtime : api_words[finding->api];
}

/* A clause as a sentence. */
static void put_sentence(struct page *page, int column, int indent, const char *text,
                         const char *end)
{
    put(page, "%*s", column, "");
    put_wrapped(page, PLAIN, column, indent, "%c%s%s", toupper((unsigned char)text[0]),
                text + (text[0] != '\0'), end);
}

/* What one cause brings to several rows is said in the first. */
static bool was_said(const struct screen *screen, const struct chart *chart,
                     const struct finding *finding, const struct tip *tip)
{
    for (const struct finding *earlier = chart->findings; earlier < finding; earlier++)
        if (is_shown(screen, chart, earlier) &&
            (tips_repeat(&earlier->steps, tip) || tips_repeat(&earlier->notes, tip)))
            return true;
    return false;
}

/* Where every runtime has a row, setting each of them up would bury the verdicts. */
static bool is_step_shown(const struct screen *screen, const struct chart *chart,
                          const struct finding *finding, const struct tip *step)
{
    return !was_said(screen, chart, finding, step) &&
           (is_named(screen, finding) || is_torch(finding) ||
            (step->code != REASON_INSTALL_RUNTIME && step->code != REASON_EXPORT_MODEL));
}

static void describe(const struct screen *screen, const struct chart *chart,
                     const struct finding *finding, char *text, size_t size)
{
    text[0] = '\0';
    FOR_EACH(use, chart->findings, chart->finding_count)
        if (screen->overview && !finding->runtime && use->runtime && use->api == finding->api &&
            use->verdict == VERDICT_WORKS && !list_has("triton,torch.compile", use->runtime) &&
            !tips_have(&use->notes, REASON_UNMAINTAINED))
            text_add(text, size, "%s%s", text[0] ? ", " : "in ", name_of(use));
    if (!text[0])
        text_set(text, size, "%s", finding->reason.message);
    if (!finding->runtime && tips_have(&finding->notes, REASON_NO_FP16))
        text_add(text, size, "; no fp16");
}

/* A recipe may have several lines. */
static void put_command(struct screen *screen, int indent, const char *command)
{
    screen->has_pip |= starts_with(command, "pip ");
    while (*command) {
        const int length = (int)strcspn(command, "\n");
        put(&screen->page, "%*s%.*s\n", indent, "", length, command);
        command += length + (command[length] != '\0');
    }
}

/* Steps follow the reason in its paragraph, up to one with a command. */
static void put_reason_and_steps(struct screen *screen, const struct chart *chart,
                                 const struct finding *finding)
{
    struct page *page = &screen->page;
    char text[1024];
    /* Few need a second general API. */
    bool optional = !finding->runtime && !is_makers(finding->api) &&
                    finding->verdict != VERDICT_WORKS && !screen->diagnosis->runtime &&
                    some_api_works(chart);
    describe(screen, chart, finding, text, sizeof text);
    if (!finding->runtime && finding->steps.count &&
        was_said(screen, chart, finding, &finding->steps.items[finding->steps.count - 1]))
        ADD_TEXT(text, "; see above");
    FOR_EACH(step, finding->steps.items, finding->steps.count) {
        if (!is_step_shown(screen, chart, finding, step))
            continue;
        put(page, "%*s", text[0] ? 0 : screen->column, "");
        ADD_TEXT(text, "%s%s%s", text[0] ? "; " : "then ", optional ? "optional: " : "",
                 step->message);
        optional = false;
        if (!step->command)
            continue;
        put_wrapped(page, PLAIN, screen->column, screen->column, "%s:", text);
        put_command(screen, MARGIN, step->command);
        text[0] = '\0';
    }
    put_wrapped(page, PLAIN, screen->column, screen->column, "%s", text);
}

static void put_settings(struct screen *screen, const struct finding *finding)
{
    char text[128];
    SET_TEXT(text, "use device=\"%s\"; train %s %s%s", finding->torch_device,
             finding->autocast ? "under autocast in" : "in",
             finding->autocast ? finding->autocast : "float32",
             finding->grad_scaler ? ", with a GradScaler" : "");
    put_sentence(&screen->page, screen->column, screen->column, text, ".");
}

static void put_finding(struct screen *screen, const struct chart *chart,
                        const struct finding *finding)
{
    static const enum style styles[] = {GOOD, WARNING, DIM, BAD};
    struct page *page = &screen->page;
    const int column = screen->column;
    put_styled(page, styles[finding->verdict], "  %-9s", verdict_words[finding->verdict]);
    put(page, "%-*s", column - BEFORE_NAME, name_of(finding));
    put_reason_and_steps(screen, chart, finding);
    FOR_EACH(note, finding->notes.items, finding->notes.count)
        if (note->code != REASON_NO_FP16 && !was_said(screen, chart, finding, note))
            put_sentence(page, column, column, note->message, ".");
    if (finding->torch_device)
        put_settings(screen, finding);
    if (finding->build_target && !screen->overview)
        put(page, "%*sTo compile for it: %s\n", column, "", finding->build_target);
}

static void put_heading(struct page *page, const struct chart *chart, const char *more)
{
    static const char *const kinds[] = {"CPU", "integrated", "discrete", "NPU"};
    char text[128] = "";
    if (chart->target[0] || chart->family[0])
        ADD_TEXT(text, "%s, ", chart->target[0] ? chart->target : chart->family);
    ADD_TEXT(text, "%s", kinds[chart->kind]);
    if (!isnan(chart->memory_bytes))
        ADD_TEXT(text, ", %s", show_bytes(chart->memory_bytes).text);
    put_styled(page, BOLD, "%-5s ", chart->id);
    put_wrapped(page, PLAIN, MAX(MARGIN, (int)strlen(chart->id) + 1), MARGIN, "%s (%s)%s",
                chart->name, text, more);
}

static bool is_alike(const struct chart *a, const struct chart *b)
{
    bool alike = strcmp(a->name, b->name) == 0 && strcmp(a->target, b->target) == 0 &&
                 a->finding_count == b->finding_count;
    for (size_t i = 0; alike && i < a->finding_count; i++)
        alike = a->findings[i].verdict == b->findings[i].verdict &&
                a->findings[i].notes.count == b->findings[i].notes.count &&
                strcmp(a->findings[i].reason.message, b->findings[i].reason.message) == 0;
    return alike;
}

/* A server's like cards take a line each. */
static void put_chart(struct screen *screen, const struct chart *chart)
{
    const struct chart *first = screen->diagnosis->charts;
    while (!is_alike(first, chart))
        first++;
    if (first != chart) {
        const struct finding *torch = chart_runtime(chart, "pytorch");
        char text[96];
        SET_TEXT(text, ": as %s", first->id);
        if (torch && torch->torch_device)
            ADD_TEXT(text, ", but \"%s\"", torch->torch_device);
        put_heading(&screen->page, chart, text);
        return;
    }
    put_heading(&screen->page, chart, "");
    FOR_EACH(finding, chart->findings, chart->finding_count)
        if (is_shown(screen, chart, finding))
            put_finding(screen, chart, finding);
}

static void put_charts(struct screen *screen)
{
    const struct accel_diagnosis *diagnosis = screen->diagnosis;
    bool only_cpus = true;
    int width = LEAST_NAME_WIDTH;
    FOR_EACH(chart, diagnosis->charts, diagnosis->chart_count) {
        only_cpus &= chart->kind == KIND_CPU;
        FOR_EACH(finding, chart->findings, chart->finding_count)
            if (is_shown(screen, chart, finding))
                width = MAX(width, (int)strlen(name_of(finding)));
    }
    screen->column = BEFORE_NAME + width + 2;
    FOR_EACH(chart, diagnosis->charts, diagnosis->chart_count)
        if (chart->kind != KIND_CPU || only_cpus || screen->verbose || diagnosis->devices_named)
            put_chart(screen, chart);
}

char *diagnosis_text(const struct accel_diagnosis *diagnosis, unsigned flags)
{
    const bool verbose = flags & (ACCEL_TEXT_VERBOSE | ACCEL_TEXT_EXPLAIN);
    struct screen screen = {
        .diagnosis = diagnosis, .verbose = verbose, .overview = !diagnosis->runtime && !verbose};
    struct page *page = &screen.page;
    page_open(page, flags);
    put_wrapped(page, BOLD, 0, 2, "%s", diagnosis->summary);
    if (flags & ACCEL_TEXT_BRIEF)
        return page_close(page);
    put(page, "\n");
    put_charts(&screen);
    FOR_EACH(step, diagnosis->advice.items, diagnosis->advice.count) {
        put_sentence(page, 0, 2, step->message,
                     step->command                            ? ":"
                     : strstr(step->message, ": accel-probe") ? ""
                                                              : ".");
        if (step->command)
            put_command(&screen, 4, step->command);
    }
    if (screen.has_pip)
        put(page, "Run pip in a new virtual environment, or it keeps the build that you have.\n");
    put_warnings(page, &diagnosis->warnings);
    put_styled(page, DIM, "Facts of %s.%s\n", diagnosis->facts_date,
               screen.overview ? " Every runtime, and the targets to compile for: --runtime all"
                               : "");
    return page_close(page);
}
