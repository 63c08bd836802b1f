# Line recovery's slow tests, which `make test` leaves out.
#
#   make test-libraries                          four libraries, in an environment of their own
#   make test-recovery PYTHON=/env/bin/python    recovery's tests with another build of Numba
#   make bench-libraries                         recovery's time and memory on those libraries

LIBRARY_VENV := $(BUILD)/library-venv
TESTED_LIBRARIES := stumpy pynndescent quantecon numbagg

$(LIBRARY_VENV)/ready:
	$(SYSTEM_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(TESTED_LIBRARIES)
	@touch $@

# Runs pytest with $(1) standing in for PyPI's interpreter.
pytest_with = $(AS_ROOT) $(TEST_ENVIRONMENT) JITLINE_TEST_PYTHON='$(1)' \
	JITLINE_TEST_LIBRARIES='$(TESTED_LIBRARIES)' $(VENV)/bin/python -m pytest $(PYTEST_FLAGS)

.PHONY: test-libraries test-recovery
test-libraries: $(BUILD)/jitline venv $(if $(PYTHON),,$(LIBRARY_VENV)/ready)
	$(call pytest_with,$(or $(PYTHON),$(abspath $(LIBRARY_VENV))/bin/python)) -s \
		tests/e2e/test_libraries.py

test-recovery: $(BUILD)/jitline venv
	$(call pytest_with,$(or $(PYTHON),$(abspath $(VENV))/bin/python)) tests/e2e/test_recovery.py

.PHONY: bench-libraries
bench-libraries: $(BUILD)/jitline venv $(if $(PYTHON),,$(LIBRARY_VENV)/ready)
	@$(AS_ROOT) $(BENCH_PYTHON) tests/bench/libraries.py \
		'$(or $(PYTHON),$(abspath $(LIBRARY_VENV))/bin/python)' $(TESTED_LIBRARIES)
