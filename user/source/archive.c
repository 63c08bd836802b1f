#include "source/archive.h"

#include <minizip/unzip.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"

#define MATCH_CASE 1
#define MOST_MEMBERS (1 << 20)

static voidpf open_descriptor(voidpf context, const void *fd, int mode)
{
    (void)context, (void)mode;
    int copy = dup(*(const int *)fd);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "rb");
    if (!file && copy >= 0)
        close(copy);
    return file;
}

static bool open_member(unzFile archive, const char *member, unz_file_info64 *about)
{
    unz_global_info64 whole;
    return unzGetGlobalInfo64(archive, &whole) == UNZ_OK && whole.number_entry <= MOST_MEMBERS &&
           unzLocateFile(archive, member, MATCH_CASE) == UNZ_OK &&
           unzGetCurrentFileInfo64(archive, about, NULL, 0, NULL, 0, NULL, 0) == UNZ_OK &&
           unzOpenCurrentFile(archive) == UNZ_OK;
}

char *archive_read(int fd, const char *member, size_t limit, size_t *size)
{
    zlib_filefunc64_def calls;
    fill_fopen64_filefunc(&calls);
    calls.zopen64_file = open_descriptor;
    unzFile archive = unzOpen2_64(&fd, &calls);
    if (!archive)
        return NULL;
    unz_file_info64 about;
    char *text = NULL;
    if (open_member(archive, member, &about) && about.uncompressed_size <= limit) {
        *size = about.uncompressed_size;
        text = xcalloc(*size + 1, 1);
        if (unzReadCurrentFile(archive, text, (unsigned)*size) != (int)*size ||
            unzCloseCurrentFile(archive) != UNZ_OK) {
            free(text);
            text = NULL;
        }
    }
    unzClose(archive);
    return text;
}
