#include "report/reading/project.h"

#include <fnmatch.h>

#include "base/containers.h"
#include "base/glob.h"
#include "code/numba/classify.h"
#include "process/command_line.h"
#include "source/lines.h"

/* Where a frame's code comes from. Each installed package has a number from FIRST_PACKAGE on. */
enum {
    FROM_RUNTIME,
    FROM_PROJECT,
    FROM_CALLER, /* Python code that was gone before it could be read */
    FROM_SYSTEM,
    FIRST_PACKAGE,
};

enum {
    MOST_ENVIRONMENTS = 64,
    ROOT_LOCATIONS = 64, /* within which a script calls its package */
};

/* The packages that a process was started to run, by two kinds of evidence; 0 for none. */
struct launch {
    uint32_t by_stack, by_command;
};

struct project {
    const struct profile *profile;
    const char **mine;
    struct {
        char *key;
        uint32_t value;
    } * packages;
    char **environments;     /* their directories of libraries */
    uint32_t *origins;       /* by frame */
    struct launch *launches; /* by process */
};

static const char *const system_libraries[] = {
    "/usr/lib*/*",        "/lib*/*",      "/usr/local/lib*/*", "/nix/store/*",
    "/gnu/store/*",       "/snap/*",      "*conda*/lib/*",     "*/opt/spack/*",
    "/usr/local/cuda*/*", "/opt/intel/*", "/opt/rocm*/*",      "*/lib/server/libjvm.so",
};

/* A console script may name one of these objects, which goes on to call the program. */
static const char *const command_line_frameworks[] = {"click", "typer", "pkg_resources", "cleo"};

/* The first part of a path or a dotted name. pytest and _pytest, or foo-bar and foo_bar, are one.
 */
static char *package_key(const char *start)
{
    start += start[0] == '_';
    char *key = xstrndup(start, strcspn(start, "/. "));
    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';
    return key;
}

static uint32_t find_package(struct project *project, const char *start, bool add)
{
    char *key = package_key(start);
    uint32_t number = shget(project->packages, key);
    if (!number && add) {
        number = FIRST_PACKAGE + (uint32_t)shlen(project->packages);
        shput(project->packages, key, number);
    }
    free(key);
    return number;
}

static void find_environments(struct project *project)
{
    array_each (source, project->profile->sources) {
        const char *lib = strstr(source->path, "/lib/python");
        if (!lib || arrlen(project->environments) == MOST_ENVIRONMENTS)
            continue;
        size_t length = (size_t)(lib - source->path) + strlen("/lib/");
        bool known = false;
        array_each (each, project->environments)
            known |= strlen(*each) == length && starts_with(source->path, *each);
        if (!known)
            arrput(project->environments, xstrndup(source->path, length));
    }
}

static bool is_system_library(const struct project *project, const char *path)
{
    const char *suffix = strstr(path_name(path), ".so");
    if (!suffix || !strchr(". ", suffix[strlen(".so")]))
        return false;
    array_each (environment, project->environments)
        if (starts_with(path, *environment))
            return true;
    for (size_t i = 0; i < COUNT_OF(system_libraries); i++)
        if (fnmatch(system_libraries[i], path, 0) == 0)
            return true;
    return false;
}

static uint32_t origin_of_path(struct project *project, const char *path)
{
    const char *installed = classify_installed_path(path);
    if (installed)
        return find_package(project, installed, true);
    return is_system_library(project, path) ? FROM_SYSTEM : FROM_PROJECT;
}

/* The whole of `text`, or what comes before any of its separators. */
static bool matches_head(const char *glob, const char *text, char separator)
{
    char *head = xstrdup(text), *end = NULL;
    bool found;
    while (!(found = glob_matches(glob, head)) && (end = strrchr(head, separator)))
        *end = '\0';
    free(head);
    return found;
}

/* A directory above the environment must be named in full, or it would take in every package. */
static bool glob_names_path(const char *given, const char *path)
{
    size_t length = strlen(given);
    char *glob = xstrndup(given, length - (length > 1 && given[length - 1] == '/'));
    const char *installed = classify_installed_path(path);
    bool found = matches_head(glob, path, '/') || matches_head(glob, path_name(path), '.') ||
                 (installed && matches_head(glob, installed, '/'));
    for (const char *slash = strchr(path, '/'); slash && !found; slash = strchr(slash + 1, '/'))
        found = glob_matches(glob, slash + 1);
    free(glob);
    return found;
}

static bool glob_names_function(const char *glob, const struct profile *profile,
                                const struct function_row *function)
{
    if (function->kind == KIND_KERNEL)
        return false;
    return (function->object && glob_names_path(glob, function->object)) ||
           (function->source && glob_names_path(glob, profile->sources[function->source].path)) ||
           (function->kind != KIND_NATIVE && matches_head(glob, function->name, '.'));
}

bool project_glob_is_used(const struct profile *profile, const char *glob)
{
    array_each (function, profile->functions)
        if (glob_names_function(glob, profile, &function->row))
            return true;
    return false;
}

/* By source, and then by function. Whether it is a runtime's is up to each frame. */
static uint32_t *function_origins(struct project *project)
{
    const struct profile *profile = project->profile;
    uint32_t *sources = xcalloc(arrlenu(profile->sources), sizeof(*sources));
    for (size_t id = 0; id < arrlenu(profile->sources); id++)
        sources[id] = origin_of_path(project, profile->sources[id].path);
    struct {
        const char *key; /* by address, since the rows of one binary share its path */
        uint32_t value;
    } *objects = NULL;
    uint32_t *origins = xcalloc(arrlenu(profile->functions), sizeof(*origins));
    for (size_t id = 0; id < arrlenu(profile->functions); id++) {
        const struct function_row *function = &profile->functions[id].row;
        origins[id] = sources[function->source];
        if (function->object && hmgeti(objects, function->object) < 0) {
            uint32_t origin = origin_of_path(project, function->object);
            hmput(objects, function->object, origin);
        }
        if (function->object && hmget(objects, function->object) != FROM_PROJECT)
            origins[id] = hmget(objects, function->object);
        else if (function->kind == KIND_PYTHON && !function->source)
            origins[id] = FROM_CALLER;
        else if (function->kind == KIND_NUMBA && !function->source)
            origins[id] = find_package(project, function->name, false) ?: FROM_PROJECT;
    }
    hmfree(objects);
    free(sources);
    return origins;
}

static void place_frames(struct project *project, const char **mine)
{
    const struct profile *profile = project->profile;
    uint32_t *origins = function_origins(project);
    bool *named = xcalloc(arrlenu(profile->functions), sizeof(*named));
    for (size_t id = 1; mine && id < arrlenu(profile->functions); id++)
        array_each (glob, mine)
            named[id] |= glob_names_function(*glob, profile, &profile->functions[id].row);
    project->origins = xcalloc(arrlenu(profile->frames), sizeof(*project->origins));
    for (size_t i = 0; i < arrlenu(profile->frames); i++) {
        const struct frame_row *frame = &profile->frames[i];
        project->origins[i] = named[frame->function] ? FROM_PROJECT
                              : frame->user          ? origins[frame->function]
                                                     : FROM_RUNTIME;
    }
    free(named);
    free(origins);
}

static bool is_in_bin(const char *path)
{
    return starts_with(path, "bin/") || strstr(path, "/bin/");
}

/* "python -m NAME", or "python PREFIX/bin/NAME". */
static uint32_t launched_by_command(struct project *project, const char *command)
{
    char *subject = command_line_subject(command);
    uint32_t package = 0;
    if (subject && starts_with(subject, "-m"))
        package = find_package(project, subject + strlen(subject[2] == ' ' ? "-m " : "-m"), false);
    else if (subject && is_in_bin(subject) && !strchr(path_name(subject), '.'))
        package = find_package(project, path_name(subject), false);
    free(subject);
    return package;
}

static bool is_main_module(const struct profile *profile, uint32_t frame)
{
    const struct function_row *function = frame_function(profile, frame);
    return function->kind == KIND_PYTHON && strcmp(function->name, "__main__.<module>") == 0;
}

/* Installers write a script that ends with sys.exit(main()). */
static bool is_console_script(const struct profile *profile, uint32_t frame)
{
    const struct source_row *source = &profile->sources[profile->frames[frame].source];
    if (!is_in_bin(source->path) || !source->text)
        return false;
    struct source_lines lines = source_lines_of(source->text, source->size);
    size_t size;
    const char *text = source_lines_get(&lines, profile->frames[frame].line, &size);
    bool exits = text && memmem(text, size, "sys.exit(", strlen("sys.exit("));
    source_lines_clear(&lines);
    return exits;
}

static bool is_framework(struct project *project, uint32_t package)
{
    for (size_t i = 0; i < COUNT_OF(command_line_frameworks); i++)
        if (find_package(project, command_line_frameworks[i], false) == package)
            return true;
    return false;
}

/* The package that holds the main module, or that it calls if it is a console script. */
static uint32_t launched_by_stack(struct project *project, const bool *launchers,
                                  struct stack stack)
{
    const struct profile *profile = project->profile;
    bool launching = false;
    for (uint32_t i = 0; i < stack.depth && i < ROOT_LOCATIONS; i++) {
        uint32_t frame = profile->locations[profile->stack_locations[stack.first + i]].first_frame;
        uint32_t origin = project->origins[frame];
        if (!launching && !launchers[frame])
            continue;
        if (origin >= FIRST_PACKAGE && !is_framework(project, origin))
            return origin;
        if (launching && (origin == FROM_PROJECT ||
                          starts_with(frame_function(profile, frame)->name, "importlib.")))
            return 0;
        launching = true;
    }
    return 0;
}

static void find_launches(struct project *project)
{
    const struct profile *profile = project->profile;
    project->launches = xcalloc(arrlenu(profile->processes), sizeof(*project->launches));
    for (size_t id = 1; id < arrlenu(profile->processes); id++)
        project->launches[id].by_command =
            launched_by_command(project, profile->processes[id].command);

    bool any = false, *launchers = xcalloc(arrlenu(profile->frames), sizeof(*launchers));
    for (uint32_t i = 0; i < arrlenu(profile->frames); i++)
        any |= launchers[i] = is_main_module(profile, i) && (project->origins[i] >= FIRST_PACKAGE ||
                                                             is_console_script(profile, i));
    bool *fruitless = xcalloc(arrlenu(profile->stacks), sizeof(*fruitless));
    for (size_t i = 0; any && i < arrlenu(profile->samples); i++) {
        const struct sample_row *sample = &profile->samples[i].row;
        struct launch *launch = &project->launches[profile->threads[sample->thread].process];
        if (launch->by_stack || fruitless[sample->stack])
            continue;
        launch->by_stack = launched_by_stack(project, launchers, profile->stacks[sample->stack]);
        fruitless[sample->stack] = !launch->by_stack;
    }
    free(fruitless);
    free(launchers);
}

struct project *project_new(const struct profile *profile, const char **mine)
{
    struct project *project = xcalloc(1, sizeof(*project));
    project->profile = profile;
    project->mine = mine;
    sh_new_arena(project->packages);
    find_environments(project);
    place_frames(project, mine);
    find_launches(project);
    return project;
}

void project_free(struct project *project)
{
    array_each (environment, project->environments)
        free(*environment);
    arrfree(project->environments);
    shfree(project->packages);
    free(project->origins);
    free(project->launches);
    free(project);
}

uint64_t project_number(const struct project *project, uint32_t process)
{
    struct launch launch = project->launches[process];
    return (uint64_t)launch.by_stack << 32 | launch.by_command;
}

static bool is_projects_origin(struct launch launch, uint32_t origin)
{
    return origin == FROM_PROJECT || origin == launch.by_stack || origin == launch.by_command;
}

bool project_has_function(struct project *project, uint32_t process, const char *name,
                          const char *path)
{
    array_each (glob, project->mine)
        if (glob_names_path(*glob, path) || matches_head(*glob, name, '.'))
            return true;
    return is_projects_origin(project->launches[process], origin_of_path(project, path));
}

void project_place(const struct project *project, uint32_t process, const uint32_t *frames,
                   size_t depth, uint8_t *standings)
{
    struct launch launch = project->launches[process];
    enum standing caller = STANDING_PROJECT;
    for (size_t i = 0; i < depth; i++) {
        uint32_t origin = project->origins[frames[i]];
        if (origin == FROM_RUNTIME) {
            standings[i] = STANDING_RUNTIME;
            continue;
        }
        if (origin != FROM_CALLER)
            caller = is_projects_origin(launch, origin) ? STANDING_PROJECT : STANDING_PACKAGE;
        standings[i] = caller;
    }
}
