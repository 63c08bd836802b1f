# The slow tests of Numba's lines, which `make test` leaves out.
#
#   make test-libraries                          four libraries, in an environment of their own
#   make test-recovery PYTHON=/env/bin/python    recovery's tests with another build of Numba
#   make test-hook SHARE=0.05                    the hook on real kernels, and some of Numba's tests
#   make bench-libraries                         recovery's time and memory on those libraries

TEST_PACKAGES += uwsgi-core uwsgi-plugin-python3

LIBRARY_VENV := $(BUILD)/library-venv
TESTED_LIBRARIES := stumpy pynndescent quantecon numbagg
COMPILED_LIBRARIES := umap-learn pandas datashader
SHARE ?= 0.05

$(LIBRARY_VENV)/ready: mk/recovery.mk
	$(SYSTEM_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(TESTED_LIBRARIES) \
		$(COMPILED_LIBRARIES)
	@touch $@

# Runs pytest with $(1) standing in for PyPI's interpreter.
pytest_with = $(AS_ROOT) $(TEST_ENVIRONMENT) JITLINE_TEST_PYTHON='$(1)' \
	JITLINE_TEST_LIBRARIES='$(TESTED_LIBRARIES)' JITLINE_TEST_SHARE='$(SHARE)' PYTHONPATH=tests/e2e \
	$(VENV)/bin/python -m pytest $(PYTEST_FLAGS)

.PHONY: test-libraries test-recovery test-hook
test-libraries: $(BUILD)/jitline venv $(if $(PYTHON),,$(LIBRARY_VENV)/ready)
	$(call pytest_with,$(or $(PYTHON),$(abspath $(LIBRARY_VENV))/bin/python)) -s \
		tests/e2e/test_libraries.py

test-recovery: $(BUILD)/jitline venv
	$(call pytest_with,$(or $(PYTHON),$(abspath $(VENV))/bin/python)) tests/e2e/test_recovery.py

test-hook: $(BUILD)/jitline venv $(if $(PYTHON),,$(LIBRARY_VENV)/ready)
	$(call pytest_with,$(or $(PYTHON),$(abspath $(LIBRARY_VENV))/bin/python)) tests/broad

.PHONY: bench-libraries
bench-libraries: $(BUILD)/jitline venv $(if $(PYTHON),,$(LIBRARY_VENV)/ready)
	@$(AS_ROOT) $(BENCH_PYTHON) tests/bench/libraries.py \
		'$(or $(PYTHON),$(abspath $(LIBRARY_VENV))/bin/python)' $(TESTED_LIBRARIES)
