# `make test` installs what is missing, then runs the linters and every test.
# `make e2e PYTEST_FLAGS='-k skid'` runs some of the end-to-end tests, and installs no system package.

# ---- Unit tests: each test_NAME.c under tests/unit is a cmocka program

UNIT_SOURCES := $(call files_under,tests/unit,test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)

$(BUILD)/tests/unit/%: private C_OPTIONS += -Itests/unit
$(UNIT_TESTS): %: %.o $(BUILD)/libjitline.a $(FLAGS)/link
	$(LINK) -lcmocka

.PHONY: unit
unit: $(UNIT_TESTS)
	@for test in $(UNIT_TESTS); do echo "== $$test"; $$test || exit 1; done

# ---- What the end-to-end tests run

# The program that drives line recovery's sandbox.
SANDBOX_DRIVER := $(BUILD)/tests/e2e/sandbox/workloads/sandboxed
$(SANDBOX_DRIVER): %: %.o $(BUILD)/libjitline.a $(FLAGS)/link
	$(LINK)

-include $(UNIT_TESTS:=.d) $(SANDBOX_DRIVER).d

# The CPython releases, from conda-forge. A "t" is free-threaded. Debian 12's own is 3.11, and is
# the one that is stripped. `make PYTHONS=DIR` keeps them somewhere that outlives `make clean`.
PYTHONS ?= $(BUILD)/pythons
PYTHON_RELEASES := 3.9 3.10 $(if $(wildcard /usr/bin/python3.11),,3.11) 3.12 3.13 3.13t 3.14 3.14t \
	3.15

$(PYTHONS)/%/bin/python:
	@echo "Installing CPython $* from conda-forge into $(PYTHONS)"
	@micromamba create --quiet --yes --no-rc --override-channels --channel conda-forge \
		--root-prefix $(abspath $(PYTHONS))/cache --prefix $(abspath $(PYTHONS))/$* \
		$(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*)

.PHONY: pythons
ifneq ($(shell command -v micromamba),)
pythons: $(PYTHON_RELEASES:%=$(PYTHONS)/%/bin/python)
else
pythons:
	@echo "Without micromamba, only the distribution's CPython can be tested."
endif

# Debian's Go is old, and 1.27 laid out its tables anew. The module proxy has each release.
GO_RELEASE := v0.0.1-go1.27.0.linux-amd64
$(BUILD)/go/bin/go:
	@echo "Installing Go 1.27 into $(BUILD)/go"
	@rm -rf $(BUILD)/go $(BUILD)/go.new && mkdir -p $(BUILD)/go.new
	@curl --fail --silent --show-error --location --retry 3 --output $(BUILD)/go.new/go.zip \
		https://proxy.golang.org/golang.org/toolchain/@v/$(GO_RELEASE).zip
	@cd $(BUILD)/go.new && unzip -q go.zip && mv golang.org/* ../go
	@chmod -R +x $(BUILD)/go/bin $(BUILD)/go/pkg/tool && rm -r $(BUILD)/go.new

# Debian 12's kernel, to boot under QEMU. It is unpacked, never installed. Where apt does not offer
# it, those tests skip; in CI they fail.
$(BUILD)/vm/vmlinuz: mk/vm.sh tests/support/vm_init.sh
	-mk/vm.sh $(@D)

# ---- The commands

TEST_ENVIRONMENT = PYTHONDONTWRITEBYTECODE=1 CI='$(CI)' \
	JITLINE_TEST_BINARY='$(abspath $(BUILD)/jitline)' \
	JITLINE_TEST_PYTHON='$(abspath $(VENV))/bin/python' \
	JITLINE_TEST_PYTHONS='$(abspath $(PYTHONS))' JITLINE_TEST_GO='$(abspath $(BUILD))/go/bin/go'

.PHONY: test e2e
test: test-packages pythons
	@$(MAKE) $(SUBMAKE_FLAGS) all venv $(UNIT_TESTS)
	@$(MAKE) $(SUBMAKE_FLAGS) lint
	@$(MAKE) --no-print-directory unit
	@$(MAKE) --no-print-directory fuzz-brief
	@$(MAKE) --no-print-directory e2e

e2e: $(BUILD)/jitline venv $(SANDBOX_DRIVER) $(BUILD)/go/bin/go $(BUILD)/vm/vmlinuz
	@[ "$$(id -u)" = 0 ] || echo "The end-to-end tests load BPF programs, so they run through sudo."
	$(AS_ROOT) $(TEST_ENVIRONMENT) $(VENV)/bin/python -m pytest $(PYTEST_FLAGS)

# ---- The slow tests of Numba's lines, which are run by hand
#
#   make test-libraries                          four libraries, in an environment of their own
#   make test-recovery PYTHON=/env/bin/python    recovery's tests with another build of Numba
#   make test-hook SHARE=0.05                    the hook on real kernels, and some of Numba's tests

LIBRARY_VENV := $(BUILD)/library-venv
TESTED_LIBRARIES := stumpy pynndescent quantecon numbagg
COMPILED_LIBRARIES := umap-learn pandas datashader
LIBRARY_PYTHON := $(or $(PYTHON),$(abspath $(LIBRARY_VENV))/bin/python)
LIBRARIES_READY := $(if $(PYTHON),,$(LIBRARY_VENV)/ready)
SHARE ?= 0.05

$(LIBRARY_VENV)/ready: mk/test.mk
	$(SYSTEM_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(TESTED_LIBRARIES) \
		$(COMPILED_LIBRARIES)
	@touch $@

# Runs pytest with $(1) standing in for PyPI's interpreter.
pytest_with = $(AS_ROOT) $(TEST_ENVIRONMENT) JITLINE_TEST_PYTHON='$(1)' \
	JITLINE_TEST_LIBRARIES='$(TESTED_LIBRARIES)' JITLINE_TEST_SHARE='$(SHARE)' \
	$(VENV)/bin/python -m pytest $(PYTEST_FLAGS)

.PHONY: test-libraries test-recovery test-hook
test-libraries: $(BUILD)/jitline venv $(LIBRARIES_READY)
	$(call pytest_with,$(LIBRARY_PYTHON)) -s tests/e2e/recovery/test_libraries.py

test-recovery: $(BUILD)/jitline venv
	$(call pytest_with,$(or $(PYTHON),$(abspath $(VENV))/bin/python)) \
		tests/e2e/recovery --ignore tests/e2e/recovery/test_libraries.py

test-hook: $(BUILD)/jitline venv $(LIBRARIES_READY)
	$(call pytest_with,$(LIBRARY_PYTHON)) tests/broad
