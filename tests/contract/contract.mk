# make check-contract: the ABI against its baseline, the JSON against its schemas, and the docs' examples.

.PHONY: check-contract check-apt abi-baseline coverage

ABI_BASELINE := lib/accel-probe.abi
# Only the header's types, since the handles are opaque.
$(BUILD)/accel-probe.abi: $(SHARED)
	@$(call require_tool,abidw,abigail-tools)
	$Qabidw --header-file include/accel_probe.h --drop-private-types --exported-interfaces-only \
		--no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
		--type-id-style hash --out-file $@ $<

abi-baseline: $(BUILD)/accel-probe.abi
	cp $< $(ABI_BASELINE)

check-contract: all $(BUILD)/accel-probe.abi $(VENV)/contract.installed
	BUILD=$(abspath $(BUILD)) CC='$(CC)' PATH="$(abspath $(VENV))/bin:$$PATH" PYTHONDONTWRITEBYTECODE=1 \
		$(VENV)/bin/pytest -q -rs --tb=short -p no:cacheprovider tests/contract

# make check-apt: doctor's packages against the lists of Debian's and Ubuntu's releases.
check-full: check-apt
check-apt: all $(VENV)/contract.installed
	BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 \
		$(VENV)/bin/pytest -q -rs --tb=short -p no:cacheprovider tests/contract/apt_advice.py

# make coverage: the share of lines that the cmocka tests run.
ifneq ($(filter --coverage,$(CFLAGS)),)
$(WORKER): $(BUILD)/obj/tests/contract/write_counts.o
$(WORKER): private WORKER_LIBS += -Wl,--wrap=send
endif
coverage: $(EMULATED) $(VENV)/contract.installed
	+@$(call check_with,coverage,-O1 -g --coverage -fprofile-update=atomic)
	$(VENV)/bin/gcovr --exclude 'tests/' --exclude '$(BUILD)/' --merge-mode-functions merge-use-line-min \
		--gcov-ignore-parse-errors all --txt $(BUILD)/coverage.txt --print-summary $(BUILD)/coverage
