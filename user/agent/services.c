#include "agent/services.h"

#include "agent/stable_names.h"
#include "base/containers.h"
#include "base/plain_text.h"
#include "base/strings.h"

enum {
    LONGEST_NAME = 200,
    /* Whoever can start programs chooses their names, and the server keeps a series for each. */
    MOST_NAMES = 256,
};

struct name_set {
    char *key;
    bool value;
};

struct divider {
    struct profile *profile;
    const struct labeller *labeller;
    struct name_set *programs, *containers;
    struct {
        const char *key; /* the labels, spelt out */
        struct service *value;
    } * by_labels;
};

static const char *owned(struct profile *profile, char *text)
{
    arrput(profile->owned, text);
    return text;
}

void service_label(struct profile *profile, struct service *service, const char *key,
                   const char *value)
{
    array_each (earlier, service->labels)
        if (strcmp(earlier->key, key) == 0)
            return;
    if (!*value)
        return;
    value = owned(profile, plain_text(value, strnlen(value, LONGEST_NAME)));
    arrput(service->labels, ((struct pprof_label){key, value}));
}

static const char *admit(struct name_set **names, const char *name)
{
    if (shgeti(*names, name) < 0 && shlen(*names) >= MOST_NAMES)
        return "other";
    shput(*names, name, true);
    return name;
}

/* Arguments may hold secrets and differ from run to run, so only the program's name is sent. */
static const char *program_name(struct profile *profile, const char *command)
{
    if (command[0] == '[')
        return "kernel";
    char *word = xstrndup(command, strcspn(command, " "));
    char *name = stable_program_name(*path_name(word) ? path_name(word) : "unknown");
    free(word);
    name[strnlen(name, LONGEST_NAME)] = '\0';
    return owned(profile, name);
}

/* The replicas of a Kubernetes container are one service. */
static const char *container_service(struct profile *profile, const char *name)
{
    struct pod_names names;
    if (!pod_names_split(name, &names))
        return name;
    char *service = xasprintf("%s/%s", names.space, names.container);
    free(names.space);
    return owned(profile, service);
}

static struct origin origin_of(struct divider *divider, const struct process_row *process)
{
    struct profile *profile = divider->profile;
    const char *program = admit(&divider->programs, program_name(profile, process->command));
    struct origin origin = {program, program, "", &profile->containers[process->container]};
    if (*origin.container->name) {
        const char *stable = owned(profile, stable_container_name(origin.container->name));
        origin.stable_container = admit(&divider->containers, stable);
        origin.service = container_service(profile, origin.stable_container);
    }
    return origin;
}

/* No value has a newline, as they are plain text. */
static char *spell_labels(const struct pprof_label *labels)
{
    char *text = xstrdup("");
    array_each (label, labels) {
        char *longer = xasprintf("%s%s=%s\n", text, label->key, label->value);
        free(text);
        text = longer;
    }
    return text;
}

static struct service *find_service(struct divider *divider, const struct origin *origin)
{
    struct service service = {0};
    array_each (label, divider->labeller->given)
        service_label(divider->profile, &service, label->key, label->value);
    divider->labeller->label(divider->profile, origin, &service);
    const char *key = owned(divider->profile, spell_labels(service.labels));
    struct service *found = shget(divider->by_labels, key);
    if (found) {
        arrfree(service.labels);
        return found;
    }
    found = xcalloc(1, sizeof(*found));
    *found = service;
    shput(divider->by_labels, key, found);
    return found;
}

struct service *services_divide(struct profile *profile, const struct labeller *labeller)
{
    struct divider divider = {.profile = profile, .labeller = labeller};
    struct service **service_of = xcalloc(arrlenu(profile->processes), sizeof(struct service *));
    array_each (sample, profile->samples) {
        enum sample_kind kind = sample->row.kind;
        if (!sample_is_cpu(kind) && !(labeller->with_waits && sample_is_wait(kind)))
            continue;
        uint32_t id = profile->threads[sample->row.thread].process;
        if (!service_of[id]) {
            struct process_row *process = &profile->processes[id];
            struct origin origin = origin_of(&divider, process);
            service_of[id] = find_service(&divider, &origin);
            process->command = origin.program;
            process->container = 0;
        }
        arrput(service_of[id]->samples, *sample);
    }
    array_each (thread, profile->threads) {
        thread->name = "";
        thread->python_name = NULL;
    }
    profile->capture.title = "jitline agent";
    arrfree(profile->notes);
    arrfree(profile->note_subjects);
    free(service_of);
    shfree(divider.programs);
    shfree(divider.containers);
    struct service *services = NULL;
    map_each (entry, divider.by_labels) {
        arrput(services, *entry->value);
        free(entry->value);
    }
    shfree(divider.by_labels);
    return services;
}

void services_free(struct service *all)
{
    array_each (service, all) {
        arrfree(service->labels);
        arrfree(service->samples);
    }
    arrfree(all);
}

void service_select(struct profile *profile, const struct service *service, size_t first,
                    size_t end)
{
    arrsetlen(profile->samples, end - first);
    memcpy(profile->samples, service->samples + first, (end - first) * sizeof(struct sample));
}
