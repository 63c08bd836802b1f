# `make bench` measures what jitline costs, beside perf. Run it on an otherwise idle machine.
# `make bench BENCH_FLAGS=--help` lists its options.

.PHONY: bench
bench: $(BUILD)/jitline venv
	@$(PACKAGES) check linux-perf
	$(AS_ROOT) $(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/overhead.py \
		--perf "$$(mk/packages.sh locate perf)" $(BENCH_FLAGS)
