/* Text from a target, made safe to print. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * A copy of `size` bytes that is valid UTF-8 and holds nothing a terminal acts on. Other bytes, and
 * control and direction-changing characters, become visible escapes such as \x1b.
 */
char *plain_text(const char *bytes, size_t size);

/* The length of the well-formed UTF-8 character at `bytes`, or 0. It reads nothing after a NUL. */
size_t utf8_decode(const uint8_t *bytes, size_t size, uint32_t *point);
