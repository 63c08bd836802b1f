/* Starts the broker: as a fork of this process if it has the privileges, or else through sudo. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A socket for broker_connect(), or -1. Where sudo is not used, the broker has only our rights. */
int broker_launch(bool may_use_sudo, struct error *err);

/* The other end of a launch through sudo: connects to `name` and leaves a broker serving it. */
int broker_answer(const char *name, struct error *err);
