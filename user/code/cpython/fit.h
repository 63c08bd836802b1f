/*
 * Whether a text can be what a code object was compiled from, judged without a compiler. It catches
 * moved lines and changed names and literals, but not, say, one operator in the place of another.
 */
#pragma once

#include "code/cpython/body.h"
#include "source/lines.h"

bool cpython_fits(const struct cpython_body *body, const struct cpython_version *version,
                  const struct source_lines *text);
