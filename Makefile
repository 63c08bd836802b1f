# `make` builds build/jitline and installs nothing. Every other target lives in a file under mk/.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool || echo bpftool)
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra $(if $(CI),-Werror)

# Files under mk/ add to these.
LIBRARIES := libbpf libdw libelf sqlite3 capstone jansson minizip zlib
EXTRA_LIBS := -liberty -lm
GENERATED :=

C_OPTIONS = -std=gnu11 -D_GNU_SOURCE -pthread -Iuser -Iinclude -I. -isystem $(BUILD)/generated \
	$(WARNINGS) $(CPPFLAGS)
LINK_LIBS = $(shell pkg-config --libs $(LIBRARIES)) $(EXTRA_LIBS) -pthread
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,-z,relro,-z,now $^ $(LINK_LIBS) -o $@

SOURCES := $(sort $(shell find user -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/jitline

include $(sort $(wildcard mk/*.mk))

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(C_OPTIONS) -fstack-protector-strong $(CFLAGS) -MD -MP -c $< -o $@

# Everything but main(), so that unit tests link the code that ships.
$(BUILD)/libjitline.a: $(filter-out %/cli/main.o,$(OBJECTS))
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/jitline: $(BUILD)/user/cli/main.o $(BUILD)/libjitline.a
	$(LINK)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
