/* What to change, from the evidence. docs/verdict.md gives the thresholds. */
#pragma once

#include "report/advice/bound.h"
#include "report/advice/verdict.h"

/* An stb_ds array of at most three, the greatest gain first. The caller frees their messages. */
struct finding *findings_make(const struct measures *measures, enum bound bound);
