# `make test` installs what is missing, then runs the linters and every test.
# `make e2e PYTEST_FLAGS='-k skid'` runs some of the end-to-end tests, and installs no system package.

TEST_ENVIRONMENT = PYTHONDONTWRITEBYTECODE=1 CI='$(CI)' \
	JITLINE_TEST_BINARY='$(abspath $(BUILD)/jitline)' \
	JITLINE_TEST_PYTHON='$(abspath $(VENV))/bin/python'

TEST_PACKAGES += procps strace

.PHONY: test e2e
test: test-packages
	@$(MAKE) $(SUBMAKE_FLAGS) all venv $(UNIT_TESTS)
	@$(MAKE) $(SUBMAKE_FLAGS) lint
	@$(MAKE) --no-print-directory unit
	@$(MAKE) --no-print-directory fuzz-brief
	@$(MAKE) --no-print-directory e2e

e2e: $(BUILD)/jitline venv
	@[ "$$(id -u)" = 0 ] || echo "The end-to-end tests load BPF programs, so they run through sudo."
	$(AS_ROOT) $(TEST_ENVIRONMENT) $(VENV)/bin/python -m pytest $(PYTEST_FLAGS)
