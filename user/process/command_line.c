#include "process/command_line.h"

#include <fnmatch.h>

#include "base/containers.h"
#include "base/strings.h"
#include "process/secrets.h"

#define MOST_WORDS 512 /* more would not fit */
#define LONGEST_WORD (64 << 10)

/* A program that runs other programs, which its command line names or spells out. */
struct runner {
    const char *names; /* extended globs, as are the rest; each is matched with a whole word */
    const char *code_option;  /* the next word, or the rest of this one, is code */
    const char *name_option;  /* the next word names what runs */
    const char *other_option; /* the next word is a value, and no script */
    const char *input_option; /* the code comes on standard input, and the rest are its arguments */
};

static const struct runner runners[] = {
    {"@(python|pypy|ipython|platform-python)*([0-9.dmt])", "-*([bBdEiIOPqsSuvx])c",
     "-*([bBdEiIOPqsSuvx])m", "@(-W|-X|--check-hash-based-pycs)", "-"},
    {"@(sh|bash|dash|ash|ksh|zsh|fish)", "-*([a-bd-z])c*([a-z])", "", "[-+]*([a-z])[oO]",
     "-*([a-z])s"},
    {"@(node|nodejs|bun|deno)", "@(-e|-p|-pe|--eval|--print)", "", "@(-r|--require|--import)", "-"},
    {"@(perl|ruby)*([0-9.])", "-*([alnpw])[eE]", "", "@(-I|-r)", "-"},
    {"php*([0-9.])", "-r", "-f", "@(-c|-d)", "--"},
    {"java", "", "@(-jar|-m|--module)", "@(-cp|-classpath|--class-path|-p|--module-path|--add-*)",
     ""},
    {"@(dotnet|julia|lua|luajit|Rscript)", "-e", "", "", "-"},
};

/* What those who start Python workers give them as code. */
static const struct {
    const char *code, *name;
} workers[] = {
    {"*multiprocessing.spawn import spawn_main*", "[multiprocessing worker]"},
    {"*multiprocessing.forkserver import main*", "[multiprocessing fork server]"},
    {"from *.resource_tracker import main*", "[resource tracker]"},
    {"\"\"\"jitline recovers lines *", HELPER_NAME},
};

bool arguments_named(const char *name, enum arguments *arguments)
{
    static const char *const names[] = {"none", "masked", "all"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *arguments = (enum arguments)i;
            return true;
        }
    }
    return false;
}

/* Matching an extended glob can take very long, and what we look for is short. */
static bool matches(const char *glob, const char *word)
{
    return *glob && strnlen(word, 32) < 32 && fnmatch(glob, word, FNM_EXTMATCH) == 0;
}

static const struct runner *runner_named(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(runners); i++)
        if (matches(runners[i].names, path_name(word)))
            return &runners[i];
    return NULL;
}

/* The length of the option that `word` starts with, if its value is joined to it; or else 0. */
static size_t joined_option(const char *glob, const char *word)
{
    char option[16] = "";
    for (size_t length = 1; length < sizeof(option) && word[length - 1] && word[length]; length++) {
        option[length - 1] = word[length - 1];
        if (matches(glob, option) && (word[1] != '-' || word[length] == '='))
            return length + (word[1] == '-');
    }
    return 0;
}

static void add_word(char **line, const char *word, size_t length)
{
    if (*line)
        arrput(*line, ' ');
    memcpy(arraddnptr(*line, length + 1), word, length);
    (void)arrpop(*line);
}

static void add_masked(char **line, const char *word)
{
    char *masked = secrets_mask(word);
    add_word(line, masked, strlen(masked));
    free(masked);
}

static const char *worker_name(const char *code)
{
    for (size_t i = 0; code && i < COUNT_OF(workers); i++)
        if (fnmatch(workers[i].code, code, 0) == 0)
            return workers[i].name;
    return NULL;
}

/* Where a runner's options end: at its code, or at the name of its script or module. */
static char *const *find_subject(const struct runner *runner, char *const *words)
{
    for (; *words && strchr("-+@", **words) && **words; words++) {
        if (matches(runner->input_option, *words) || matches(runner->code_option, *words) ||
            joined_option(runner->code_option, *words) || matches(runner->name_option, *words) ||
            joined_option(runner->name_option, *words))
            break;
        words += matches(runner->other_option, *words) && words[1];
    }
    return words;
}

static void add_subject_only(char **line, char *const *words)
{
    /* A server that sets its own title puts it all in one word. */
    size_t length = words[1] ? strlen(words[0]) : strcspn(words[0], " ");
    char *program = xstrndup(words[0], length - (length && words[0][length - 1] == ':'));
    add_masked(line, program);
    const struct runner *runner = runner_named(program);
    free(program);
    char *const *subject = runner ? find_subject(runner, words + 1) : NULL;
    if (!subject || !*subject || joined_option(runner->code_option, *subject))
        return;
    if (matches(runner->code_option, *subject)) {
        const char *name = worker_name(subject[1]);
        add_masked(line, name ? name : *subject);
    } else if (!secrets_come_next(words[0], subject[-1])) {
        add_masked(line, *subject);
        if (matches(runner->name_option, *subject) && subject[1])
            add_masked(line, subject[1]);
    }
}

/* The last runner in a command line. It need not come first: `env` or `sudo` may start it. */
struct running {
    const struct runner *runner;
    char *const *subject;
};

/* `word` is not the first of its line. Sets how much of it is an option that is joined to code. */
static bool is_code(struct running running, char *const *word, size_t *option_length)
{
    const char *option = running.runner ? running.runner->code_option : "";
    if (running.subject == word - 1 && matches(option, word[-1]))
        return true;
    if (running.subject == word && !matches(option, *word) &&
        (*option_length = joined_option(option, *word)))
        return true;
    /* Such as su and psql. A file's name, as for a compiler, seldom has these characters. */
    return strcmp(word[-1], "-c") == 0 && strpbrk(*word, " \t\n;()'\"");
}

static void add_all_masked(char **line, char *const *words)
{
    const char *program = words[0];
    struct running running = {.subject = words};
    for (size_t i = 0; words[i] && arrlen(*line) < LONGEST_COMMAND; i++) {
        size_t shown = 0;
        if (i && strcmp(words[i], "-c") == 0 && worker_name(words[i + 1])) {
            add_masked(line, worker_name(words[i + 1]));
            return;
        }
        if ((i && is_code(running, words + i, &shown)) ||
            (i && secrets_come_next(program, words[i - 1])) ||
            (shown = secrets_joined_option(program, words[i]))) {
            char *hidden = xasprintf("%.*s" SECRETS_MASK, (int)shown, words[i]);
            add_word(line, hidden, strlen(hidden));
            free(hidden);
        } else {
            add_masked(line, words[i]);
        }
        if (secrets_know_program(words[i]))
            program = words[i];
        const struct runner *runner = words + i >= running.subject ? runner_named(words[i]) : NULL;
        if (runner)
            running = (struct running){runner, find_subject(runner, words + i + 1)};
    }
}

char *command_line_of_words(char *const *words, enum arguments arguments)
{
    char *line = NULL, **bounded = NULL;
    for (size_t i = 0; words[i] && i < MOST_WORDS; i++)
        arrput(bounded, strnlen(words[i], LONGEST_WORD) < LONGEST_WORD || arguments == ARGUMENTS_ALL
                            ? words[i]
                            : SECRETS_MASK);
    arrput(bounded, NULL);
    if (arguments == ARGUMENTS_MASKED)
        add_all_masked(&line, bounded);
    else if (arguments == ARGUMENTS_NONE && bounded[0])
        add_subject_only(&line, bounded);
    for (size_t i = 0; arguments == ARGUMENTS_ALL && bounded[i]; i++)
        add_word(&line, bounded[i], strnlen(bounded[i], LONGEST_COMMAND));
    char *whole = xstrndup(line ? line : "",
                           arrlen(line) < LONGEST_COMMAND ? arrlenu(line) : LONGEST_COMMAND);
    arrfree(bounded);
    arrfree(line);
    return whole;
}

char *command_line_of_file(const char *contents, size_t size, enum arguments arguments)
{
    while (size && !contents[size - 1])
        size--;
    char **words = NULL;
    for (size_t at = 0; at < size && arrlen(words) < MOST_WORDS; at += strlen(contents + at) + 1)
        arrput(words, (char *)contents + at);
    arrput(words, NULL);
    char *line = size ? command_line_of_words(words, arguments) : NULL;
    arrfree(words);
    return line;
}

/* A line does not show where a word ends, so "/My Work/app.py" has to be put together again. */
static size_t script_length(const char *script)
{
    size_t first = strcspn(script, " ");
    const char *end = strstr(script, ".py");
    while (end && end[3] && end[3] != ' ')
        end = strstr(end + 1, ".py");
    size_t length = end ? (size_t)(end - script) + strlen(".py") : 0;
    bool is_one_path = length > first && memchr(script, '/', first) &&
                       !memchr(script + 1, '.', first - 1) && !memmem(script, first, "bin/", 4) &&
                       !memmem(script, length, " -", 2) && !memmem(script, length, " /", 2);
    return is_one_path ? length : first;
}

/* `rest` is the line from `subject` on. */
static char *describe_subject(const struct runner *runner, char *const *subject, const char *rest)
{
    size_t joined = joined_option(runner->code_option, *subject);
    if (matches(runner->code_option, *subject)) {
        const char *name = subject[1] ? worker_name(rest + (subject[1] - subject[0])) : NULL;
        return xstrdup(name ? name : *subject);
    }
    if (joined)
        return xstrndup(*subject, joined);
    if (matches(runner->name_option, *subject) && subject[1])
        return xasprintf("%s %s", *subject, subject[1]);
    return xstrndup(rest, rest[0] == '[' && strchr(rest, ']') ? strcspn(rest, "]") + 1
                                                              : script_length(rest));
}

char *command_line_subject(const char *line)
{
    char *copy = xstrndup(line, LONGEST_COMMAND), **words = NULL, *state = NULL;
    for (char *word = strtok_r(copy, " ", &state); word; word = strtok_r(NULL, " ", &state))
        arrput(words, word);
    arrput(words, NULL);
    const struct runner *runner = words[0] ? runner_named(words[0]) : NULL;
    char *const *subject = runner ? find_subject(runner, words + 1) : NULL;
    char *text =
        subject && *subject ? describe_subject(runner, subject, line + (*subject - copy)) : NULL;
    arrfree(words);
    free(copy);
    return text;
}
