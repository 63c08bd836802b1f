LIBRARIES += libseccomp
BUILD_PACKAGES += libseccomp-dev

# The program that tests/e2e/test_sandbox.py drives the sandbox through.
SANDBOX_DRIVER := $(BUILD)/tests/e2e/workloads/sandboxed
$(SANDBOX_DRIVER): %: %.o $(BUILD)/libjitline.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK_LIBS) -o $@

e2e: $(SANDBOX_DRIVER)
-include $(SANDBOX_DRIVER).d
