#include "code/cpython/blocked.h"

#define GLIBC_THREAD_ID 720
#define MUSL_THREAD_ID 48

static bool has_id(const struct cpython_walk *walk, uint64_t pthread, int id)
{
    return (int)cpython_word(walk, pthread + GLIBC_THREAD_ID) == id ||
           (int)cpython_word(walk, pthread + MUSL_THREAD_ID) == id;
}

/*
 * Only the kernel can read a thread's pointer register. But the C library puts a thread's control
 * block just above its stack. The first thread's is elsewhere, and is known by the id in it.
 */
static uint64_t find_pthread(struct cpython_walk *walk, struct cpython_blocked_thread thread)
{
    uint64_t nearest = 0, distance = LARGEST_STACK;
    cpython_start(walk);
    for (int i = 0; i < MAX_CPYTHON_THREADS && cpython_next_thread(walk); i++) {
        if (!walk->thread)
            continue;
        uint64_t pthread = cpython_word(walk, walk->thread + walk->process.layout.thread_id);
        if (thread.own_id && has_id(walk, pthread, thread.own_id))
            return pthread;
        if (pthread - thread.sp < distance) {
            nearest = pthread;
            distance = pthread - thread.sp;
        }
    }
    return nearest;
}

size_t cpython_walk_blocked(const struct cpython_interpreter *interpreter,
                            struct cpython_blocked_thread thread, uint64_t tag,
                            uint64_t words[MAX_CPYTHON_WORDS])
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    uint64_t pthread = find_pthread(&walk, thread);
    cpython_start(&walk);
    for (int i = 0; pthread && i < MAX_CPYTHON_THREADS && cpython_next_thread(&walk); i++) {
        if (cpython_enter_thread(&walk, walk.thread, pthread))
            break;
    }

    size_t count = 1;
    while (cpython_step(&walk)) {
        if (count + CPYTHON_FRAME_WORDS + 1 > MAX_CPYTHON_WORDS) {
            walk.flags = CPYTHON_TOO_DEEP;
            break;
        }
        for (size_t i = 0; walk.found[CPYTHON_CODE] && i < CPYTHON_FRAME_WORDS; i++)
            words[count++] = walk.found[i];
        if (walk.anchor)
            words[count++] = walk.anchor | CPYTHON_ANCHOR;
    }
    words[0] = tag | walk.flags;
    return count;
}
