# The BPF program, built into the broker as a skeleton header.

BPF_OPTIONS = -target bpf -mcpu=v3 -D__TARGET_ARCH_x86 -D__x86_64__ -O2 -g -I. -Iinclude \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch) $(WARNINGS) -Wno-unused-parameter
GENERATED += $(BUILD)/generated/sampler.skel.h

$(BUILD)/bpf/sampler.bpf.o: bpf/sampler.bpf.c $(wildcard bpf/*.h include/*.h vmlinux/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_OPTIONS) -c $< -o $@.debug
	$(BPFTOOL) gen object $@ $@.debug

$(BUILD)/generated/sampler.skel.h: $(BUILD)/bpf/sampler.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name sampler_bpf > $@
