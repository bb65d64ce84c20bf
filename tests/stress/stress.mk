# What the stress tests need.  make check-stress: their long runs, and threads under TSan.

.PHONY: check-stress

STRESS_TESTS := $(patsubst %,$(BUILD)/tests/test_%,allocation_failures caller_process resource_failures escaping)

$(STRESS_TESTS): $(patsubst %,$(BUILD)/obj/tests/stress/%.o,caller samples) | $(BUILD)/tests/replay-worker
$(BUILD)/tests/test_allocation_failures: $(BUILD)/obj/tests/stress/scarcity.o

$(BUILD)/tests/test_caller_process: | $(BUILD)/tests/list-devices

$(BUILD)/tests/list-devices: $(BUILD)/obj/tests/stress/list_devices.o $(STATIC)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/tests/replay-worker: $(BUILD)/obj/tests/stress/replay_worker.o $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(LIBRARY_LIBS)

# Only the test program needs TSan: the workers are other processes.
check-stress: $(BUILD)/tests/test_caller_process
	@STRESS=1 $(MAKE) --no-print-directory check-programs ONLY="allocation_failures resource_failures first_call"
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/threaded CFLAGS='-O1 -g -fsanitize=thread' \
		$(BUILD)/threaded/threads
	@BUILD=$(BUILD) TSAN_OPTIONS=halt_on_error=1 $(BUILD)/threaded/threads 2>&1

$(BUILD)/threads: $(patsubst %,$(BUILD)/obj/tests/%.o,system/test_caller_process stress/caller stress/samples) \
		$(SUPPORT) $(LIBRARY) $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(call package_flags,--libs cmocka jansson) $(LIBRARY_LIBS) -ldl
