/* Starts the broker: as a fork of this process if it has the privileges, or else through sudo. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A socket for broker_connect(), or -1. With `needs_privileges` false, sudo is never tried. */
int broker_launch(bool needs_privileges, struct error *err);

/* The other end of a launch through sudo: connects to `address` and leaves a broker serving it. */
int broker_answer(const char *address, struct error *err);
