# make fuzz: each parser under libFuzzer, ASan and UBSan. FUZZ="onnx gguf" picks some, and
# FUZZ_SECONDS is the time for each. What it learns and finds stays in $(BUILD)/fuzz/NAME/.

.PHONY: fuzz fuzzer

FUZZ ?= $(notdir $(wildcard tests/fuzz/corpus/*))
FUZZ_SECONDS ?= 600
SCRIPTS += tests/fuzz/dictionary

# Without hwloc and libpci, all that reads sysfs is ours.
FUZZ_TARGETS := $(addprefix $(BUILD)/obj/tests/fuzz/,targets.o parts.o uses.o canned_workers.o) \
	$(addprefix $(BUILD)/obj/runners/,npy.o tensor.o) \
	$(SUPPORT) $(call objects,probe/linux/without) $(PROBES) $(LIBRARY) $(CORE)
FUZZ_LIBS := -Wl,--wrap=posix_spawn,--wrap=socketpair $(call package_flags,--libs cmocka jansson) $(LIBRARY_LIBS) -ldl

$(call objects,tests/fuzz): | $(BUILD)/cmocka

$(BUILD)/tests/test_fuzz_corpora: $(BUILD)/obj/tests/unit/test_fuzz_corpora.o $(FUZZ_TARGETS)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(FUZZ_LIBS)

FLAGS_mutate := -fno-sanitize=all
$(BUILD)/libfuzzer: FLAGS_memory := -D__SANITIZE_ADDRESS__=1 # which clang leaves out
$(BUILD)/libfuzzer: $(call objects,tests/fuzz) $(FUZZ_TARGETS)
	$(call SAY,LD)
	$Q$(LINK) -fsanitize=fuzzer -o $@ $^ $(FUZZ_LIBS)

fuzzer:
	@$(MAKE) --no-print-directory $(BUILD)/fuzz/libfuzzer BUILD=$(BUILD)/fuzz CC=$(CLANG) \
		WITHOUT="hwloc libpci" CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link'

fuzz: $(FUZZ:%=fuzz-%)

fuzz-%: fuzzer
	@mkdir -p $(BUILD)/fuzz/$*/corpus
	@tests/fuzz/dictionary $* >$(BUILD)/fuzz/$*/dictionary
	FUZZ=$* $(BUILD)/fuzz/libfuzzer -max_total_time=$(FUZZ_SECONDS) -max_len=32768 -timeout=60 \
		-malloc_limit_mb=256 -verbosity=0 -print_final_stats=1 -dict=$(BUILD)/fuzz/$*/dictionary \
		-artifact_prefix=$(BUILD)/fuzz/$*/ $(BUILD)/fuzz/$*/corpus tests/fuzz/corpus/$*
