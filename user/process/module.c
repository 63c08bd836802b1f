#include "process/module.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "code/cpython/binary.h"
#include "code/numba/names.h"
#include "process/python.h"
#include "profile/types.h"

/* Long enough that a program which is run again and again keeps its rules and names. */
#define KEPT_UNUSED_NS (30 * NS_PER_S)
#define MOST_UNUSED 256
#define CPYTHON_PREFIX "py::"

struct modules {
    struct broker *broker;
    struct {
        uint64_t key; /* a digest of the module's key, which is compared in full */
        struct module *value;
    } * by_key;
    uint32_t last_id;
};

struct modules *modules_new(struct broker *broker)
{
    struct modules *modules = xcalloc(1, sizeof(*modules));
    modules->broker = broker;
    return modules;
}

static void close_elf(struct module *module)
{
    CRASH_GUARD(&module->unwinding_crash, );
    cfi_free(module->cfi);
    elf_file_free(module->elf);
}

static bool has_cpythons_symbol(const struct elf_file *file)
{
    static const char start[] = "\0" CPYTHON_PREFIX;
    GElf_Shdr header;
    Elf_Scn *names = file ? elf_file_section_named(file, ".strtab", &header) : NULL;
    Elf_Data *data = names ? elf_getdata(names, NULL) : NULL;
    return data && data->d_buf && memmem(data->d_buf, data->d_size, start, sizeof(start) - 1);
}

static void open_elf(struct module *module)
{
    CRASH_GUARD(&module->unwinding_crash, );
    if (module->image) {
        module->elf = elf_file_copy(module->image, module->image_size, NULL);
        module->is_cpythons = has_cpythons_symbol(module->elf);
    } else if (module->fd >= 0) {
        module->elf = elf_file_map(module->fd, module->name, NULL);
        module->cpython = cpython_binary_new(module->elf);
    }
    module->cfi = module->elf ? cfi_new(module->elf) : NULL;
}

void module_drop_clues(struct module *module)
{
    if (!module->clues)
        return;
    cpython_body_clear(&module->clues->body);
    free(module->clues->module_file);
    free(module->clues->cached_file);
    python_release(module->clues->sender);
    free(module->clues);
    module->clues = NULL;
}

void module_free(struct module *module, struct broker *broker)
{
    module_drop_clues(module);
    python_release(module->python);
    cpython_binary_free(module->cpython);
    close_elf(module);
    if (module->fd >= 0)
        close(module->fd);
    broker_release_vantage(broker, module->vantage);
    free(module->image);
    free(module->source);
    free(module->name);
    free(module);
}

void modules_free(struct modules *modules)
{
    if (!modules)
        return;
    map_each (entry, modules->by_key)
        module_free(entry->value, modules->broker);
    hmfree(modules->by_key);
    free(modules);
}

struct module *module_use(struct module *module)
{
    if (module)
        module->users++;
    return module;
}

void module_release(struct module *module)
{
    if (module && --module->users == 0)
        module->unused_since_ns = monotonic_ns();
}

/* The module of that key, with `*is_new` set if the caller must fill it in. */
static struct module *get(struct modules *modules, enum module_kind kind, struct module_key key,
                          const struct module_origin *origin, bool *is_new)
{
    uint64_t digest = XXH3_64bits_withSeed(&key, sizeof(key), kind);
    struct module *module;
    while ((module = hmget(modules->by_key, digest)) &&
           memcmp(&module->key, &key, sizeof(key)) != 0)
        digest++;
    *is_new = !module;
    if (!module) {
        module = xcalloc(1, sizeof(*module));
        *module = (struct module){
            .kind = kind,
            .id = ++modules->last_id,
            .fd = -1,
            .key = key,
            .vantage = broker_keep_vantage(modules->broker, origin->vantage),
            .started_ns = origin->started_ns,
            .first_pid = origin->pid,
        };
        hmput(modules->by_key, digest, module);
    }
    return module_use(module);
}

static struct module_key key_of_bytes(const void *bytes, size_t size, int vantage)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (struct module_key){{hash.low64, hash.high64, size, (uint64_t)vantage}};
}

struct module *modules_get_file(struct modules *modules, int fd, const char *path,
                                const struct module_origin *origin)
{
    struct stat status = {0};
    struct module_key key = key_of_bytes(path, strlen(path), origin->vantage);
    if (fd >= 0 && fstat(fd, &status) == 0)
        key = (struct module_key){
            {status.st_dev, status.st_ino, (uint64_t)status.st_size, timespec_ns(status.st_mtim)}};

    bool is_new;
    struct module *module = get(modules, MODULE_FILE, key, origin, &is_new);
    if (!is_new) {
        if (fd >= 0)
            close(fd);
        return module;
    }
    module->name = xstrdup(path);
    module->built_ns = timespec_ns(status.st_mtim);
    module->fd = fd;
    module->touched = true;
    open_elf(module);
    if (!module->elf) /* its addresses cannot be worked out, so names would be wrong */
        module->naming_crash.signal = module->unwinding_crash.signal;
    return module;
}

struct module *modules_get_image(struct modules *modules, enum module_kind kind, void *image,
                                 size_t size, const struct module_origin *origin)
{
    bool is_new;
    struct module *module =
        get(modules, kind, key_of_bytes(image, size, origin->vantage), origin, &is_new);
    if (!is_new) {
        free(image);
        return module;
    }
    module->name = xstrdup(kind == MODULE_VDSO ? "[vdso]" : "[jit]");
    module->image = image;
    module->image_size = size;
    open_elf(module);
    return module;
}

struct module *modules_get_perf_map_entry(struct modules *modules, const char *name,
                                          const struct module_origin *origin)
{
    bool is_new;
    struct module *module =
        get(modules, MODULE_PERF_MAP_ENTRY, key_of_bytes(name, strlen(name), 0), origin, &is_new);
    if (is_new) {
        struct numba_name numba;
        module->name = xstrdup(name);
        module->is_cpythons = starts_with(name, CPYTHON_PREFIX);
        module->keeps_no_frame_pointer = numba_name_parse_perf_map(name, &numba);
        if (module->keeps_no_frame_pointer)
            numba_name_clear(&numba);
    }
    return module;
}

struct module *modules_get_unnamed(struct modules *modules, uint32_t process_serial)
{
    bool is_new;
    struct module *module = get(modules, MODULE_UNNAMED, (struct module_key){{process_serial}},
                                &(struct module_origin){0}, &is_new);
    if (is_new)
        module->name = xstrdup(UNKNOWN_FUNCTION);
    return module;
}

struct module *modules_get_python_code(struct modules *modules, const struct cpython_code *code,
                                       unsigned minor, const struct module_origin *origin,
                                       bool *is_new)
{
    const struct cpython_body *body = &code->body;
    uint64_t table_digest = XXH3_64bits(body->table, arrlenu(body->table));
    uint64_t body_digest = cpython_body_digest(body, minor);
    /* The start is part of it, as a source may have been edited between two programs. */
    char *identity = xasprintf("%zu %s %s %" PRIu32 " %" PRIu64 " %" PRIx64 " %" PRIx64,
                               strlen(code->name), code->name, code->file ? code->file : "",
                               body->first_line, origin->started_ns, table_digest, body_digest);
    struct module_key key = key_of_bytes(identity, strlen(identity), origin->vantage);
    free(identity);

    struct module *module = get(modules, MODULE_PYTHON_CODE, key, origin, is_new);
    if (*is_new) {
        module->name = xstrdup(code->name);
        module->source = xstrdup(code->file);
        module->first_line = body->first_line;
        module->table_digest = table_digest;
        module->body_digest = body_digest;
    }
    return module;
}

void modules_retire(struct modules *modules, struct module ***retired)
{
    uint64_t now = monotonic_ns();
    size_t unused = 0;
    for (ptrdiff_t i = hmlen(modules->by_key) - 1; i >= 0; i--) {
        struct module *module = modules->by_key[i].value;
        if (!module->users &&
            (now - module->unused_since_ns > KEPT_UNUSED_NS || ++unused > MOST_UNUSED)) {
            arrput(*retired, module);
            (void)hmdel(modules->by_key, modules->by_key[i].key);
        } else if (module->touched) {
            elf_file_trim(module->elf);
            module->touched = false;
        }
    }
}

bool module_code_bias(const struct module *module, uint64_t offset, uint64_t size, uint64_t *bias)
{
    size_t count = 0;
    if (!module->elf || elf_getphdrnum(module->elf->elf, &count))
        return false;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(module->elf->elf, (int)i, &segment) && segment.p_type == PT_LOAD &&
            (segment.p_flags & PF_X) && segment.p_offset < offset + size &&
            offset < segment.p_offset + segment.p_filesz) {
            *bias = segment.p_vaddr - segment.p_offset;
            return true;
        }
    }
    return false;
}

bool module_is_python_command(struct module *module, const char *path)
{
    CRASH_GUARD(&module->unwinding_crash, false);
    module->touched = true;
    return cpython_is_command(module->elf, path);
}

enum cfi_result module_step(struct module *module, uint64_t address, struct cfi_frame *frame,
                            const struct memory_reader *stack)
{
    CRASH_GUARD(&module->unwinding_crash, CFI_NO_RULE);
    return cfi_step(module->cfi, address, frame, stack);
}

bool module_covers_page(struct module *module, uint64_t address)
{
    CRASH_GUARD(&module->unwinding_crash, false);
    return cfi_covers_page(module->cfi, address);
}

size_t module_page_rows(struct module *module, uint64_t address,
                        struct unwind_row rows[ROWS_PER_BLOCK])
{
    CRASH_GUARD(&module->unwinding_crash, 0);
    return cfi_page_rows(module->cfi, address, rows);
}

const struct gdb_jit_place *module_jit_list(struct module *module)
{
    if (!module->searched_for_jit_list) {
        module->searched_for_jit_list = true;
        CRASH_GUARD(&module->unwinding_crash, NULL);
        module->has_jit_list = gdb_jit_locate(module->fd, &module->jit_list);
    }
    return module->has_jit_list ? &module->jit_list : NULL;
}
