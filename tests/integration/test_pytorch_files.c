/* PyTorch's files in, tensors out. tests/real/test_state_dicts.py has PyTorch write the files. */
#include "base/text.h"
#include "model/formats.h"
#include "tests/support/pickle_text.h"
#include "tests/support/workloads.h"

#include <pthread.h>

#define LINEAR "} ( 'fc.weight T3x4=w 'fc.bias T3=b u"
#define LINEAR_LISTED "fc.weight fp32 3x4, fc.bias fp32 3"
#define OTHER "} ( 'fc.weight T5x5=other u"
#define OPTIMIZER "} ( 'state } ( 0 } ( 'exp_avg T3x4=avg u u 'param_groups ] u"
#define OBJECT(fields) "@Net ) #81 } ( " fields " u b"
#define MODULE(parameters, buffers, modules)                                                       \
    OBJECT("'_parameters } ( " parameters " u '_buffers } ( " buffers " u '_modules } ( " modules  \
           " u")

static struct result {
    struct accel_error error;
    char tensors[1024], assumption[400], warning[400];
} result;

static void list_or_fail(struct reading *reading)
{
    if (setjmp(reading->escape))
        return;
    struct zip zip;
    struct stored_tensors tensors = {0};
    const bool zipped = reading->window[0] == 'P';
    if (zipped)
        zip_open(reading, &zip);
    pytorch_list_tensors(reading, zipped ? &zip : NULL, &tensors);
    FOR_EACH(tensor, tensors.items, tensors.count) {
        int64_t dims[MAX_RANK];
        shape_to_integers(&tensor->shape, dims);
        ADD_TEXT(result.tensors, "%s%s %s %s%s", *result.tensors ? ", " : "", tensor->name,
                 tensor->type, show_dims(dims, tensor->shape.rank).text,
                 tensor->tied ? " tied" : "");
    }
}

/* The tensors as text, or the error's message. */
static const char *listed(struct accel_model model)
{
    struct accel_workload workload = {.name = "m"};
    /* A copy of the exact size lets the sanitizer see a read past the end. */
    uint8_t *copy = memcpy(malloc(model.bytes), model.data, model.bytes);
    struct reading reading = {.workload = &workload,
                              .window = copy,
                              .size = model.bytes,
                              .window_end = model.bytes,
                              .error = &result.error};
    result = (struct result){0};
    list_or_fail(&reading);
    SET_TEXT(result.assumption, "%s", workload.assumptions.items[0].message);
    SET_TEXT(result.warning, "%s", workload.warnings.items[0].message);
    arena_free(&reading.scratch);
    arena_free(&workload.arena);
    free(copy);
    return result.error.status ? result.error.message : result.tensors;
}

#define assert_lists(text, expected)                                                               \
    assert_string_equal(listed(pickle_archive(text, NULL)), expected)

static char *repeated(const char *text, int times)
{
    const size_t length = strlen(text);
    char *all = formatted("%*s", (int)length * times, "");
    for (size_t i = 0; i < length * times; i++)
        all[i] = text[i % length];
    return all;
}

TEST(a_state_dict_reads_the_same_in_both_formats)
{
    assert_lists(LINEAR, LINEAR_LISTED);
    assert_string_equal(result.assumption, "");
    assert_string_equal(listed(pickle_legacy(LINEAR)), LINEAR_LISTED);
    assert_string_equal(listed(pickle_legacy("@OrderedDict ( ( ( 'weight T3x4=w l l t R")),
                        "weight fp32 3x4");
}

TEST(pickles_are_told_from_lengths_that_begin_alike)
{
    assert_true(pytorch_recognizes_legacy(pickle_legacy(LINEAR).data, 64));
    assert_true(pytorch_recognizes_legacy((const uint8_t *)"\x80\5\x95\7\0\0\0\0\0", 9));
    assert_false(pytorch_recognizes_legacy((const uint8_t *)"\x80\2\0\0TFL3", 8));
    assert_false(pytorch_recognizes_legacy((const uint8_t *)"\x80\2}\0\0\0\0\0{", 9));
    assert_true(
        pytorch_recognizes_zip(&(struct zip){&(struct zip_entry){.name = "a/data.pkl"}, 1}));
    assert_false(pytorch_recognizes_zip(&(struct zip){&(struct zip_entry){.name = "a/b.json"}, 1}));
}

TEST(later_protocols_frame_and_memoize)
{
    assert_lists("#95 #00 #00 #00 #00 #00 #00 #00 #00 'collections 'OrderedDict #93 #94 #30 "
                 "<0 ) R ( #8C #01 w T2x2=w 'blob #8E #01 #00 #00 #00 #00 #00 #00 #00 . u",
                 "w fp32 2x2");
}

TEST(types_and_wrappers_are_understood)
{
    assert_lists("} ( 'a T2x2=a:BFloat16Storage 'b @_rebuild_parameter ( T2=b:HalfStorage #88 t R "
                 "'c @_rebuild_meta_tensor_no_storage ( @float8_e4m3fn ( 7 8 t t R u",
                 "a bf16 2x2, b fp16 2, c fp8 7x8");
    assert_lists("} ( 'a T2x2=a 'b @_rebuild_sparse_tensor ) R u", "a fp32 2x2");
    assert_contains(result.warning, "_rebuild_sparse_tensor");
}

/* As pickle.dump writes it: the storage is a file of its own, in bytes or in encoded text. */
#define DUMPED(file)                                                                               \
    "} ( 'w @_rebuild_tensor_v2 ( @_load_from_bytes " file " #85 R 0 ( 3 4 t ( 4 1 t t R u"

TEST(a_storage_inside_the_pickle_has_its_type)
{
    static const char *const cases[][2] = {
        {DUMPED("C #13 ctorch\nHalfStorage\n"), "w fp16 3x4"},
        {DUMPED("C #14 ctorch\nQInt8Storage\n"), "w int8 3x4"},
        {DUMPED("@encode ( 'ctorch\nBFloat16Storage\n 'latin1 t R"), "w bf16 3x4"},
    };
    FOR_EACH(row, cases, LENGTH(cases))
        assert_string_equal(listed(pickle_bare((*row)[0])), (*row)[1]);
    assert_refused(pickle_bare(DUMPED("'ctorch\nOddStorage\n")), DEFAULTS, "damaged_file",
                   "has no type");
    assert_refused(pickle_bare(DUMPED("@encode ) R")), DEFAULTS, "damaged_file", "has no type");
}

TEST(a_subclass_is_the_tensor_that_it_holds)
{
    assert_lists("} ( 'a @_rebuild_from_type_v2 ( @_rebuild_tensor_v2 @Mine ( ( 'storage "
                 "@FloatStorage 'w 'cpu 4 t Q 0 ( 2 2 t ( 2 1 t t N t R 'b T2x2=w u",
                 "a fp32 2x2, b fp32 2x2 tied");
    assert_lists("} ( 'a @_rebuild_from_type_v2 ( @_rebuild_wrapper_subclass @Mine ( @Mine "
                 "@bfloat16 @Size ( ( 7 8 t t R t } t R u",
                 "a bf16 7x8");
}

TEST(the_same_data_is_tied_but_another_slice_is_not)
{
    assert_lists("} ( 'a T2x2=w 'b T2x2=w 'c @_rebuild_tensor_v2 ( ( 'storage @FloatStorage 'w "
                 "'cpu 8 t Q 4 ( 2 2 t ( 2 1 t t R u",
                 "a fp32 2x2, b fp32 2x2 tied, c fp32 2x2");
}

TEST(a_checkpoint_gives_only_its_model)
{
    static const char *const cases[][2] = {
        {"'epoch 3 'optimizer " OPTIMIZER " 'model_state_dict " LINEAR,
         "the model is 'model_state_dict'"},
        {"'ema " OTHER " 'model " LINEAR " 'loss T=loss", "the model is 'model', not 'ema'"},
        {"'model N 'ema " LINEAR, "the model is 'ema'"},
        {"'model 'resnet 'state_dict " LINEAR " 'optimizer_states ( " OPTIMIZER " l",
         "the model is 'state_dict'"},
        {"'state_dict } ( 'model " LINEAR " u", "the model is 'state_dict.model'"},
        {"'fc.weight T3x4=w 'fc.bias T3=b 'model_ema.fcweight T3x4=e",
         "'model_ema' is not the model"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_lists(formatted("} ( %s u", cases[i][0]), LINEAR_LISTED);
        assert_string_equal(result.assumption, cases[i][1]);
    }
    assert_lists("} ( 'actor " OTHER " 'adam " OPTIMIZER " 'critic " LINEAR " 'best T=best u",
                 "actor.fc.weight fp32 5x5, critic.fc.weight fp32 3x4, critic.fc.bias fp32 3");
    assert_string_equal(result.assumption, "the model is 'actor' and 'critic'");
}

TEST(a_whole_module_gives_its_parameters)
{
    assert_lists(MODULE("", "'table T9x9=t", "'fc " MODULE("'weight T3x4=w 'bias T3=b", "", "")),
                 LINEAR_LISTED);
}

TEST(torchscript_has_attributes_or_constants)
{
    const char *scripted = OBJECT("'training #89 'fc " OBJECT("'weight T3x4=w 'bias T3=b"));
    assert_string_equal(listed(pickle_archive(scripted, "( T2=w t")), LINEAR_LISTED);
    assert_string_equal(listed(pickle_archive(OBJECT(""), "( T3x4=0 T3=1 T=2 t")),
                        "0.weight fp32 3x4, 1.bias fp32 3");
}

TEST(packed_parameters_are_named_for_their_layer)
{
    const char *expected = "fc.weight int8 3x4, fc.bias fp32 3";
    assert_lists("} ( 'fc._packed_params._packed_params ( T3x4=w:QInt8Storage T3=b t u", expected);
    assert_lists(OBJECT("'fc " OBJECT("'_packed_params @Packed ) #81 ( '2 @build_tensorlist ( ( "
                                      "T11=c:ShortStorage T3x4=w:QInt8Storage l t R ( T3=b l t b")),
                 expected);
}

TEST(what_holds_no_model_is_named)
{
    assert_refused(pickle_bare("} ( 'a 1 u"), DEFAULTS, "no_weights",
                   "a Python pickle with no model's tensors");
    assert_refused(pickle_archive(OPTIMIZER, NULL), DEFAULTS, "no_weights", "no model's tensors");
}

TEST(a_call_is_never_made)
{
    const char *mark = scratch("ran");
    assert_refused(pickle_bare(formatted("cos\nmkdir\n ( '%s t R", mark)), DEFAULTS, "no_weights",
                   "pickle");
    assert_int_not_equal(shell("test -e %s", mark).status, 0);
}

TEST(damage_has_a_place)
{
    static const char *const cases[][2] = {
        {"N #FF", "byte 3: 0xFF is no pickle opcode"},
        {"N R", "byte 3: the pickle uses a value that it has not made"},
        {"N t", "byte 3: the pickle uses a value"},
        {"<7", "byte 2: the pickle refers to a value"},
        {"N >2000000000", "byte 3: the pickle numbers a value out of turn"},
        {"} ( N u", "byte 5: the pickle sets an item"},
        {"@OrderedDict ( ( ( 'key l l t R", "a key without a value"},
        {"T-1x2=w", "an impossible size"},
        {"T2=w:OddStorage", "'OddStorage' is no known type"},
        {"@_rebuild_tensor_v2 ( ( 'storage @FloatStorage 'w 'cpu 3 t Q 0 ( 4 t ( 1 t t R",
         "larger than its data"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_refused(pickle_bare(cases[i][0]), DEFAULTS, "damaged_file", cases[i][1]);
    assert_refused(pickle_bare(formatted("@%s", repeated("k", 2000))), DEFAULTS, "damaged_file",
                   "has no end");
    assert_refused(pickle_bare("B #FF #FF #FF #7F"), DEFAULTS, "truncated_file",
                   "needed at byte 7");
    assert_refused(pickle_archive("( 'storage @FloatStorage 'lost 'cpu 3 t Q", NULL), DEFAULTS,
                   "damaged_file", "lacks the tensor data 'lost'");
}

TEST(every_truncation_is_noticed)
{
    for (int zipped = 0; zipped < 2; zipped++) {
        struct accel_model model = zipped ? pickle_archive(LINEAR, NULL) : pickle_legacy(LINEAR);
        while (--model.bytes) { /* down to less than a format is known by */
            assert_contains(listed(model), "truncated");
            assert_string_equal(result.error.code, "truncated_file");
            assert_int_equal(result.error.status, ACCEL_ERROR_INPUT);
        }
    }
}

TEST(cycles_and_doublings_end)
{
    assert_lists("} >0 ( 'self <0 'w T2x2=w u", "self.w fp32 2x2");
    assert_contains(listed(pickle_bare(formatted("( T2x2=w t %s", repeated("#32 #86 ", 100)))),
                    "0.weight fp32 2x2");
    assert_null(strchr(result.tensors, ','));
}

static void *list_in_thread(void *model)
{
    return (void *)listed(*(struct accel_model *)model);
}

TEST(limits_are_stated_and_need_little_stack)
{
    struct accel_model deep = pickle_bare(formatted("N %s", repeated("#85 ", 50000)));
    pthread_attr_t attributes;
    pthread_t thread;
    void *message;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    assert_int_equal(pthread_create(&thread, &attributes, list_in_thread, &deep), 0);
    pthread_join(thread, &message);
    assert_contains((char *)message, "limit of 200 values inside each other");

    assert_refused(pickle_bare("T1x1x1x1x1x1x1x1x1x1x1=w"), DEFAULTS, "too_large", "10 axes");
    const char *key = repeated("k", 600);
    assert_refused(pickle_bare(formatted("( } ( '%s } ( '%s T2=w u u l", key, key)), DEFAULTS,
                   "too_large", "1023 bytes in a name");
    assert_refused(pickle_bare(formatted("( T2x2=w %s l", repeated("#32 ", 200000))), DEFAULTS,
                   "too_large", "200000 tensors");
}

TEST(mutated_files_are_read_or_refused)
{
    const char *text =
        "} ( 'optimizer " OPTIMIZER
        " >1 'again <1 'model " MODULE("'weight @_rebuild_parameter ( T2x2=w t R",
                                       "'running_mean T2=m", "'fc " OBJECT("'p ( T2x1=p t")) " u";
    int read = 0, refused = 0;
    for (int zipped = 0; zipped < 2; zipped++) {
        const struct accel_model model =
            zipped ? pickle_archive(text, "( T2=c t") : pickle_legacy(text);
        uint8_t *bytes = malloc(model.bytes);
        for (int round = 0; round < 10000; round++) {
            memcpy(bytes, model.data, model.bytes);
            for (uint32_t changes = 1 + random_below(3); changes; changes--)
                bytes[random_below(model.bytes)] =
                    round % 2 ? random_below(256) : bytes[random_below(model.bytes)];
            listed((struct accel_model){.data = bytes, .bytes = model.bytes});
            assert_true(!result.error.status || result.error.status == ACCEL_ERROR_INPUT);
            ++*(result.error.status ? &refused : &read);
        }
        free(bytes);
    }
    assert_true(read > 1000 && refused > 1000);
}

RUN_TESTS(T(a_state_dict_reads_the_same_in_both_formats),
          T(pickles_are_told_from_lengths_that_begin_alike), T(later_protocols_frame_and_memoize),
          T(types_and_wrappers_are_understood), T(a_storage_inside_the_pickle_has_its_type),
          T(a_subclass_is_the_tensor_that_it_holds),
          T(the_same_data_is_tied_but_another_slice_is_not), T(a_checkpoint_gives_only_its_model),
          T(a_whole_module_gives_its_parameters), T(torchscript_has_attributes_or_constants),
          T(packed_parameters_are_named_for_their_layer), T(what_holds_no_model_is_named),
          T(a_call_is_never_made), T(damage_has_a_place), T(every_truncation_is_noticed),
          T(cycles_and_doublings_end), T(limits_are_stated_and_need_little_stack),
          T(mutated_files_are_read_or_refused))
