#include "recovery/target.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "process/container_table.h"
#include "process/jit_code.h"
#include "process/procfs.h"
#include "recovery/cache.h"

#define LARGEST_MAPS (32 << 20)
#define ENDED "its process ended before the function could be copied"

static char *name_shelf(struct process *process)
{
    const char *container = process->container ? process->container->cgroup : "";
    return xasprintf("%u-%016" PRIx64, process->uid,
                     (uint64_t)XXH3_64bits(container, strlen(container)));
}

struct target *target_new(struct process *process, int cancel, bool ordinary_priority)
{
    process_inspect(process);
    struct target *target = xcalloc(1, sizeof(*target));
    target->serial = process->identity.serial;
    target->options =
        (struct helper_options){process->identity.pid, fcntl(process->memory, F_DUPFD_CLOEXEC, 0),
                                cancel, ordinary_priority};
    target->shelf = name_shelf(process);
    return target;
}

void target_end_helper(struct target *target)
{
    helper_free(target->helper);
    target->helper = NULL;
}

void target_free(struct target *target)
{
    target_end_helper(target);
    if (target->options.memory >= 0)
        close(target->options.memory);
    free(target->shelf);
    free(target);
}

/* Reading an address that is not mapped is an error, unless there is no address space any more. */
bool target_is_alive(const struct target *target)
{
    char byte;
    return target->options.memory >= 0 && pread(target->options.memory, &byte, 1, 0) != 0;
}

json_t *target_list_objects(struct process *process, uint64_t address, uint64_t *position)
{
    struct gdb_jit *list = jit_code_list(process);
    size_t count = 0;
    const struct gdb_jit_entry *entries = list ? gdb_jit_entries(list, &count) : NULL;
    json_t *objects = json_array();
    *position = 0;
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(objects, json_pack("[II]", (json_int_t)entries[i].image_address,
                                                 (json_int_t)entries[i].image_size));
        if (address >= entries[i].code_start && address < entries[i].code_end)
            *position = i;
    }
    return objects;
}

static size_t append(struct message *message, const void *bytes, size_t size)
{
    message->data = xrealloc(message->data, message->size + size + 1);
    memcpy(message->data + message->size, bytes, size);
    message->size += size;
    return message->size - size;
}

static struct message copy_request(const struct target *target, struct broker *broker,
                                   json_t *registered, struct subject **subjects)
{
    struct message request = {0};
    int maps = broker_open_process_file(broker, target->options.pid, "maps", NULL);
    request.data = (uint8_t *)procfs_slurp(maps, LARGEST_MAPS, &request.size);
    request.size = request.data ? request.size : 0;
    json_t *objects = json_array();
    request.head = json_pack("{ss sI sO so}", "do", "copy", "maps_size", (json_int_t)request.size,
                             "registered", registered, "objects", objects);
    array_each (each, subjects) {
        const struct module *module = (*each)->module;
        json_int_t start = (json_int_t)append(&request, module->image, module->image_size);
        json_array_append_new(objects, json_pack("{sI sI sI sI}", "id", (json_int_t)module->id,
                                                 "position", (json_int_t)(*each)->position, "start",
                                                 start, "size", (json_int_t)module->image_size));
    }
    return request;
}

/* Takes over `request`. */
static bool ask(struct target *target, struct message *request, struct message *reply,
                struct error *err)
{
    bool answered = target->helper && helper_ask(target->helper, request, reply, err) == 0;
    if (!answered)
        target_end_helper(target);
    message_clear(request);
    return answered;
}

bool target_copy(struct target *target, struct broker *broker, json_t *registered,
                 struct subject **subjects)
{
    struct error err = {ENDED, ""};
    struct message request = copy_request(target, broker, registered, subjects), reply = {0};
    if (!target->helper && target_is_alive(target)) {
        target->helper = helper_start(broker, &target->options, &err);
        if (!target_is_alive(target)) /* so the pid may have been another process's */
            target_end_helper(target);
    }
    bool had_helper = target->helper != NULL;
    bool answered = ask(target, &request, &reply, &err);
    const json_t *answers = json_object_get(reply.head, "objects");
    for (size_t i = 0; i < arrlenu(subjects); i++) {
        if (subject_take_copy(subjects[i], json_array_get(answers, i)))
            continue;
        subjects[i]->outlived_target = !target_is_alive(target);
        if (subjects[i]->outlived_target)
            subject_set_reason(subjects[i], ENDED);
        else if (!answered)
            subject_set_reason(subjects[i], err.message);
    }
    message_clear(&reply);
    return answered || !had_helper;
}

bool target_load_cached(const struct target *target, struct subject *subject)
{
    struct message kept = {0};
    bool found = cache_load(target->shelf, subject->key, &kept) && subject_prove(subject, &kept);
    message_clear(&kept);
    return found;
}

bool target_compile(struct target *target, struct subject *subject)
{
    struct error err = {"recovery's helper ended", ""};
    struct message reply = {0};
    struct message request = {
        .head = json_pack("{ss sI}", "do", "compile", "id", (json_int_t)subject->module->id)};
    bool answered = ask(target, &request, &reply, &err);
    subject_make_portable(subject, &reply);
    if (subject_prove(subject, &reply))
        cache_store(target->shelf, subject->key, &reply);
    if (!answered)
        subject_set_reason(subject, err.message);
    message_clear(&reply);
    return answered;
}
