# What the tests of surveys, containers and other languages run.
TEST_PACKAGES += runc golang-go rustc musl-tools libdebuginfod1
