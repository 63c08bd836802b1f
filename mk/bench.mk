# The benchmarks, which docs/performance.md describes. Run them on an otherwise idle machine.
# `make bench BENCH_FLAGS=--help` lists the options, and so for the other targets.

BENCH_PACKAGES := linux-perf bpftrace gdb libc6-dbg mount time

BENCH_SOURCES := tests/bench/programs
BENCH_BUILD := $(BUILD)/$(BENCH_SOURCES)
BENCH_PROGRAMS := $(addprefix $(BENCH_BUILD)/,native_stack ping_pong empty_sampler spin.so)
BENCH_VENV := $(BUILD)/bench-venv
BENCH_TIDY := $(patsubst %.c,$(BUILD)/%.tidy,$(wildcard $(BENCH_SOURCES)/*.c))

# Every call keeps its frame, and no frame has a frame pointer.
$(BENCH_BUILD)/%.o: private C_OPTIONS += -fPIC -fomit-frame-pointer -fno-optimize-sibling-calls

$(BENCH_BUILD)/native_stack: $(BENCH_BUILD)/spin.o
$(BENCH_BUILD)/empty_sampler: $(BUILD)/libjitline.a
$(filter-out %.so,$(BENCH_PROGRAMS)): %: %.o
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed $(filter %.o,$^) $(filter %.a,$^) $(LINK_LIBS) -o $@

$(BENCH_BUILD)/spin.so: $(BENCH_BUILD)/spin.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $< -o $@

$(BENCH_VENV)/ready: tests/bench/requirements.txt
	@echo "Installing the other profilers from PyPI into $(BENCH_VENV)"
	$(SYSTEM_PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/python -m pip install --quiet --disable-pip-version-check --upgrade -r $<
	@touch $@

lint-tidy: $(BENCH_TIDY)
$(BENCH_TIDY): $(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	$(call tidy,$(C_OPTIONS))

BENCH_PYTHON = $(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e $(VENV)/bin/python

.PHONY: bench bench-survey bench-agent bench-page
bench bench-survey bench-agent bench-page: $(BUILD)/jitline venv

bench: $(BENCH_PROGRAMS) $(BENCH_VENV)/ready
	@$(PACKAGES) install $(BENCH_PACKAGES)
	@$(AS_ROOT) JITLINE_BENCH_PERF="$$(mk/packages.sh locate perf)" \
		JITLINE_BENCH_BPFTOOL='$(BPFTOOL)' $(BENCH_PYTHON) tests/bench/main.py $(BENCH_FLAGS)

bench-survey:
	@$(AS_ROOT) $(BENCH_PYTHON) tests/bench/survey.py $(BENCH_FLAGS)

bench-agent:
	@$(PACKAGES) install nodejs
	@$(AS_ROOT) $(BENCH_PYTHON) tests/bench/agent_churn.py $(BENCH_FLAGS)

bench-page:
	@$(PACKAGES) install chromium
	@$(BENCH_PYTHON) tests/bench/page.py $(BENCH_FLAGS)

-include $(wildcard $(BENCH_BUILD)/*.d)
