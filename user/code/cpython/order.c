#include "code/cpython/order.h"

/* The outermost frame's size is unknown, so it holds nothing. */
static uint64_t frame_size(const struct native_stack *native, size_t index)
{
    return index + 1 < native->count ? native->frames[index + 1].sp - native->frames[index].sp : 0;
}

/* A signal handler may run on a stack of its own, which makes one frame's size absurd. */
static size_t find_holder(const struct native_stack *native, size_t from, uint64_t address)
{
    while (from < native->count && (native->parts[from] == PART_OF_OTHER ||
                                    address - native->frames[from].sp >= frame_size(native, from)))
        from++;
    return from;
}

static size_t find_loops(const struct native_stack *native, uint64_t also_of_size, size_t *loops)
{
    size_t count = 0;
    for (size_t i = 0; i < native->count && count < MAX_NATIVE_FRAMES; i++) {
        bool is_cold_part = also_of_size && native->parts[i] == PART_OF_INTERPRETER &&
                            frame_size(native, i) == also_of_size;
        if (native->parts[i] == PART_OF_LOOP || is_cold_part)
            loops[count++] = i;
    }
    return count;
}

/*
 * Before 3.11, each frame has its own call of the loop. The innermost call may not have linked its
 * frame yet, so count from the root where it is known. Rarely run parts of the loop may have been
 * split off and have no name, but their frames are as large as the loop's.
 */
static void place_by_counting(const struct native_stack *native, bool from_root,
                              struct placed_frame *frames, size_t count)
{
    size_t loops[MAX_NATIVE_FRAMES], loop_count = find_loops(native, 0, loops);
    if (from_root && loop_count && loop_count < count)
        loop_count = find_loops(native, frame_size(native, loops[loop_count - 1]), loops);
    for (size_t i = 0; i < count; i++) {
        if (!from_root || !loop_count)
            frames[i].runner = i < loop_count ? loops[i] : native->count;
        else
            frames[i].runner = loops[i + loop_count >= count ? i + loop_count - count : 0];
    }
}

/*
 * CPython can make a frame the current one just before it links it to its caller. The link then
 * holds what was last in that memory, so the walk ends short of an anchor, or goes astray.
 */
static bool met_unlinked_frame(uint64_t header, const uint64_t *innermost, bool ends_in_anchor)
{
    if (header & CPYTHON_UNREADABLE)
        return (innermost[CPYTHON_POSITION] & CPYTHON_INDEX_MASK) <= 1;
    return !ends_in_anchor && !(header & CPYTHON_TOO_DEEP);
}

size_t cpython_place_frames(const uint64_t *words, size_t word_count, bool has_anchors,
                            const struct native_stack *native,
                            struct placed_frame frames[MAX_CPYTHON_FRAMES])
{
    size_t count = 0, placed = 0, runner = 0, described = words[0] >> CPYTHON_DESCRIPTIONS_SHIFT;
    word_count -= described < word_count ? described : word_count;
    for (size_t at = 1; at < word_count && count < MAX_CPYTHON_FRAMES;) {
        if (words[at] & CPYTHON_ANCHOR) {
            runner = find_holder(native, runner, words[at++] & ~CPYTHON_ANCHOR);
            while (placed < count)
                frames[placed++].runner = runner;
        } else if (at + CPYTHON_FRAME_WORDS <= word_count) {
            frames[count++] = (struct placed_frame){words + at, native->count};
            at += CPYTHON_FRAME_WORDS;
        } else {
            break;
        }
    }
    if (!has_anchors) {
        bool is_cut = words[0] & (CPYTHON_TOO_DEEP | CPYTHON_UNREADABLE);
        place_by_counting(native, native->is_whole && !is_cut, frames, count);
        return count;
    }
    if (count && met_unlinked_frame(words[0], frames[0].words, placed == count))
        return 0;
    /* The walk stopped before the anchor of these, which can only be in the next call out. */
    runner += placed && runner < native->count;
    while (runner < native->count && native->parts[runner] != PART_OF_LOOP)
        runner++;
    while (placed < count)
        frames[placed++].runner = runner;
    return count;
}
