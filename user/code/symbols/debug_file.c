#include "code/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/containers.h"
#include "base/strings.h"
#include "code/symbols/debug_servers.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_CHECKSUMMED_BYTES (4ULL << 30)

enum {
    MAX_BUILD_ID = 64,
    CHECKSUM_STEP = 1 << 20
};

/* What the right file looks like. */
struct identity {
    const uint8_t *build_id;
    size_t build_id_size;
    bool has_checksum;
    uint32_t checksum;
};

static struct identity identity_of(const struct elf_file *file)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    return size > 0 ? (struct identity){.build_id = id, .build_id_size = (size_t)size}
                    : (struct identity){0};
}

static uint32_t checksum_of(const struct elf_file *file)
{
    uLong sum = 0;
    for (size_t done = 0; done < file->size; done += CHECKSUM_STEP) {
        size_t left = file->size - done;
        sum = crc32(sum, file->bytes + done, left < CHECKSUM_STEP ? left : CHECKSUM_STEP);
        elf_file_trim(file);
    }
    return (uint32_t)sum;
}

static bool has_identity(const struct elf_file *file, const struct identity *wanted)
{
    struct identity own = identity_of(file);
    if (own.build_id && wanted->build_id)
        return own.build_id_size == wanted->build_id_size &&
               memcmp(own.build_id, wanted->build_id, own.build_id_size) == 0;
    return wanted->has_checksum && file->size <= MAX_CHECKSUMMED_BYTES &&
           checksum_of(file) == wanted->checksum;
}

/* Takes over `fd`, which may be -1, and `path`. */
static struct elf_file *try_file(int fd, char *path, const struct identity *wanted,
                                 char **found_path)
{
    struct elf_file *file = NULL;
    if (fd >= 0) {
        file = elf_file_map(fd, path, NULL);
        close(fd);
    }
    if (file && !has_identity(file, wanted)) {
        elf_file_free(file);
        file = NULL;
    }
    if (file && found_path)
        *found_path = path;
    else
        free(path);
    return file;
}

static struct elf_file *try_path(const struct file_opener *opener, char *path,
                                 const struct identity *wanted, char **found_path)
{
    int fd = opener->open ? opener->open(opener->context, path) : -1;
    return try_file(fd, path, wanted, found_path);
}

/* `path` is the object's own, beside which any relative link in the fetched file is looked for. */
static struct elf_file *try_servers(const char *path, const struct identity *wanted,
                                    char **found_path)
{
    if (wanted->build_id_size < 2 || wanted->build_id_size > MAX_BUILD_ID)
        return NULL;
    int fd = debug_servers_fetch(wanted->build_id, wanted->build_id_size);
    return try_file(fd, xstrdup(path), wanted, found_path);
}

char *build_id_text(const uint8_t *id, size_t size)
{
    if (size < 2 || size > MAX_BUILD_ID)
        return NULL;
    char *hex = xcalloc(2 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", id[i]);
    return hex;
}

static struct elf_file *try_build_id(const struct file_opener *opener,
                                     const struct identity *wanted, char **found_path)
{
    char *hex = build_id_text(wanted->build_id, wanted->build_id_size);
    if (!hex)
        return NULL;
    char *path = xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
    free(hex);
    return try_path(opener, path, wanted, found_path);
}

/* With its last slash. */
static int directory_length(const char *path)
{
    return (int)(path_name(path) - path);
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
                                 const struct file_opener *opener, char **found_path)
{
    static const struct {
        const char *root, *subdirectory;
    } places[] = {{"", ".debug/"}, {DEBUG_ROOT, ""}, {"", ""}};

    struct identity wanted = identity_of(file);
    struct elf_file *found = try_build_id(opener, &wanted, found_path);
    const char *link = found ? NULL : dwelf_elf_gnu_debuglink(file->elf, &wanted.checksum);
    wanted.has_checksum = link && strnlen(link, PATH_MAX) < PATH_MAX;
    for (size_t i = 0; i < COUNT_OF(places) && wanted.has_checksum && !found; i++) {
        char *candidate = xasprintf("%s%.*s%s%s", places[i].root, directory_length(path), path,
                                    places[i].subdirectory, link);
        found = try_path(opener, candidate, &wanted, found_path);
    }
    return found || !opener->open ? found : try_servers(path, &wanted, found_path);
}

struct elf_file *debug_file_find_shared(const struct elf_file *file, const char *path,
                                        const struct file_opener *opener)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section_named(file, ".gnu_debugaltlink", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return NULL;
    /* The section is a path, a zero, and a build id. */
    const char *link = data->d_buf;
    size_t length = strnlen(link, data->d_size);
    if (length >= PATH_MAX || length + 1 >= data->d_size)
        return NULL;
    struct identity wanted = {.build_id = (const uint8_t *)link + length + 1,
                              .build_id_size = data->d_size - length - 1};
    char *candidate = xasprintf("%.*s%s", link[0] == '/' ? 0 : directory_length(path), path, link);
    struct elf_file *found = try_path(opener, candidate, &wanted, NULL);
    found = found ? found : try_build_id(opener, &wanted, NULL);
    return found ? found : try_servers(path, &wanted, NULL);
}
