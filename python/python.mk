# make wheel, make sdist: the Python package, in $(BUILD)/dist.
# make check-python: the wheel and an install from git, each in a fresh environment.
# make check-python-real: the wheel with PyTorch, ONNX Runtime and Ray.

.PHONY: wheel wheel-files sdist check-python check-python-real

PYTHON ?= python3
TYPED += $(wildcard python/*.py python/accel_probe/*.py) $(PYTHON_RUNNERS)
SCRIPTS += $(wildcard tests/python/*.sh)

# These are linked again, stripped and without hwloc and libpci, so that they need only libc.
NATIVE := $(BUILD)/python/native
NATIVE_LINK = $(LINK) -s -o $@ $(filter %.o %.a,$^) $(LIBRARY_LIBS)

$(NATIVE)/$(SONAME): $(LIBRARY) $(CORE) lib/accel-probe.map
	$(call SAY,LD)
	$Q$(NATIVE_LINK) -shared -Wl,--version-script=lib/accel-probe.map,-z,defs

$(NATIVE)/accel-probe: $(call objects,cli) $(LIBRARY) $(CORE)
	$(call SAY,LD)
	$Q$(NATIVE_LINK)

$(NATIVE)/accel-probe-worker: $(call objects,worker probe/linux/without) \
		$(filter-out $(BUILD)/obj/probe/with/%,$(DEVICES)) $(CORE)
	$(call SAY,LD)
	$Q$(NATIVE_LINK) -ldl

wheel-files: $(addprefix $(NATIVE)/,$(SONAME) accel-probe accel-probe-worker)

wheel: wheel-files
	@$(RM) $(BUILD)/dist/*.whl
	@$(PYTHON) -B python/build_backend.py wheel $(NATIVE) $(BUILD)/dist

sdist:
	@$(PYTHON) -B python/build_backend.py sdist $(BUILD)/dist

check-python: wheel
	@PYTHON='$(PYTHON)' tests/python/install.sh $(abspath $(BUILD))/dist/*.whl "git+file://$(CURDIR)"

$(VENV)/python.installed: | $(VENV)/real.installed
check-python-real: wheel sdist $(VENV)/python.installed $(CONDA)/vulkan.installed
	@PYTHON='$(PYTHON)' tests/python/install.sh $(abspath $(BUILD))/dist/accel_probe-$(VERSION).tar.gz
	@LAVAPIPE=$$(echo $(abspath $(CONDA))/vulkan/share/vulkan/icd.d/lvp_icd.*.json) \
		tests/python/real.sh $(abspath $(VENV)) $(abspath $(BUILD))/dist/*.whl
