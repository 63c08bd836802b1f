# The recording's schema is built into the program.

$(BUILD)/user/profile/schema.o: user/profile/schema.sql

# Used as a header alone, so there is nothing to link.
BUILD_PACKAGES += libxxhash-dev
