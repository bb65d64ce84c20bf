# Speed, as ratios against peers run in turn. Nothing else should run meanwhile.

.PHONY: bench

FLAGS_matmul := -fopenmp

$(BUILD)/bench/matmul: $(BUILD)/obj/bench/matmul.o $(DEVICES) $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -fopenmp -o $@ $^ -ldnnl $(WORKER_LIBS)
