/* Asks of an ELF object all that a capture would. */
#pragma once

#include "fuzz.h"

/* Names, lines, code and unwind rules, at a spread of addresses. Accepts any bytes. */
void examine_object(const void *image, size_t size);
