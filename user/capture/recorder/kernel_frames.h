/* Turns the kernel's addresses into the recording's locations. */
#pragma once

#include "process/module.h"
#include "profile/writer.h"

struct kernel_frames;

struct kernel_frames *kernel_frames_new(struct broker *broker, struct writer *writer);
void kernel_frames_free(struct kernel_frames *frames);

/* Sets `*in_interrupt` if the function handles interrupts, and otherwise leaves it alone. */
uint32_t kernel_frames_get(struct kernel_frames *frames, uint64_t address, bool *in_interrupt);
