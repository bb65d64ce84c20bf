/* Finds the archive's records, and reads its program. */
#include "model/formats.h"

#include "base/text.h"
#include "model/digest.h"
#include "model/pt2/program.h"

#include <string.h>

static const struct zip_entry *find_graph(const struct zip *zip)
{
    static const char *const patterns[] = {"*/models/model.json", "*/models/*.json",
                                           "models/*.json", "serialized_exported_program.json"};
    const struct zip_entry *entry = NULL;
    for (size_t i = 0; i < LENGTH(patterns) && !entry; i++)
        entry = zip_find(zip, patterns[i]);
    return entry;
}

static bool is_compiled(const struct zip *zip)
{
    return zip_find(zip, "*/data/aotinductor/*/*") || zip_find(zip, "data/aotinductor/*/*");
}

bool pt2_recognizes(const struct zip *zip)
{
    return find_graph(zip) || is_compiled(zip) || zip_find(zip, "*/archive_format");
}

/* Older versions write Python's Infinity and NaN, which are not JSON. Numbers of the same length
 * take their place, so that an error's column stays true. */
static void make_standard(char *text)
{
    bool quoted = false;
    for (char *at = text; *at; at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (quoted)
            at += at[0] == '\\' && at[1];
        else if (*at == 'I' && starts_with(at, "Infinity"))
            memcpy(at, "1.0e+308", sizeof "Infinity" - 1);
        else if (*at == 'N' && starts_with(at, "NaN"))
            memcpy(at, "0.0", sizeof "NaN" - 1);
    }
}

static const struct json *read_record(struct reading *reading, const struct zip_entry *entry)
{
    const uint64_t start = zip_locate(reading, entry);
    reading->part = entry->name;
    char *text = reading_json_text(reading, start, entry->bytes);
    const bool intact = zip_is_intact(entry, text);
    make_standard(text);
    const struct json *json = reading_parse_json(reading, text, entry->bytes);
    if (!intact) /* only now, since broken JSON tells the place better */
        reading_fail_damaged(reading, start, "the record that starts there fails its checksum");
    reading->part = NULL;
    return json;
}

/* A record of the weights of the program whose graph is in NAME.json. */
static const struct zip_entry *find_weights(const struct zip *zip, const struct zip_entry *graph,
                                            const char *suffix)
{
    char pattern[300];
    const char *slash = strrchr(graph->name, '/');
    if (!slash)
        return zip_find(zip, "serialized_state_dict.*");
    SET_TEXT(pattern, "*/data/weights/%.*s%s", (int)(strlen(slash + 1) - strlen(".json")),
             slash + 1, suffix);
    return zip_find(zip, pattern);
}

static void note_choice(struct reading *reading, const struct zip *zip,
                        const struct zip_entry *graph)
{
    size_t programs = 0;
    FOR_EACH(entry, zip->entries, zip->count)
        programs +=
            zip_find(&(struct zip){.entries = entry, .count = 1}, "*/models/*.json") != NULL;
    if (programs > 1)
        notes_add(&reading->workload->assumptions, REASON_SEVERAL_PROGRAMS,
                  "of the archive's programs, only %.100s runs", graph->name);
}

void pt2_read(struct reading *reading, const struct zip *zip)
{
    const struct zip_entry *graph = find_graph(zip);
    if (!graph && is_compiled(zip))
        reading_fail(
            reading, ACCEL_ERROR_INPUT, REASON_UNSUPPORTED_FORMAT,
            "an AOTInductor package, which holds compiled code and no graph; save the "
            "program that it was compiled from: torch.export.save(program, 'model.exported.pt2')");
    if (!graph)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE,
                     "damaged: a PT2 archive without the record models/model.json");
    note_choice(reading, zip, graph);

    const struct zip_entry *list = find_weights(zip, graph, "_weights_config.json"),
                           *pickle = find_weights(zip, graph, ".pt"),
                           *first = zip_find(zip, "*/data/weights/weight_0");
    struct pt2_program program = {.reading = reading, .record = graph->name};
    program.pickled_bytes = pickle ? (double)pickle->bytes : INFINITY;
    program.hollow = first && !first->bytes;
    if (list && list != pickle)
        program.payloads = pt2_get(read_record(reading, list), "config");
    const struct json *root = read_record(reading, graph), *module = pt2_get(root, "graph_module");
    program.ranges = pt2_get(root, "range_constraints");

    struct pt2_frame frame = {.program = &program, .graph = pt2_get(module, "graph"), .repeats = 1};
    const struct json *signature = pt2_get(module, "signature");
    if (!json_is(frame.graph, JSON_TYPE_OBJECT) || !json_is(signature, JSON_TYPE_OBJECT))
        pt2_fail(&program, "it lacks the graph or its signature");
    digest_json(reading, frame.graph, "metadata");
    pt2_bind_inputs(&frame, signature);
    pt2_run(&frame);
    pt2_add_outputs(&frame, signature);
    pt2_count_weights(&program);
}
