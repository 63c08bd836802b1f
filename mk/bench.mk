# The benchmarks, which docs/internals/benchmark.md describes. Run them on an otherwise idle machine.
# `make bench BENCH_FLAGS=--help` lists the options, and so for the other targets.

BENCH_PACKAGES := linux-perf bpftrace gdb libc6-dbg mount time

BENCH_SOURCES := tests/bench/programs
BENCH_BUILD := $(BUILD)/$(BENCH_SOURCES)
BENCH_PROGRAMS := $(addprefix $(BENCH_BUILD)/,called native_stack ping_pong empty_sampler spin.so)
BENCH_VENV := $(BUILD)/bench-venv

# Every call keeps its frame, and no frame has a frame pointer.
$(BENCH_BUILD)/%.o: private C_OPTIONS += -fPIC -fomit-frame-pointer -fno-optimize-sibling-calls

$(BENCH_BUILD)/native_stack: $(BENCH_BUILD)/spin.o
$(BENCH_BUILD)/empty_sampler: $(BUILD)/libjitline.a
$(filter-out %.so,$(BENCH_PROGRAMS)): %: %.o $(FLAGS)/link
	$(LINK)

$(BENCH_BUILD)/spin.so: $(BENCH_BUILD)/spin.o $(FLAGS)/link
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $< -o $@

$(BENCH_VENV)/ready: tests/bench/requirements.txt
	@echo "Installing the other profilers from PyPI into $(BENCH_VENV)"
	$(SYSTEM_PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/python -m pip install --quiet --disable-pip-version-check --upgrade -r $<
	@touch $@

BENCH_PYTHON = $(TEST_ENVIRONMENT) PYTHONPATH=tests $(VENV)/bin/python

.PHONY: bench bench-survey bench-agent bench-history bench-page bench-libraries
bench bench-survey bench-agent bench-history bench-page bench-libraries: $(BUILD)/jitline venv

bench: $(BENCH_PROGRAMS) $(BENCH_VENV)/ready matrix-venv pythons
	@$(PACKAGES) install $(BENCH_PACKAGES)
	@$(AS_ROOT) JITLINE_BENCH_PERF="$$(mk/packages.sh locate perf)" \
		JITLINE_BENCH_BPFTOOL='$(BPFTOOL)' $(BENCH_PYTHON) tests/bench/main.py $(BENCH_FLAGS)

bench-survey:
	@$(AS_ROOT) $(BENCH_PYTHON) tests/bench/survey.py $(BENCH_FLAGS)

bench-agent:
	@$(PACKAGES) install nodejs
	@$(AS_ROOT) $(BENCH_PYTHON) tests/bench/agent_churn.py $(BENCH_FLAGS)

# It names the servers that are missing, and installs none: their packages would start them.
bench-history: $(BUILD)/go/bin/go
	@$(PACKAGES) install time
	@$(AS_ROOT) $(BENCH_PYTHON) tests/bench/history.py $(BENCH_FLAGS)

bench-page: matrix-venv
	@$(PACKAGES) install chromium
	@$(BENCH_PYTHON) tests/bench/page.py $(BENCH_FLAGS)

bench-libraries: $(LIBRARIES_READY)
	@$(AS_ROOT) $(BENCH_PYTHON) tests/bench/libraries.py '$(LIBRARY_PYTHON)' $(TESTED_LIBRARIES)

-include $(wildcard $(BENCH_BUILD)/*.d)
