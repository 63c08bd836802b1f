# Each tests/unit/test_NAME.c is a cmocka program. `make unit` runs them all.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/test_*.c)))

$(UNIT_TESTS): %: %.o $(BUILD)/libjitline.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LINK_LIBS) -lcmocka -o $@

.PHONY: unit
unit: $(UNIT_TESTS)
	@for test in $(UNIT_TESTS); do echo "== $$test"; $$test || exit 1; done

-include $(UNIT_TESTS:=.d)
