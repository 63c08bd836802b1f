# `make lint` checks C, Python and the page; `make format` rewrites them. Each C file that passes clang-tidy
# leaves a stamp, so only what changed is checked again, and -j spreads the work.

C_FILES := $(call files_under,bpf include vmlinux user tests,*.[ch]) $(call files_under,tests,*.cpp)

# What make compiles, what the tests compile for themselves, and the BPF program.
COMPILED := $(SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES) $(wildcard $(BENCH_SOURCES)/*.c)
TIDY_HOST := $(COMPILED:%.c=$(BUILD)/%.tidy)
TIDY_WORKLOADS := $(patsubst %.c,$(BUILD)/%.tidy,\
	$(filter-out $(COMPILED),$(filter tests/%.c,$(C_FILES))))
TIDY_BPF := $(patsubst %.c,$(BUILD)/%.tidy,$(wildcard bpf/*.c))

BIOME_VERSION := 2.6.11
BIOME_DIRECTORY := $(BUILD)/biome-$(BIOME_VERSION)
BIOME := $(BIOME_DIRECTORY)/node_modules/.bin/biome
BIOME_CHECK := cd $(PAGE_DIRECTORY) && $(abspath $(BIOME)) check --error-on-warnings

$(BIOME):
	@echo "Installing Biome from npm into $(BIOME_DIRECTORY)"
	npm install --prefix $(BIOME_DIRECTORY) --silent --no-audit --no-fund --ignore-scripts \
		@biomejs/biome@$(BIOME_VERSION)

# clang-tidy counts the warnings that it hid, even when quiet, so its output is shown only on failure.
define tidy
@echo "clang-tidy $<"
@mkdir -p $(@D)
@clang-tidy --quiet $(2) $< -- $(1) >$@ 2>&1 || { cat $@; exit 1; }
endef

# The object file stands for the headers that its source includes.
$(TIDY_HOST): $(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	$(call tidy,$(C_OPTIONS))

$(TIDY_WORKLOADS): $(BUILD)/%.tidy: %.c $(filter tests/%.h,$(C_FILES)) .clang-tidy
	$(call tidy,-D_GNU_SOURCE -Iuser -Iinclude -I. -Itests/support/workloads $(WARNINGS))

$(TIDY_BPF): $(BUILD)/%.tidy: %.c $(BPF_HEADERS) $(FLAGS)/bpf .clang-tidy
	$(call tidy,$(BPF_OPTIONS))

.PHONY: lint lint-layout lint-format lint-tidy lint-python lint-page format format-page
lint: lint-layout lint-format lint-python lint-page lint-tidy

lint-layout:
	$(SYSTEM_PYTHON) mk/layout.py

lint-format:
	@echo clang-format
	@clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY_HOST) $(TIDY_WORKLOADS) $(TIDY_BPF)

lint-python: venv
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy user/python mk/layout.py

lint-page: $(BIOME)
	$(BIOME_CHECK)

format-page: $(BIOME)
	$(BIOME_CHECK) --write

format: venv format-page
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check --select I --fix --quiet
	$(VENV)/bin/ruff format
