# make fit: fits the cost coefficients to the timings in tools/fit/data, and prints their accuracy.
# make check-fit: fails unless the committed coefficients are what the fitter gives.

.PHONY: fit check-fit

FIT := $(BUILD)/fit
FIT_DATA := $(patsubst tools/fit/data/%.xz,$(FIT)/%,$(sort $(wildcard tools/fit/data/*.xz)))
FIT_SCORER := $(BUILD)/obj/tools/fit/recordings.o $(BUILD)/obj/tools/fit/score.o
FITTED := select/cost/fitted.c

$(FIT_DATA): $(FIT)/%: tools/fit/data/%.xz
	@$(call require_tool,xz,xz-utils)
	$(call SAY,XZ)
	$Qxz --decompress --stdout $< >$@

$(FIT)/index: $(FIT_DATA) FORCE
	@printf '%s\n' $(notdir $(filter %.jsonl,$^)) >$@

$(FIT)/score: $(BUILD)/obj/tools/fit/score_main.o $(FIT_SCORER) $(LIBRARY) $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(FIT)/fit: $(filter-out %/score_main.o,$(call objects,tools/fit)) \
		$(filter-out %/$(FITTED:.c=.o),$(LIBRARY)) $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/tests/test_accuracy: $(FIT_SCORER) | $(FIT)/index

fit: $(FIT)/fit $(FIT)/index
	@$< $(FIT) $(FITTED) $(FIT)/predictions.tsv

check-fit: $(FIT)/fit $(FIT)/index
	@$< $(FIT) $(FIT)/fitted.c
	@diff -u $(FITTED) $(FIT)/fitted.c || { echo "Run make fit, and commit $(FITTED)." >&2; exit 1; }
