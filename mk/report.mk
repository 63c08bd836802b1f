# The recording's schema and the styles of a diff are built into the program.

$(BUILD)/user/profile/schema.o: user/profile/schema.sql
$(BUILD)/user/report/diff/html.o: user/report/diff/page.css

# Used as a header alone, so there is nothing to link.
BUILD_PACKAGES += libxxhash-dev
