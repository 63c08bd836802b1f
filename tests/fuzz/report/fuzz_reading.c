/* A path, a function's name, the line that calls it, a command and a glob, each ending in NUL. */
#include "base/containers.h"
#include "fuzz.h"
#include "report/reading/categories.h"
#include "report/reading/project.h"
#include "report/reading/public_calls.h"
#include "report/reading/wait_sites.h"

enum {
    PATH,
    NAME,
    TEXT,
    COMMAND,
    GLOB,
    FIELDS
};

static void add_frame(struct profile *profile, struct function_row row)
{
    uint32_t id = (uint32_t)arrlen(profile->functions);
    arrput(profile->functions, ((struct function){row, id}));
    arrput(profile->frames, ((struct frame_row){id, row.source, 1, true, false}));
    arrput(profile->locations, ((struct location){.first_frame = id, .frame_count = 1}));
    arrput(profile->stack_locations, id);
}

/* One stack: a script calls the function as Python's, as Numba's and as a binary's. */
static struct profile *make_profile(char *const fields[FIELDS])
{
    struct profile *profile = profile_new();
    arrput(profile->sources,
           ((struct source_row){
               .path = "/env/bin/tool", .text = fields[TEXT], .size = strlen(fields[TEXT])}));
    arrput(profile->sources, (struct source_row){.path = fields[PATH]});
    const struct function_row rows[] = {
        {.name = "__main__.<module>", .kind = KIND_PYTHON, .source = 1},
        {.name = fields[NAME], .kind = KIND_PYTHON, .source = 2},
        {.name = fields[NAME], .kind = KIND_NUMBA, .role = ROLE_NUMBA},
        {.name = fields[NAME], .kind = KIND_NATIVE, .role = ROLE_NATIVE, .object = fields[PATH]},
        {.name = fields[NAME], .kind = KIND_NATIVE, .object = fields[PATH]},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        add_frame(profile, rows[i]);
    arrput(profile->stacks, (struct stack){.depth = COUNT_OF(rows)});
    arrput(profile->processes, (struct process_row){.command = fields[COMMAND]});
    arrput(profile->threads, ((struct thread_row){.process = 1, .name = ""}));
    arrput(profile->samples, ((struct sample){.row = {.thread = 1, .stack = 1}}));
    return profile;
}

void fuzz(struct input input)
{
    char *fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = take_text(&input);
    struct profile *profile = make_profile(fields);
    const uint32_t *frames = profile->stack_locations;
    size_t depth = arrlenu(frames);

    const char **mine = NULL;
    arrput(mine, fields[GLOB]);
    struct project *project = project_new(profile, mine);
    uint8_t *standings = xcalloc(depth, sizeof(*standings));
    project_place(project, 1, frames, depth, standings);
    REQUIRE(standings[0] == STANDING_PROJECT);

    struct wait_sites *sites = wait_sites_new(profile);
    awaited_on(sites, frames, depth);
    for (size_t i = 1; i < depth; i++) {
        const struct function_row *function = frame_function(profile, frames[i]);
        marks_of(function);
        REQUIRE(public_call_find(profile, frames + i, depth - i, fields[TEXT]) < depth - i);
        char *name = public_call_name(profile, function, *fields[TEXT] ? fields[TEXT] : NULL);
        use_text(name);
        free(name);
    }
    wait_sites_free(sites);
    free(standings);
    project_free(project);
    arrfree(mine);
    profile_free(profile);
    for (size_t i = 0; i < FIELDS; i++)
        free(fields[i]);
}

#define IN "/env/lib/python3.12/site-packages/"
#define SEED(text) add_seed(text, sizeof(text) - 1)

void make_seeds(void)
{
    SEED(IN
         "pandas/core/frame.py\0pandas.core.frame.DataFrame.take\0df.take(i)\0python a.py\0pan*");
    SEED(IN "numpy/random/mtrand.so\0numpy.random.mtrand.RandomState.rand [python wrapper]\0"
            "np.random.rand(3)\0python -m numpy\0/env/");
    SEED(IN "numpy/linalg/_linalg.py\0numpy.linalg._linalg.solve\0\0python -mtool\0_linalg.py");
    SEED(IN "tool/_io/core.py\0tool._io.core.main\0sys.exit(main())\0python /env/bin/tool\0tool");
    SEED(IN "fast/_core.abi3.so\0_core.abi3.so+0x1200\0y = fast.fold(x)  # (a)\0python -c\0_core");
    SEED(IN "a/b.py\0a.b.f.<locals>.wrapper\0x.g(y)\0python\0a.b");
    SEED("/env/lib/libuv.so.1\0epoll_wait\0\0node\0libuv");
}
