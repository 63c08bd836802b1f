/*
 * A source file: its lines, its outline, excerpts of it, and whether it fits a code object. The
 * same bytes are also opened as a zip archive.
 *
 *   | release | first line | lines to keep | name | two names | table | instructions | file |
 */
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "code/cpython/fit.h"
#include "fuzz.h"
#include "source/archive.h"
#include "source/excerpt.h"
#include "source/outline.h"

enum {
    RELEASES = NEWEST_CPYTHON - OLDEST_CPYTHON + 1,
    MARKED_LINES = 16,
};

static char *excerpt_of(const struct source_lines *text, unsigned marks, size_t *size)
{
    bool *kept = NULL;
    for (uint32_t line = 0; line < MARKED_LINES; line++)
        arrput(kept, marks >> line & 1);
    char *excerpt = excerpt_make(text, kept, size);
    arrfree(kept);
    return excerpt;
}

/* Two excerpts of one text can be joined, and hold no line that was not asked for. */
static void examine_excerpts(const struct source_lines *text, unsigned first, unsigned second)
{
    size_t sizes[3], length;
    char *bytes[3] = {excerpt_of(text, first, &sizes[0]), excerpt_of(text, second, &sizes[1])};
    struct source_lines one = source_lines_of(bytes[0], sizes[0]);
    struct source_lines other = source_lines_of(bytes[1], sizes[1]);
    for (uint32_t line = 1; line <= source_lines_count(&one); line++)
        REQUIRE(!source_lines_get(&one, line, &length) ||
                (line < MARKED_LINES && first >> line & 1));
    bytes[2] = excerpt_join(&one, &other, &sizes[2]);
    REQUIRE(bytes[2]);
    use_bytes(bytes[2], sizes[2]);
    source_lines_clear(&one);
    source_lines_clear(&other);
    for (size_t i = 0; i < COUNT_OF(bytes); i++)
        free(bytes[i]);
}

static uint8_t *take_array(struct input *input)
{
    uint8_t *array = NULL;
    struct input taken = take_bytes(input, take_number(input, 1));
    if (taken.size)
        put(&array, taken.bytes, taken.size);
    return array;
}

void fuzz(struct input input)
{
    struct cpython_version version;
    cpython_version_by_number(OLDEST_CPYTHON + take_number(&input, 1) % RELEASES, &version);
    struct cpython_body body = {.first_line = (uint32_t)take_number(&input, 4), .is_whole = true};
    uint64_t marks = take_number(&input, 4);
    body.name = take_text(&input);
    char *global = take_text(&input), *local = take_text(&input);
    arrput(body.names, global);
    arrput(body.locals, local);
    arrput(body.constants, ((struct cpython_constant){cpython_digest_integer(7, false), true}));
    body.table = take_array(&input);
    body.instructions = take_array(&input);

    struct source_lines text = source_lines_of((const char *)input.bytes, input.size);
    cpython_fits(&body, &version, &text);
    cpython_body_digest(&body, version.minor);
    for (int is_python = 0; is_python < 2; is_python++) {
        uint8_t *classes = outline_function(&text, is_python, body.first_line);
        arrfree(classes);
    }
    examine_excerpts(&text, marks & 0xffff, (unsigned)(marks >> 16));
    source_lines_clear(&text);
    cpython_body_clear(&body);

    size_t size = 0;
    int fd = file_of(input);
    char *member = archive_read(fd, "a.py", 4096, &size);
    use_bytes(member, member ? size + 1 : 0);
    free(member);
    close(fd);
}

#define SEED(release, file)                                                                        \
    release "\1\0\0\0\6\0\12\0f\0g\0x\0"                                                           \
            "\16\x80\0\xd8\x0b\x0c\x88\x51\x89\x34\x8c\x34\xd0\x04\x13"                            \
            "\10\x97\0\x74\1\x64\0\x53\0" file

/* A stored member a.py, its entry in the directory, and the directory's end. */
#define ZIP_ENTRY "\12\0\0\0\0\0\0\0\0\0\x83\x16\xdc\x8c\1\0\0\0\1\0\0\0\4\0\0\0"
#define ZIP                                                                                        \
    "PK\3\4" ZIP_ENTRY "a.pyx"                                                                     \
    "PK\1\2\12\0" ZIP_ENTRY "\0\0\0\0\0\0\0\0\0\0\0\0\0\0a.py"                                     \
    "PK\5\6\0\0\0\0\1\0\1\0\62\0\0\0\43\0\0\0\0\0"

#define ADD_SEED(text) add_seed(text, sizeof(text) - 1)

void make_seeds(void)
{
    ADD_SEED(SEED("\2", "def f(x):\n    return g(x) + 7 * 'a' - 1.5e3  # why\n"));
    ADD_SEED(SEED("\1", "# coding: latin-1\r\n@g\r\ndef f(x):\r\n    '''\xe9'''\r\n    pass\r\n"));
    ADD_SEED(SEED("\5", "\xef\xbb\xbfint f(int x)\n{\n    /* } */\n    return \"}\";\n}\n"));
    ADD_SEED(SEED("\0", ZIP));

    size_t size;
    int fd = file_of((struct input){(const uint8_t *)ZIP, sizeof(ZIP) - 1});
    char *member = archive_read(fd, "a.py", 1, &size);
    REQUIRE(member && strcmp(member, "x") == 0);
    free(member);
    close(fd);
}
