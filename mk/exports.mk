# The exports. pprof's encoder is generated from its description.

BUILD_PACKAGES += libprotobuf-c-dev protobuf-c-compiler
LIBRARIES += libprotobuf-c
GENERATED += $(BUILD)/generated/pprof.pb-c.h
OBJECTS += $(BUILD)/generated/pprof.pb-c.o

$(BUILD)/generated/pprof.pb-c.h: user/report/export/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/pprof.pb-c.o: $(BUILD)/generated/pprof.pb-c.h
	$(CC) $(CPPFLAGS) $(CFLAGS) -c $(<:.h=.c) -o $@

# The readers that the tests open them with.
TEST_PACKAGES += graphviz $(if $(shell command -v go),,golang-go)
