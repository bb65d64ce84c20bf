# What the stress tests need.  make check-stress: their long runs, and threads under TSan.

.PHONY: check-stress

STRESS_TESTS := $(patsubst %,$(BUILD)/tests/test_%,allocations callers hardship hostile)

$(STRESS_TESTS): $(BUILD)/obj/tests/stress/samples.o | $(BUILD)/tests/replay-worker
$(BUILD)/tests/test_allocations: $(BUILD)/obj/tests/stress/scarcity.o

$(BUILD)/tests/test_callers $(BUILD)/tests/test_hardship: $(BUILD)/obj/tests/stress/caller.o
$(BUILD)/tests/test_callers: | $(BUILD)/tests/lister

$(BUILD)/tests/lister: $(BUILD)/obj/tests/stress/lister.o $(STATIC)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/tests/replay-worker: $(BUILD)/obj/tests/stress/replay_worker.o $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(LIBRARY_LIBS)
