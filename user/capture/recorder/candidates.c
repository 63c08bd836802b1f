#include "capture/recorder/candidates.h"

#include <limits.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "base/strings.h"
#include "process/python.h"

void candidates_free(struct candidate *candidates)
{
    array_each (candidate, candidates)
        free(candidate->path);
    arrfree(candidates);
}

/* Takes over `path`. */
static struct candidate *only(char *path, enum doubt doubt)
{
    struct candidate *candidates = NULL;
    arrput(candidates, ((struct candidate){path, doubt}));
    return candidates;
}

static char *directory_now(struct broker *broker, const struct python *python)
{
    int fd =
        python_is_alive(python) ? broker_open_process_file(broker, python->pid, "cwd", NULL) : -1;
    return slurp(fd, PATH_MAX, NULL);
}

/* Where the process was when it loaded the code is not known, so these are where it has been. */
static struct candidate *in_directories(struct broker *broker, struct texts *texts,
                                        const struct module *module, const char *name,
                                        const char *launched_in)
{
    struct cpython_interpreter interpreter = python_interpreter(module->python);
    const char *file = module->clues->module_file;
    char *directories[] = {
        xstrdup(launched_in),
        python_variable(module->python, broker, "PWD"), /* where a shell started it */
        cpython_module_string(&interpreter, "sys", "path"),
        file ? xstrndup(file, (size_t)(path_name(file) - file - (path_name(file) > file))) : NULL,
        directory_now(broker, module->python),
    };
    struct candidate *candidates = NULL;
    size_t witnesses = 0;
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        char *path = xasprintf("%s/%s", directories[i] ? directories[i] : ".", name);
        struct reading reading = texts_read(texts, module->vantage, path);
        bool is_new = reading.text != NULL;
        witnesses += is_new;
        array_each (earlier, candidates)
            is_new &= texts_read(texts, module->vantage, earlier->path).text != reading.text;
        if (is_new)
            arrput(candidates, ((struct candidate){xstrdup(path), DOUBT_SERIOUS}));
        free(directories[i]);
        free(path);
    }
    if (arrlen(candidates) == 1 && witnesses > 1)
        candidates[0].doubt = DOUBT_SLIGHT;
    return candidates;
}

struct candidate *candidates_list(struct broker *broker, struct texts *texts,
                                  const struct module *module, const char *launched_in)
{
    const char *name = module->source, *file = module->clues->module_file;
    if (name[0] == '/')
        return only(xstrdup(name), DOUBT_NONE);
    /* Its module's __file__ is absolute where the code's own name is not, and survives pickling. */
    char *own =
        file && file[0] == '/' ? xstrndup(file, strlen(file) - ends_with(file, ".pyc")) : NULL;
    while (starts_with(name, "./"))
        name += strlen("./");
    char *ending = xasprintf("/%s", name);
    bool is_pickled = strcmp(name, PICKLED_FILE) == 0;
    bool is_own = own && (is_pickled || ends_with(own, ending));
    free(ending);
    if (is_own)
        return only(own, is_pickled ? DOUBT_SERIOUS : DOUBT_NONE);
    free(own);
    return name[0] == '<' ? NULL : in_directories(broker, texts, module, name, launched_in);
}
