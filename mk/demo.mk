# `make demo` installs what is missing, builds, and profiles the dithering example.

.PHONY: demo
demo: demo-packages
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@python=$(SYSTEM_PYTHON); \
	if ! $$python -c 'import numba' 2>/dev/null; then \
		$(MAKE) $(SUBMAKE_FLAGS) venv || exit; \
		python=$(VENV)/bin/python; \
	fi; \
	echo "$(BUILD)/jitline run -- $$python examples/dither.py"; \
	$(BUILD)/jitline run -- $$python examples/dither.py
