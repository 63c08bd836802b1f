# Debian 12's kernel, which tests/e2e/test_debian_kernel.py boots under QEMU. It is unpacked, never
# installed. Where apt does not offer it, those tests skip; in CI they fail.
TEST_PACKAGES += qemu-system-x86

$(BUILD)/vm/vmlinuz: mk/vm.sh tests/e2e/vm_init.sh
	-mk/vm.sh $(@D)

e2e: $(BUILD)/vm/vmlinuz
