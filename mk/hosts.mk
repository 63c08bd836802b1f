# What the tests of surveys, containers and other languages run.
TEST_PACKAGES += runc golang-go rustc musl-tools libdebuginfod1

# `make bench-survey` measures a survey of a busy host. Run it on an otherwise idle machine.
.PHONY: bench-survey
bench-survey: $(BUILD)/jitline venv
	$(AS_ROOT) $(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/survey.py \
		$(BENCH_FLAGS)
