# The CPython releases that the end-to-end tests profile, from conda-forge. A "t" is free-threaded.
# `make PYTHONS=DIR` keeps them, about 200 MB each, somewhere that outlives `make clean`.

PYTHONS ?= $(BUILD)/pythons
PYTHON_RELEASES := 3.9 3.10 3.12 3.13 3.13t 3.14 3.14t 3.15
# Debian 12's own is 3.11, and is the one that is stripped.
PYTHON_RELEASES += $(if $(wildcard /usr/bin/python3.11),,3.11)

TEST_PACKAGES += python3-dev cython3
e2e: TEST_ENVIRONMENT += JITLINE_TEST_PYTHONS='$(abspath $(PYTHONS))'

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

test: pythons
