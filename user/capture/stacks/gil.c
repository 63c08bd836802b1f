/*
 * The function that takes the GIL has no symbol in a stripped interpreter. But the GIL is the only
 * thing for which CPython itself waits on a pthread condition or mutex: its locks use semaphores.
 */
#include "capture/stacks/gil.h"

#include "base/containers.h"
#include "base/strings.h"
#include "code/numba/classify.h"
#include "code/symbols/symbol_table.h"

struct gil {
    struct {
        uint64_t key; /* a module's id, and an address in it */
        bool value;
    } * is_pthread_wait;
};

struct gil *gil_new(void)
{
    return xcalloc(1, sizeof(struct gil));
}

void gil_free(struct gil *gil)
{
    if (gil)
        hmfree(gil->is_pthread_wait);
    free(gil);
}

static struct symbol_table *exported_symbols(struct module *module)
{
    CRASH_GUARD(&module->unwinding_crash, NULL);
    return symbol_table_new(module->elf, SHT_DYNSYM);
}

static bool is_pthread_wait(struct gil *gil, struct site site)
{
    uint64_t key = (uint64_t)site.module->id << 32 | (uint32_t)site.address;
    if (hmgeti(gil->is_pthread_wait, key) < 0) {
        struct symbol_table *exported = exported_symbols(site.module);
        struct object_symbol symbol;
        bool found =
            symbol_table_find(exported, site.address, &symbol) && symbol.name &&
            (strstr(symbol.name, "pthread_cond_") || strstr(symbol.name, "pthread_mutex_"));
        symbol_table_free(exported);
        hmput(gil->is_pthread_wait, key, found);
    }
    return hmget(gil->is_pthread_wait, key);
}

bool gil_is_awaited(struct gil *gil, const struct site *sites, size_t count)
{
    const struct module *libc = count ? sites[count - 1].module : NULL;
    if (!libc || !libc->elf)
        return false;
    while (count && sites[count - 1].module == libc)
        count--;
    const struct module *caller = count ? sites[count - 1].module : NULL;
    if (!caller || (caller->kind == MODULE_FILE &&
                    classify_native(caller->name, NULL, false).role != ROLE_INTERPRETER))
        return false;
    return caller->kind == MODULE_FILE && is_pthread_wait(gil, sites[count]);
}
