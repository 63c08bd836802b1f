/* Text from a target, made safe to print. */
#pragma once

#include <stddef.h>

/*
 * A copy of `size` bytes that is valid UTF-8 and holds nothing a terminal acts on. Other bytes, and
 * control and direction-changing characters, become visible escapes such as \x1b.
 */
char *plain_text(const char *bytes, size_t size);
