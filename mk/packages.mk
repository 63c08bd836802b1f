# What the build, the demo and the tests need from the system and from PyPI.

# Debian's names. Other files under mk/ add to these.
BUILD_PACKAGES += gcc libc6-dev clang llvm bpftool pkg-config libbpf-dev libelf-dev libdw-dev \
	libsqlite3-dev libcapstone-dev zlib1g-dev libiberty-dev libjansson-dev libminizip-dev libstb-dev
DEMO_PACKAGES += python3-numba python3-venv sudo
TEST_PACKAGES += g++ libcmocka-dev clang-format clang-tidy libc6-dbg linux-perf mount nodejs

PACKAGES = CC='$(CC)' CLANG='$(CLANG)' CPPFLAGS='$(CPPFLAGS)' BPFTOOL='$(BPFTOOL)' mk/packages.sh

ifeq ($(origin BPFTOOL),file)
BPFTOOL = $(shell mk/packages.sh locate bpftool || echo bpftool)
endif

# Before anything is compiled, so that the message names a package rather than a header.
PACKAGES_FOUND := $(BUILD)/packages.found
$(GENERATED): | $(PACKAGES_FOUND)
GENERATED := $(PACKAGES_FOUND) $(GENERATED)

$(PACKAGES_FOUND): $(wildcard mk/*.mk)
	@$(PACKAGES) check $(BUILD_PACKAGES)
	@mkdir -p $(@D) && touch $@

.PHONY: demo-packages test-packages
demo-packages:
	@$(PACKAGES) install $(BUILD_PACKAGES) $(DEMO_PACKAGES)

test-packages:
	@$(PACKAGES) install $(BUILD_PACKAGES) $(DEMO_PACKAGES) $(TEST_PACKAGES)

# Not the python3 on PATH, which may not see the distribution's packages.
SYSTEM_PYTHON ?= /usr/bin/python3

# `make VENV=DIR` uses an environment that already has tests/requirements.txt, and leaves it alone.
ifeq ($(origin VENV),command line)
VENV_READY :=
else
VENV := $(BUILD)/venv
VENV_READY := $(VENV)/ready

$(VENV_READY): tests/requirements.txt
	@echo "Installing Numba and the test tools from PyPI into $(VENV)"
	$(SYSTEM_PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --upgrade -r $<
	@touch $@
endif

.PHONY: venv
venv: $(VENV_READY)

# For the steps that follow an installation: on every core, unless the caller chose a number.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# Runs the rest of a command line as root.
AS_ROOT = $(if $(filter 0,$(shell id -u)),env,sudo env PATH="$$PATH")
