#include "agent/stable_names.h"

#include <ctype.h>

#include "base/containers.h"
#include "base/strings.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define SEPARATORS "-_.:/@ "
/* Kubernetes makes its random suffixes and its hashes of these. */
#define KUBERNETES_LETTERS "bcdfghjklmnpqrstvwxz2456789"

enum {
    SHORTEST_HEX_ID = 8,
    SHORTEST_SERIAL = 6, /* a port, which names an instance for good, has fewer digits */
    SHORTEST_RANDOM_WORD = 20,
    POD_SUFFIX = 5,
    LONGEST_POD_HASH = 10,
};

struct word {
    const char *text;
    size_t length;
};

static bool is_made_of(struct word word, const char *letters, size_t least)
{
    return word.length >= least && strspn(word.text, letters) >= word.length;
}

/* A hash, the start of a UUID, a time or a long serial number. */
static bool is_id(struct word word)
{
    return is_made_of(word, HEX, SHORTEST_HEX_ID) || is_made_of(word, DIGITS, SHORTEST_SERIAL) ||
           (is_made_of(word, DIGITS "abcdefghijklmnopqrstuvwxyz", SHORTEST_RANDOM_WORD) &&
            strcspn(word.text, DIGITS) < word.length);
}

/* As in session-42, session-c3 and run-u7. */
static bool is_counter(struct word word)
{
    bool lettered = word.length && islower((unsigned char)*word.text);
    struct word rest = {word.text + lettered, word.length - lettered};
    return is_made_of(rest, DIGITS, 1) || is_id(rest);
}

static bool ends_in_job(const char *name, const char *end)
{
    const char *start = end;
    while (start > name && !strchr(SEPARATORS, start[-1]))
        start--;
    return end - start == 3 && strncasecmp(start, "job", 3) == 0;
}

/* How much of the first `length` bytes comes before the first word that was made up. */
static size_t stable_length(const char *name, size_t length, bool is_transient)
{
    for (size_t at = 0; at < length;) {
        struct word word = {name + at, strcspn(name + at, SEPARATORS)};
        bool is_counted = at > 0 && (is_transient || ends_in_job(name, name + at - 1));
        if (is_id(word) || (is_counted && is_counter(word)))
            return at - (at > 0 && name[at - 1] != '@');
        at += word.length + 1;
    }
    return length;
}

/* systemd numbers the instances for a socket's connections: NAME@COUNT-PEER. */
static bool is_connection(const char *instance)
{
    size_t count = strspn(instance, DIGITS);
    if (!count || instance[count] != '-')
        return false;
    const char *peer = instance + count + 1;
    return isdigit((unsigned char)*peer) || strchr(peer, ':') || starts_with(peer, "unknown");
}

static char *stable_unit(const char *name)
{
    const char *type = strrchr(name, '.'), *instance = strchr(name, '@');
    bool is_transient = strcmp(type, ".scope") == 0 || starts_with(name, "run-");
    size_t length = instance && is_connection(instance + 1) ? (size_t)(instance + 1 - name)
                                                            : (size_t)(type - name);
    length = stable_length(name, length, is_transient);
    return length ? xasprintf("%.*s%s", (int)length, name, type) : xasprintf("unnamed%s", type);
}

/* The last word of the first `length` bytes, if there is a dash before it. */
static struct word last_word(const char *name, size_t length)
{
    const char *dash = memrchr(name, '-', length);
    return dash ? (struct word){dash + 1, length - (size_t)(dash + 1 - name)}
                : (struct word){"", 0};
}

/* OWNER-SUFFIX, and a Deployment's OWNER-HASH-SUFFIX. A StatefulSet's OWNER-0 stays. */
static size_t pod_owner_length(const char *pod)
{
    size_t length = strlen(pod);
    struct word word = last_word(pod, length);
    if (word.length == POD_SUFFIX && is_made_of(word, KUBERNETES_LETTERS, POD_SUFFIX)) {
        length -= word.length + 1;
        word = last_word(pod, length);
        if (word.length <= LONGEST_POD_HASH && is_made_of(word, KUBERNETES_LETTERS, POD_SUFFIX + 1))
            length -= word.length + 1;
    }
    return stable_length(pod, length, false);
}

/*
 * Docker and Podman call a container that was given no name ADJECTIVE_SURNAME. Their adjectives
 * that people start names with too, such as "elastic", are not listed.
 */
static bool is_made_up_by_docker(const char *name)
{
    static const char adjectives[] =
        " admiring adoring affectionate agitated amazing angry awesome beautiful blissful bold "
        "boring brave busy charming clever compassionate competent condescending confident cranky "
        "crazy dazzling determined distracted dreamy eager ecstatic elated elegant eloquent "
        "exciting fervent festive flamboyant focused friendly frosty funny gallant gifted goofy "
        "gracious happy hardcore heuristic hopeful hungry infallible inspiring intelligent "
        "interesting jolly jovial keen laughing loving lucid magical modest musing mystifying "
        "naughty nervous nifty nostalgic objective optimistic peaceful pedantic pensive practical "
        "priceless quirky quizzical recursing relaxed reverent romantic sad serene silly sleepy "
        "stoic strange stupefied suspicious sweet tender thirsty trusting unruffled upbeat vibrant "
        "vigilant vigorous wizardly wonderful xenodochial youthful zealous ";
    size_t length = strcspn(name, SEPARATORS);
    if (name[length] != '_' || strpbrk(name + length + 1, SEPARATORS))
        return false;
    char *word = xasprintf(" %.*s ", (int)length, name);
    bool found = strstr(adjectives, word);
    free(word);
    return found;
}

static char *stable_words(const char *name)
{
    size_t length = stable_length(name, strlen(name), false);
    return length ? xstrndup(name, length) : xstrdup(*name == '/' ? "/" : "unnamed");
}

bool pod_names_split(const char *name, struct pod_names *names)
{
    const char *first = strchr(name, '/'), *last = strrchr(name, '/');
    if (!first || first == name || strchr(first + 1, '/') != last)
        return false;
    char *copy = xstrdup(name);
    copy[first - name] = copy[last - name] = '\0';
    *names = (struct pod_names){copy, copy + (first - name) + 1, copy + (last - name) + 1};
    return true;
}

char *stable_container_name(const char *name)
{
    struct pod_names names;
    if (pod_names_split(name, &names)) {
        names.pod[pod_owner_length(names.pod)] = '\0';
        char *space = stable_words(names.space), *pod = stable_words(names.pod);
        char *stable = xasprintf("%s/%s/%s", space, pod, names.container);
        free(pod);
        free(space);
        free(names.space);
        return stable;
    }
    if (starts_with(name, "slurm job ")) /* whose id may be of letters alone */
        return xstrdup("slurm job");
    if (ends_with(name, ".service") || ends_with(name, ".scope"))
        return stable_unit(name);
    return stable_words(is_made_up_by_docker(name) ? "" : name);
}

char *stable_program_name(const char *name)
{
    return stable_words(name);
}
