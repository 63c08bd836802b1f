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
