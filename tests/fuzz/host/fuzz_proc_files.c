/*
 * The files of /proc, which hold names and paths that a target chose.
 *
 *   | maps NUL | status NUL | syscall NUL | stat NUL | kallsyms NUL | cmdline |
 */
#include <string.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "code/symbols/kallsyms.h"
#include "fuzz.h"
#include "host/procfs.h"
#include "host/threads.h"
#include "process/command_line.h"
#include "process/mappings.h"
#include "report/programs/names.h"
#include "wait_records.h"

#define KERNEL_TEXT 0xffffffff81000000

static void read_maps(char *text)
{
    struct mappings mappings = {0};
    mappings_add_listed(&mappings, text, 1);
    mappings_forget_hidden(&mappings);
    array_each (mapping, mappings.all) {
        uint64_t address = mapping->start;
        const struct mapping *found = mappings_find(&mappings, address, 1);
        REQUIRE(found || mapping->start == mapping->end);
        if (found) {
            REQUIRE(address - found->start < found->end - found->start);
            use_text(found->path);
        }
    }
    mappings_clear(&mappings);
    free(text);
}

static void read_status(char *text, char *call)
{
    struct thread_record thread = {0};
    if (thread_record_parse(text, call, &thread))
        REQUIRE(thread.state < THREAD_STATE_COUNT && thread.cause < WAIT_KIND_COUNT);
    free(call);
    struct credentials credentials;
    if (procfs_parse_credentials(text, &credentials))
        REQUIRE(credentials.group_count <= MAX_GROUPS);
    use_text(procfs_field(text, "NSpid"));
    procfs_own_pid(text);
    procfs_own_tid(text);
    free(text);
}

static void read_stat(char *text)
{
    struct process_stat stat;
    if (procfs_parse_stat(text, &stat))
        REQUIRE(stat.state);
    free(text);
}

static void read_kallsyms(char *text)
{
    struct error err = {0};
    struct kallsyms *symbols =
        kallsyms_read(file_of((struct input){(const uint8_t *)text, strlen(text)}), &err);
    REQUIRE(symbols || err.message[0]);
    for (uint64_t address = KERNEL_TEXT - 8; symbols && address < KERNEL_TEXT + 256; address += 8) {
        uint64_t start;
        const char *name = kallsyms_find(symbols, address, &start);
        REQUIRE(!name || (strlen(name) > 0 && start <= address));
    }
    kallsyms_free(symbols);
    free(text);
}

void fuzz(struct input input)
{
    read_maps(take_text(&input));
    char *status = take_text(&input);
    read_status(status, take_text(&input));
    read_stat(take_text(&input));
    read_kallsyms(take_text(&input));

    size_t size;
    char *words = slurp(file_of(input), input.size, &size);
    for (enum arguments shown = ARGUMENTS_NONE; shown <= ARGUMENTS_ALL; shown++) {
        char *line = command_line_of_file(words, size, shown);
        REQUIRE(!line || strlen(line) <= LONGEST_COMMAND);
        char *name = program_name(line ? line : words);
        char *label = process_label(&(struct process_row){.command = line ? line : words});
        use_text(name);
        use_text(label);
        free(name);
        free(label);
        free(line);
    }
    free(words);
}

void make_seeds(void)
{
    static const char seed[] =
        "1000-3000 r-xp 00001000 08:01 77   /my lib.so (deleted)\n"
        "2000-4000 rwxp 00000000 00:00 0 \n5000-6000 r-xp 00000000 00:00 0   [vdso]\n\0"
        "Name:\ta\\nUid:\nUid:\t1\t1\t1\t1\nGid:\t2\t2\t2\t2\nGroups:\t4 24 \nNSpid:\t9\t1\n"
        "CapEff:\t000001ffffffffff\nState:\tD (disk sleep)\nvoluntary_ctxt_switches:\t5\n\0"
        "202 0x1 0x2 0x3 0x4 0x5 0x6 0x7ffc0 0x7f00\n\0"
        "9 (a) R (b) S 1 9 9 0 -1 4194368 0 0 0 0 0 0 0 0 20 0 1 0 5150 0\n\0"
        "ffffffff81000000 T _text\nffffffff81000000 T start\nffffffff81000040 t __pfx_f\n"
        "ffffffff81000050 t f\t[module]\nffffffff81000080 D data\n\0"
        "python\0-um\0app\0--token\0a\0b://c:d@e\0sh\0-c\0f\0mysql\0-pg\0{\"key\": 1}\0";
    add_seed(seed, sizeof(seed));
}
