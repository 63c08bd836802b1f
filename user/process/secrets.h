/* Finds passwords, tokens and keys in the words of a command line, by what they are called. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SECRETS_MASK "***"

/*
 * A copy of `word`, for the caller to free, without the passwords of URLs, and without the value in
 * NAME=VALUE, NAME: VALUE or --NAME VALUE where the name is a credential's.
 */
char *secrets_mask(const char *word);

/* Whether the program has options for credentials whose names do not say so, as mysql has -p. */
bool secrets_know_program(const char *program);

/* Whether the word after `option` is a credential. */
bool secrets_come_next(const char *program, const char *option);

/* The length of the option that `word` starts with, if a credential is joined to it; or else 0. */
size_t secrets_joined_option(const char *program, const char *word);
