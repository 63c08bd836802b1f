/*
 * Preloaded into jitline, it makes the libraries fail on an input that is marked to fail. An ELF
 * object asks for it by holding "fail:FUNCTION:HOW", where HOW is one of the ways in fail().
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NEXT(function) ((typeof(function) *)next_dlsym()(RTLD_NEXT, #function))
#define LARGEST_MARKED (1 << 20)
#define MARKED_CONSTANT "\x0d\xf0\xad\x0b\xed\xfe\x0d\x60" /* in an instruction, for Capstone */
#define MARKED_NAME "_Z10ill_mangledd"

char *elf_rawfile(void *elf, size_t *size);

static typeof(dlsym) *next_dlsym(void)
{
    return dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
}

static volatile bool for_ever = true;

static int descend(const volatile char *above)
{
    volatile char frame[512] = {above[0]};
    return for_ever ? descend(frame) + frame[1] : 0;
}

static char *page(int protection)
{
    return mmap(NULL, 1, protection, MAP_SHARED, memfd_create("empty", 0), 0);
}

static void fail(const char *how)
{
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "overflow") == 0)
        descend(how);
    while (strcmp(how, "spin") == 0 && for_ever) {
        void *volatile block = malloc(5000); /* so that it is often caught holding a lock */
        free(block);
    }
    exit(*(volatile char *)page(strcmp(how, "bus") == 0 ? PROT_READ : PROT_NONE));
}

static const char *mark(const char *bytes, size_t size, const char *function)
{
    char wanted[64];
    size_t length = (size_t)snprintf(wanted, sizeof(wanted), "fail:%s:", function);
    const char *found = bytes && size < LARGEST_MARKED ? memmem(bytes, size, wanted, length) : NULL;
    return found ? found + length : NULL;
}

static const char *mark_of(void *elf, const char *function)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    return mark(bytes, size, function);
}

void *gelf_getehdr(void *elf, void *header)
{
    const char *how = mark_of(elf, __func__);
    if (how)
        fail(how);
    return NEXT(gelf_getehdr)(elf, header);
}

void *dwarf_begin_elf(void *elf, int command, void *group)
{
    const char *how = mark_of(elf, __func__);
    if (how)
        fail(how);
    return NEXT(dwarf_begin_elf)(elf, command, group);
}

static void *marked_table;

void *dwarf_getcfi_elf(void *elf)
{
    void *table = NEXT(dwarf_getcfi_elf)(elf);
    if (mark_of(elf, "dwarf_cfi_addrframe"))
        marked_table = table;
    return table;
}

int dwarf_cfi_addrframe(void *table, uint64_t address, void *frame)
{
    if (table == marked_table)
        fail("segv");
    return NEXT(dwarf_cfi_addrframe)(table, address, frame);
}

/* The demangler is linked in, but measures the name. Only it gets one without its "@version". */
size_t strlen(const char *s)
{
    if (strcmp(s, MARKED_NAME) == 0)
        descend(s);
    return strnlen(s, PTRDIFF_MAX);
}

static bool (*next_decode)(size_t, const char **, size_t *, uint64_t *, void *);

static bool decode(size_t handle, const char **code, size_t *size, uint64_t *address, void *decoded)
{
    if (memmem(*code, *size < 15 ? *size : 15, MARKED_CONSTANT, 8))
        fail("segv");
    return next_decode(handle, code, size, address, decoded);
}

/* Capstone is loaded by name. */
void *dlsym(void *handle, const char *name)
{
    void *found = next_dlsym()(handle, name);
    if (strcmp(name, "cs_disasm_iter") != 0)
        return found;
    next_decode = found;
    return decode;
}
