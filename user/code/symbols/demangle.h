/* Readable names for native symbols. */
#pragma once

/*
 * The C++ or Rust name without its parameters, or a copy of `symbol` less any "@version". If it has
 * parameters, `*signature` gets them without parentheses, else NULL. The caller frees both.
 */
char *demangle(const char *symbol, char **signature);
