# Speed, as ratios against peers run in turn. Nothing else should run meanwhile.

.PHONY: bench bench-matmul bench-gpu bench-startup

FLAGS_matmul := -fopenmp
BENCH_MODELS := $(MODELS)/resnet50.torchscript.onnx $(MODELS)/bert.torchscript.onnx

$(BUILD)/dnnl: FORCE
	@$(call require_header,dnnl.h,libdnnl-dev)
$(BUILD)/obj/bench/matmul.o: | $(BUILD)/dnnl

$(BUILD)/bench/matmul: $(BUILD)/obj/bench/matmul.o $(DEVICES) $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -fopenmp -o $@ $^ -ldnnl $(WORKER_LIBS)

$(BUILD)/clblast: FORCE
	@$(call require_header,clblast_c.h,libclblast-dev)
$(BUILD)/obj/bench/gpu_matmul.o: | $(BUILD)/clblast

$(BUILD)/bench/gpu_matmul: $(BUILD)/obj/bench/gpu_matmul.o $(DEVICES) $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ -lclblast $(WORKER_LIBS)

$(BUILD)/bench/plain.spv: bench/plain.comp
	$(call SAY,GLSL)
	$Q$(GLSLANG) --quiet -V -o $@ $<

$(BUILD)/bench/startup: $(BUILD)/obj/bench/startup.o $(CORE)
	$(call SAY,LD)
	$Q$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(MODELS)/%.torchscript.onnx: | $(VENV)/real.installed
	MODELS=$(MODELS) $(VENV)/bin/python -B -W ignore tests/real/zoo.py $*

bench-matmul: $(BUILD)/bench/matmul
	@$<

bench-gpu: $(BUILD)/bench/gpu_matmul $(BUILD)/bench/plain.spv
	@$^

bench-startup: all $(BUILD)/bench/startup $(BENCH_MODELS)
	@$(call require_tool,clinfo,clinfo pocl-opencl-icd mesa-opencl-icd)
	@$(call require_tool,vulkaninfo,vulkan-tools mesa-vulkan-drivers)
	@ACCEL_PROBE_CACHE=$(BUILD)/bench/cache $(BUILD)/bench/startup $(COMMAND) $(BENCH_MODELS)

bench: all $(BUILD)/bench/matmul $(BUILD)/bench/gpu_matmul $(BUILD)/bench/startup $(BENCH_MODELS)
	@$(MAKE) -s bench-matmul && $(MAKE) -s bench-gpu && $(MAKE) -s bench-startup
