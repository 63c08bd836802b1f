# `agent` and `top`. libcurl and ncursesw are loaded on first use, so only their headers are needed.

BUILD_PACKAGES += libcurl4-openssl-dev libncurses-dev
TEST_PACKAGES += tmux openssl
GENERATED += $(BUILD)/generated/push.pb-c.h
OBJECTS += $(BUILD)/generated/push.pb-c.o

$(BUILD)/generated/push.pb-c.h: user/agent/push.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/push.pb-c.o: $(BUILD)/generated/push.pb-c.h
	$(CC) $(CPPFLAGS) $(CFLAGS) -c $(<:.h=.c) -o $@

# Memory and descriptors under process churn. `BENCH_FLAGS='--minutes 5'` shortens it.
.PHONY: bench-agent
bench-agent: $(BUILD)/jitline venv
	$(AS_ROOT) $(TEST_ENVIRONMENT) PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/agent_churn.py \
		$(BENCH_FLAGS)
