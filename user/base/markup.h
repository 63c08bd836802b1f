/* Text in HTML and SVG. */
#pragma once

#include <stdio.h>

/* Writes any bytes as plain_text() shows them, fit for an element or a quoted attribute. */
void markup_put_text(FILE *out, const char *text, size_t size);
