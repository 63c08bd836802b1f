/* Files built into the program. List each as a prerequisite of its object, in a file under mk/. */
#pragma once

/* Defines `name`, the NUL-terminated contents of `path`, which is relative to the project's root.
 */
#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT */
