# What the tests of surveys, containers and other languages run.
TEST_PACKAGES += runc golang-go rustc musl-tools libdebuginfod1

# Debian's Go is old, and 1.27 laid out its tables anew. The module proxy has each release.
TEST_PACKAGES += curl unzip
GO_RELEASE := v0.0.1-go1.27.0.linux-amd64
e2e: TEST_ENVIRONMENT += JITLINE_TEST_GO='$(abspath $(BUILD))/go/bin/go'
e2e: $(BUILD)/go/bin/go

$(BUILD)/go/bin/go:
	@echo "Installing Go 1.27 into $(BUILD)/go"
	@rm -rf $(BUILD)/go $(BUILD)/go.new && mkdir -p $(BUILD)/go.new
	@curl --fail --silent --show-error --location --retry 3 --output $(BUILD)/go.new/go.zip \
		https://proxy.golang.org/golang.org/toolchain/@v/$(GO_RELEASE).zip
	@cd $(BUILD)/go.new && unzip -q go.zip && mv golang.org/* ../go
	@chmod -R +x $(BUILD)/go/bin $(BUILD)/go/pkg/tool && rm -r $(BUILD)/go.new
