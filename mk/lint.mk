# `make lint` checks C and Python; `make format` rewrites them. Each C file that passes clang-tidy
# leaves a stamp, so only what changed is checked again, and -j spreads the work.

C_FILES := $(sort $(shell find $(wildcard bpf include vmlinux user tests) \
	-name '*.[ch]' -o -name '*.cpp'))
TIDY_HOST := $(patsubst %.c,$(BUILD)/%.tidy,$(SOURCES) $(wildcard tests/unit/*.c tests/fuzz/*.c))
TIDY_WORKLOADS := $(patsubst %.c,$(BUILD)/%.tidy,\
	$(wildcard tests/e2e/workloads/*.c tests/fuzz/samples/*.c))
TIDY_BPF := $(patsubst %.c,$(BUILD)/%.tidy,$(wildcard bpf/*.c))

# clang-tidy counts the warnings that it hid, even when quiet, so its output is shown only on failure.
define tidy
@echo "clang-tidy $<"
@mkdir -p $(@D)
@clang-tidy --quiet $(2) $< -- $(1) >$@ 2>&1 || { cat $@; exit 1; }
endef

# The object file stands for the headers that its source includes.
$(TIDY_HOST): $(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	$(call tidy,$(C_OPTIONS))

$(TIDY_WORKLOADS): $(BUILD)/%.tidy: %.c $(wildcard tests/e2e/workloads/*.h) .clang-tidy
	$(call tidy,-D_GNU_SOURCE -Iuser -Iinclude -I. $(WARNINGS))

$(TIDY_BPF): $(BUILD)/%.tidy: %.c $(wildcard bpf/*.h include/*.h vmlinux/*.h) .clang-tidy
	$(call tidy,$(BPF_OPTIONS))

.PHONY: lint lint-format lint-tidy lint-python format
lint: lint-format lint-python lint-tidy

lint-format:
	@echo clang-format
	@clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY_HOST) $(TIDY_WORKLOADS) $(TIDY_BPF)

lint-python: venv
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy user/python

format: venv
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check --select I --fix --quiet
	$(VENV)/bin/ruff format
