/*
 * Chooses the loops of a recording that are worth compiling again, and adds what that showed to it.
 * docs/internals/cures.md has the method.
 */
#pragma once

#include "capture/recovery/question.h"
#include "profile/profile.h"
#include "profile/writer.h"

struct explanation;

/* Takes over `profile`, which is what `writer` has committed. `mine` is as in a query. */
struct explanation *explanation_plan(struct profile *profile, const char **mine);

/* An stb_ds array, which stays the explanation's. */
struct question *explanation_questions(struct explanation *explanation);

void explanation_write(const struct explanation *explanation, struct writer *writer);

/* Accepts NULL. */
void explanation_free(struct explanation *explanation);
