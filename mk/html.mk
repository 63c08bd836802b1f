# The browser report's page, built into the program, and its linter.

PAGE_DIRECTORY := user/report/export/html
# Each script follows those that it imports.
PAGE_SCRIPTS := dom data samples figures cells highlight flame_tree flame timeline picker overview \
	functions source assembly code main
PAGE_FILES := $(addprefix $(PAGE_DIRECTORY)/,page.html page.css $(PAGE_SCRIPTS:=.js))

$(BUILD)/generated/report_page.html: mk/page.sh $(PAGE_FILES)
	@mkdir -p $(@D)
	mk/page.sh $(PAGE_FILES) > $@

$(BUILD)/user/report/export/html.o: $(BUILD)/generated/report_page.html
$(BUILD)/user/report/export/html.o: private C_OPTIONS += -Wa,-I$(BUILD)/generated

# Node.js from elsewhere than the distribution brings its own npm, which conflicts with Debian's.
TEST_PACKAGES += chromium $(if $(shell command -v npm),,npm)

BIOME_VERSION := 2.6.11
BIOME_DIRECTORY := $(BUILD)/biome-$(BIOME_VERSION)
BIOME := $(BIOME_DIRECTORY)/node_modules/.bin/biome
BIOME_CHECK := cd $(PAGE_DIRECTORY) && $(abspath $(BIOME)) check --error-on-warnings

$(BIOME):
	@echo "Installing Biome from npm into $(BIOME_DIRECTORY)"
	npm install --prefix $(BIOME_DIRECTORY) --silent --no-audit --no-fund --ignore-scripts \
		@biomejs/biome@$(BIOME_VERSION)

.PHONY: lint-page format-page
lint: lint-page
format: format-page

lint-page: $(BIOME)
	$(BIOME_CHECK)

format-page: $(BIOME)
	$(BIOME_CHECK) --write
