#include "process/secrets.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/containers.h"
#include "base/strings.h"

#define LONGEST_NAME 128
#define SPACES " \t\r\n"

/* A name is a credential's if it holds one of these anywhere, */
static const char *const fragments[] = {"password",      "passwd", "passphrase",
                                        "passcode",      "secret", "credential",
                                        "authorization", "cookie", "bearer"};

/* or if one of its parts ends in one of these. So "max_tokens" and "author" are not. */
static const char *const endings[] = {"pass",  "pwd", "pw",  "token", "key", "keys",      "auth",
                                      "creds", "dsn", "jwt", "sig",   "pin", "signature", "salt"};

static const struct short_option {
    const char *program, *option;
} short_options[] = {
    {"mysql*", "-p"},      {"mariadb*", "-p"}, {"sshpass", "-p"},  {"mongo*", "-p"},
    {"mosquitto_*", "-P"}, {"redis-*", "-a"},  {"valkey-*", "-a"}, {"curl", "-u"},
    {"curl", "--user"},    {"ldap*", "-w"},    {"sqlcmd", "-P"},
};

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || (character && strchr("_-.", character));
}

/* Parts end at punctuation and digits, and before a capital, as in "apiKeyValue". */
static bool ends_part(const char *name, size_t at, size_t length)
{
    return at == length || !isalpha((unsigned char)name[at]) ||
           (isupper((unsigned char)name[at]) && islower((unsigned char)name[at - 1]));
}

static bool names_a_secret(const char *name, size_t length)
{
    if (length > LONGEST_NAME) {
        name += length - LONGEST_NAME;
        length = LONGEST_NAME;
    }
    for (size_t at = 0; at < length; at++) {
        for (size_t i = 0; i < COUNT_OF(fragments); i++) {
            size_t size = strlen(fragments[i]);
            if (at + size <= length && strncasecmp(name + at, fragments[i], size) == 0)
                return true;
        }
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            size_t size = strlen(endings[i]);
            if (at + size <= length && strncasecmp(name + at, endings[i], size) == 0 &&
                ends_part(name, at + size, length))
                return true;
        }
    }
    return false;
}

/*
 * Where the value starts, if the name from `name` to `end` is a credential's and has one. No
 * delimiter can be trusted to end a password, so all the rest of the word goes with it.
 */
static const char *find_value(const char *name, const char *end)
{
    const char *sign = end + strspn(end, "\"'\\]" SPACES);
    bool is_assigned = *sign == '=' || (*sign == ':' && !starts_with(sign, "://"));
    bool is_option = *name == '-' && *end && strchr(SPACES, *end);
    if (!(is_assigned || is_option) || !names_a_secret(name, (size_t)(end - name)))
        return NULL;
    return is_assigned ? sign + 1 + strspn(sign + 1, SPACES) : end + strspn(end, SPACES);
}

/*
 * In "user:password@host" or "scheme://token@host", where the password or token starts. People put
 * any character in a password, so it ends at the last "@" before a space.
 */
static const char *find_password(const char *word, const char *at, const char **end)
{
    bool after_scheme = at - word >= 3 && starts_with(at - 3, "://");
    if (!after_scheme && at != word && !strchr("=" SPACES, at[-1]))
        return NULL;
    const char *after_user = at + strcspn(at, ":/=" SPACES);
    *end = memrchr(at, '@', *after_user == ':' ? strcspn(at, SPACES) : (size_t)(after_user - at));
    if (!*end)
        return NULL;
    if (*after_user == ':' && after_user < *end)
        return starts_with(after_user, "://") ? NULL : after_user + 1;
    return after_scheme && at < *end ? at : NULL;
}

static void append(char **text, const char *start, const char *end)
{
    for (; start < end; start++)
        arrput(*text, *start);
}

char *secrets_mask(const char *word)
{
    char *text = NULL;
    for (const char *at = word, *end; *at; at = end) {
        const char *secret = find_password(word, at, &end);
        if (!secret) {
            for (end = at + 1; is_in_name(*at) && is_in_name(*end);)
                end++;
            secret = is_in_name(*at) ? find_value(at, end) : NULL;
            end = secret ? secret + strlen(secret) : end;
        }
        append(&text, at, secret ? secret : end);
        if (secret && secret < end)
            append(&text, SECRETS_MASK, strchr(SECRETS_MASK, '\0'));
    }
    char *masked = xstrndup(text ? text : "", arrlenu(text));
    arrfree(text);
    return masked;
}

static bool is_for(const struct short_option *option, const char *program)
{
    return fnmatch(option->program, path_name(program), 0) == 0;
}

bool secrets_know_program(const char *program)
{
    for (size_t i = 0; i < COUNT_OF(short_options); i++)
        if (is_for(&short_options[i], program))
            return true;
    return false;
}

bool secrets_come_next(const char *program, const char *option)
{
    for (size_t i = 0; i < COUNT_OF(short_options); i++)
        if (is_for(&short_options[i], program) && strcmp(option, short_options[i].option) == 0)
            return true;
    size_t length = 0;
    while (is_in_name(option[length]))
        length++;
    return option[0] == '-' && !option[length] && !starts_with(option, "--no-") &&
           names_a_secret(option, length);
}

size_t secrets_joined_option(const char *program, const char *word)
{
    for (size_t i = 0; i < COUNT_OF(short_options); i++) {
        size_t length = strlen(short_options[i].option);
        if (is_for(&short_options[i], program) && starts_with(word, short_options[i].option) &&
            word[length] && (word[1] != '-' || word[length] == '='))
            return length + (word[1] == '-');
    }
    return 0;
}
