/* A recording with damage anywhere in its bytes. */
#include <zlib.h>

#include "recordings.h"

void fuzz(struct input input)
{
    examine_recording(input, (uint32_t)crc32_z(0, input.bytes, input.size), false);
}

void make_seeds(void)
{
    struct input file = recording_finish(recording_draft(), "");
    REQUIRE(examine_recording(file, 0, false));
    add_seed(file.bytes, file.size);
    sqlite3_free((void *)file.bytes);
}
