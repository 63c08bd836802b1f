/* Go's function table. */
#include "base/containers.h"
#include "code/symbols/go_table.h"
#include "objects.h"

void fuzz(struct input input)
{
    examine_object(input.bytes, input.size);
}

void make_seeds(void)
{
    uint8_t *program = read_sample("go");
    struct elf_file *file = elf_file_copy(program, arrlenu(program), NULL);
    struct go_table *table = go_table_new(file);
    struct object_frame frames[2];
    REQUIRE(go_table_frames(table, file->header.e_entry + 8, frames, 2) == 2);
    add_seed(program, arrlenu(program));
    go_table_free(table);
    elf_file_free(file);
    arrfree(program);
}
