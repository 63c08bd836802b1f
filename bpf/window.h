/* A read of user memory costs about as much for kilobytes as for a word, so stacks are read so. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "registers.h"

#define WINDOW_BYTES 2048
#define WINDOW_SLACK 128 /* lets the verifier see that a short read at any offset stays inside */

/* Set `size` to 0 before each sample. */
struct window {
    __u64 start, size;
    __u8 bytes[WINDOW_BYTES + WINDOW_SLACK];
};

static __always_inline bool window_holds(const struct window *window, __u64 address, __u64 size)
{
    __u64 offset = address - window->start;
    return offset < window->size && offset + size <= window->size;
}

/* Moves it to [start, end), or as much of that as lies in `address`'s page: the next may be absent.
 */
static __always_inline void window_move(struct window *window, __u64 address, __u64 start,
                                        __u64 end)
{
    __u64 page = address & -PAGE_BYTES;
    window->start = start < page ? page : start;
    __u64 size = (end > page + PAGE_BYTES ? page + PAGE_BYTES : end) - window->start;
    asm volatile("" : "+r"(size));
    window->size = 0;
    if (size <= WINDOW_BYTES && !bpf_probe_read_user(window->bytes, size, (void *)window->start))
        window->size = size;
}

static __always_inline const __u64 *window_at(const struct window *window, __u64 address)
{
    __u64 offset = address - window->start;
    asm volatile("" : "+r"(offset));
    return (const __u64 *)&window->bytes[offset & (WINDOW_BYTES - 1)];
}
