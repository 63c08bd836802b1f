#include "capture/recovery/target.h"

#include <inttypes.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "capture/recovery/cache.h"
#include "process/container_table.h"
#include "process/find_python.h"
#include "process/jit_code.h"

#define REQUEST_SECONDS 900
#define HOOK_PACKAGE "_jitline_hook" /* see sitecustomize.py */
#define ENDED "its process ended before the function could be copied"

static char *name_shelf(struct process *process)
{
    const char *container = process->container ? process->container->cgroup : "";
    return xasprintf("%u-%016" PRIx64, process->uid,
                     (uint64_t)XXH3_64bits(container, strlen(container)));
}

struct recovery_target *recovery_target_new(struct process *process, int cancel)
{
    struct recovery_target *target = xcalloc(1, sizeof(*target));
    target->serial = process->identity.serial;
    target->pid = process->identity.pid;
    target->options =
        (struct helper_options){python_use(python_of(process)), cancel, REQUEST_SECONDS, 0};
    target->shelf = name_shelf(process);
    return target;
}

void recovery_target_end_helper(struct recovery_target *target)
{
    helper_free(target->helper);
    target->helper = NULL;
}

void recovery_target_free(struct recovery_target *target)
{
    recovery_target_end_helper(target);
    python_release(target->options.python);
    free(target->shelf);
    free(target);
}

bool recovery_target_has_interpreter(const struct recovery_target *target)
{
    return target->options.python && target->options.python->command;
}

bool recovery_target_is_alive(const struct recovery_target *target)
{
    return target->options.python && python_is_alive(target->options.python);
}

json_t *recovery_target_list_objects(struct process *process, uint64_t address, uint64_t *position)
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

static struct message copy_request(const struct recovery_target *target, json_t *registered,
                                   struct subject **subjects)
{
    struct message request = {0};
    struct cpython_interpreter interpreter = python_interpreter(target->options.python);
    json_t *objects = json_array(), *modules = json_array();
    uint64_t *tables = cpython_module_tables(&interpreter);
    array_each (table, tables)
        json_array_append_new(modules, json_integer((json_int_t)*table));
    arrfree(tables);
    request.head = json_pack("{ss so sI sO so}", "do", "copy", "modules", modules, "hash_secret",
                             (json_int_t)target->options.python->hash_secret, "registered",
                             registered, "objects", objects);
    array_each (each, subjects) {
        const struct module *module = (*each)->module;
        json_int_t start = (json_int_t)message_append(&request, module->image, module->image_size);
        json_array_append_new(objects, json_pack("{sI sI sI sI}", "id", (json_int_t)module->id,
                                                 "position", (json_int_t)(*each)->position, "start",
                                                 start, "size", (json_int_t)module->image_size));
    }
    return request;
}

/* Takes over `request`. */
static bool ask(struct recovery_target *target, struct message *request, struct message *reply,
                struct error *err)
{
    bool answered = target->helper && helper_ask(target->helper, request, reply, err) == 0;
    if (!answered)
        recovery_target_end_helper(target);
    message_clear(request);
    return answered;
}

static void look_for_hook(struct recovery_target *target)
{
    struct cpython_interpreter interpreter = python_interpreter(target->options.python);
    target->lacks_hook = !cpython_module_attribute(&interpreter, HOOK_PACKAGE, "__name__") &&
                         recovery_target_is_alive(target);
}

bool recovery_target_copy(struct recovery_target *target, struct broker *broker, json_t *registered,
                          struct subject **subjects)
{
    if (!recovery_target_has_interpreter(target)) {
        array_each (subject, subjects)
            subject_set_reason(*subject, "no Python interpreter was found that matches its program",
                               NULL);
        return true;
    }
    struct error err = {ENDED, ""};
    struct message request = copy_request(target, registered, subjects), reply = {0};
    if (!target->helper && recovery_target_is_alive(target)) {
        look_for_hook(target);
        target->helper = helper_start(broker, &target->options, &err);
        target->helper_number++;
    }
    bool had_helper = target->helper != NULL;
    bool answered = ask(target, &request, &reply, &err);
    const json_t *answers = json_object_get(reply.head, "objects");
    for (size_t i = 0; i < arrlenu(subjects); i++) {
        if (subject_take_copy(subjects[i], json_array_get(answers, i))) {
            subjects[i]->held_by = target->helper_number;
            continue;
        }
        subjects[i]->outlived_target = !recovery_target_is_alive(target);
        if (subjects[i]->outlived_target)
            subject_set_reason(subjects[i], ENDED, NULL);
        else if (!answered)
            subject_set_reason(subjects[i], err.message, err.remedy);
    }
    message_clear(&reply);
    return answered || !had_helper;
}

bool recovery_target_load_cached(const struct recovery_target *target, struct subject *subject)
{
    struct message kept = {0};
    bool found = *subject->key && cache_load(target->shelf, subject->key, &kept) &&
                 subject_take_cached(subject, &kept);
    message_clear(&kept);
    return found;
}

bool recovery_target_compile(struct recovery_target *target, struct subject *subject)
{
    struct error err = {"recovery's helper ended", ""};
    struct message reply = {0};
    struct message request = {
        .head = json_pack("{ss sI}", "do", "compile", "id", (json_int_t)subject->module->id)};
    bool answered = ask(target, &request, &reply, &err);
    if (subject_prove(subject, &reply) && *subject->key) {
        struct message table = recovered_lines_pack(&subject->lines);
        cache_store(target->shelf, subject->key, &table);
        message_clear(&table);
    }
    if (!answered)
        subject_set_reason(subject, err.message, err.remedy);
    message_clear(&reply);
    return answered;
}

/* "" if the subject has none. */
static void name_question(const struct subject *subject, const struct question *question,
                          char key[SUBJECT_KEY_SIZE])
{
    char *loops = json_dumps(question->loops, JSON_COMPACT);
    char *both = xasprintf("%s%s", subject->key, loops);
    XXH128_hash_t hash = XXH3_128bits(both, strlen(both));
    snprintf(key, *subject->key ? SUBJECT_KEY_SIZE : 1, "%016" PRIx64 "%016" PRIx64,
             (uint64_t)hash.high64, (uint64_t)hash.low64);
    free(both);
    free(loops);
}

/* This is not cached, as it depends on the callers, and costs nothing. */
static void find_pranges(struct recovery_target *target, struct question *question)
{
    struct error err;
    struct message reply = {0};
    struct message request = {
        .head = json_pack("{ss sO}", "do", "find_pranges", "loops", question->loops)};
    if (ask(target, &request, &reply, &err))
        question->pranges = json_incref(json_object_get(reply.head, "loops"));
    message_clear(&reply);
}

void recovery_target_explain(struct recovery_target *target, const struct subject *subject,
                             struct question *question)
{
    struct error err = {"recovery's helper ended", ""};
    struct message reply = {0};
    char key[SUBJECT_KEY_SIZE];
    name_question(subject, question, key);
    find_pranges(target, question);
    bool was_cached = *key && cache_load(target->shelf, key, &reply);
    if (!was_cached) {
        struct message request = {.head = json_pack("{ss sI sO}", "do", "explain", "id",
                                                    (json_int_t)subject->module->id, "loops",
                                                    question->loops)};
        ask(target, &request, &reply, &err);
    }
    const char *reason = json_string_value(json_object_get(reply.head, "reason"));
    question->answer = json_incref(json_object_get(reply.head, "loops"));
    if (!question->answer && strcmp(err.message, HELPER_INTERRUPTED) != 0)
        question->reason = xstrndup(reason ?: err.message, LONGEST_REASON);
    if (question->answer && *key && !was_cached)
        cache_store(target->shelf, key, &(struct message){.head = reply.head});
    message_clear(&reply);
}
