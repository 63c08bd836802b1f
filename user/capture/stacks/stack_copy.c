#include "capture/stacks/stack_copy.h"

#include <string.h>

#include "base/containers.h"

struct stack_copies {
    struct {
        uint32_t key; /* a CPU */
        struct stack_page_record *value;
    } * waiting;
    struct stack_page_record *in_use;
    struct memory_reader memory;
    struct stack_page_record last; /* that was read from it; its address is 0 if none was */
};

struct stack_copies *stack_copies_new(void)
{
    return xcalloc(1, sizeof(struct stack_copies));
}

void stack_copies_free(struct stack_copies *copies)
{
    if (!copies)
        return;
    map_each (entry, copies->waiting)
        arrfree(entry->value);
    hmfree(copies->waiting);
    arrfree(copies->in_use);
    free(copies);
}

/* Pages of another time belong to a sample that was lost. */
static struct stack_page_record *take(struct stack_copies *copies, uint32_t cpu, uint64_t time_ns)
{
    struct stack_page_record *pages = hmget(copies->waiting, cpu);
    hmput(copies->waiting, cpu, NULL);
    if (pages && pages->time_ns != time_ns)
        arrfree(pages);
    return pages;
}

void stack_copies_add(struct stack_copies *copies, const struct stack_page_record *page)
{
    struct stack_page_record *pages = take(copies, page->cpu, page->time_ns);
    arrput(pages, *page);
    hmput(copies->waiting, page->cpu, pages);
}

static bool read_stack(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct stack_copies *copies = context;
    array_each (page, copies->in_use) { /* ascending */
        uint64_t offset = address - page->address;
        if (offset >= PAGE_BYTES)
            continue;
        size_t part = size < PAGE_BYTES - offset ? size : PAGE_BYTES - offset;
        buffer = mempcpy(buffer, page->bytes + offset, part);
        address += part;
        size -= part;
        if (!size)
            break;
    }
    return !size;
}

struct memory_reader stack_copies_reader(struct stack_copies *copies, uint32_t cpu,
                                         uint64_t time_ns)
{
    arrfree(copies->in_use);
    copies->in_use = take(copies, cpu, time_ns);
    return (struct memory_reader){read_stack, copies};
}

static bool read_still(void *context, uint64_t address, void *buffer, size_t size)
{
    struct stack_copies *copies = context;
    const struct memory_reader *memory = &copies->memory;
    uint64_t page = address & -PAGE_BYTES, offset = address - page;
    if (!page || size > PAGE_BYTES - offset)
        return memory->read(memory->context, address, buffer, size);
    if (copies->last.address != page)
        copies->last.address =
            memory->read(memory->context, page, copies->last.bytes, PAGE_BYTES) ? page : 0;
    if (copies->last.address)
        memcpy(buffer, copies->last.bytes + offset, size);
    return copies->last.address != 0;
}

struct memory_reader stack_copies_of_still(struct stack_copies *copies, struct memory_reader memory)
{
    copies->memory = memory;
    copies->last.address = 0;
    return (struct memory_reader){read_still, copies};
}
