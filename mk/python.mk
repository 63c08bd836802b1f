# The Python files that the program embeds: for the hook, and for line recovery's helper.

$(BUILD)/user/cli/hook.o: user/python/hook/sitecustomize.py $(wildcard user/python/jitline/*.py)

PYTHON_PACKAGE := $(BUILD)/generated/python-package

# user/python/bootstrap.py reads this, and describes it.
$(PYTHON_PACKAGE): $(sort $(wildcard user/python/jitline/*.py user/python/jitline/recovery/*.py))
	@mkdir -p $(@D)
	@for file in $^; do printf '%s\0' "$${file#user/python/}"; cat "$$file"; printf '\0'; done > $@.body
	@{ wc -c < $@.body; cat $@.body; } > $@

$(BUILD)/user/capture/recovery/helper.o: user/python/bootstrap.py $(PYTHON_PACKAGE)
C_OPTIONS += -DPYTHON_PACKAGE='"$(PYTHON_PACKAGE)"'
