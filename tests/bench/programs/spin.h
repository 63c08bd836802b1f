/*
 * The leaves of the benchmark's stacks, which Python loads from a shared library. They read the
 * time stamp counter again and again. A gap between two readings is time taken from the thread.
 */
#pragma once

#include <stdbool.h>

/* Starts a spell of that length. */
void spell_start(double seconds);

/* Takes one reading. False once the spell is over. */
bool spell_goes_on(void);

/*
 * Prints the part of the spell that went in gaps, less what the hypervisor says that it took; the
 * same away from the ticks of the kernel and the hypervisor, which needs a spell of a second; and
 * the readings a second.
 */
void spell_print(void);

/* All three, with nothing between the readings. */
void spin(double seconds);

/* About a millisecond of arithmetic. */
void compute(void);

/* The native frames on the stack, with this one. */
int native_depth(void);
