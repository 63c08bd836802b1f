/* The patterns that users give to filters. */
#pragma once

#include <stdbool.h>

/*
 * Whether all of `text` matches, by the rules of fnmatch() without flags. Whatever the locale, `?`
 * and a class in brackets take one UTF-8 character, and a malformed byte counts as a character.
 * A name pasted from a report matches itself, even if it has brackets or backslashes.
 */
bool glob_matches(const char *glob, const char *text);
