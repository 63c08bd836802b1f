#include "agent/otlp_settings.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "base/strings.h"

#define PREFIX "OTEL_EXPORTER_OTLP_"

enum {
    DEFAULT_TIMEOUT_MS = 10000
};

struct setting {
    char name[64];
    const char *value; /* NULL if it is not set, or empty */
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The form for profiles replaces the general one. */
static struct setting setting(const char *last_words)
{
    struct setting found;
    snprintf(found.name, sizeof(found.name), PREFIX "PROFILES_%s", last_words);
    if (!variable(found.name))
        snprintf(found.name, sizeof(found.name), PREFIX "%s", last_words);
    found.value = variable(found.name);
    return found;
}

/* Without the blanks around it. NULL if an escape is malformed or stands for NUL. */
static char *decode(const char *start, const char *end)
{
    while (start < end && isblank((unsigned char)*start))
        start++;
    while (start < end && isblank((unsigned char)end[-1]))
        end--;
    char *text = xcalloc((size_t)(end - start) + 1, 1);
    for (char *out = text; start < end; out++) {
        *out = *start++;
        if (*out != '%')
            continue;
        bool sound = end - start >= 2 && isxdigit((unsigned char)start[0]) &&
                     isxdigit((unsigned char)start[1]);
        if (!sound || !(*out = (char)strtol((char[]){start[0], start[1], '\0'}, NULL, 16))) {
            free(text);
            return NULL;
        }
        start += 2;
    }
    return text;
}

bool otlp_parse_pairs(const char *list, struct pprof_label **pairs)
{
    for (const char *end; *list; list = end + (*end == ',')) {
        end = strchrnul(list, ',');
        if (list + strspn(list, " \t") == end)
            continue;
        const char *equals = memchr(list, '=', (size_t)(end - list));
        if (!equals)
            return false;
        char *key = decode(list, equals), *value = decode(equals + 1, end);
        if (!key || !*key || !value) {
            free(key);
            free(value);
            return false;
        }
        arrins(*pairs, 0, ((struct pprof_label){key, value}));
    }
    return true;
}

/* The value is not shown, as it may hold a secret. */
static int read_pairs(const char *name, struct pprof_label **pairs, struct error *err)
{
    if (otlp_parse_pairs(variable(name) ?: "", pairs))
        return 0;
    error_set(err, "%s is malformed", name);
    return error_remedy(err, "Write KEY=VALUE,KEY=VALUE, with %%2C for a comma and %%25 for %%.");
}

static int read_endpoint(struct destination *destination, struct error *err)
{
    if (strcmp(destination->url, "env") != 0)
        return 0;
    struct setting endpoint = setting("ENDPOINT");
    destination->url = endpoint.value;
    destination->url_is_whole = starts_with(endpoint.name, PREFIX "PROFILES_");
    if (endpoint.value)
        return 0;
    error_set(err, "--otlp env needs " PREFIX "ENDPOINT or " PREFIX "PROFILES_ENDPOINT");
    return error_remedy(err, "Set one, or give the address itself. sudo passes them on with -E.");
}

static int read_transport(struct destination *destination, struct error *err)
{
    struct setting protocol = setting("PROTOCOL"), compression = setting("COMPRESSION");
    if (protocol.value && strcasecmp(protocol.value, "http/protobuf") != 0) {
        error_set(err, "%s is %s, but jitline sends only http/protobuf", protocol.name,
                  protocol.value);
        return error_remedy(err, "Set " PREFIX "PROFILES_PROTOCOL=http/protobuf, and use the "
                                 "collector's HTTP port: usually 4318, where gRPC has 4317.");
    }
    destination->compresses = !compression.value || strcasecmp(compression.value, "gzip") == 0;
    if (!destination->compresses && strcasecmp(compression.value, "none") != 0)
        return error_set(err, "%s takes gzip or none, not '%s'", compression.name,
                         compression.value);

    struct setting timeout = setting("TIMEOUT");
    char *rest = "";
    destination->timeout_ms = timeout.value ? strtol(timeout.value, &rest, 10) : DEFAULT_TIMEOUT_MS;
    if (*rest || destination->timeout_ms < 0 || destination->timeout_ms > INT_MAX)
        return error_set(err, "%s takes a number of milliseconds, such as 10000, not '%s'",
                         timeout.name, timeout.value);
    return 0;
}

static int read_certificates(struct destination *destination, struct error *err)
{
    destination->ca_file = setting("CERTIFICATE").value ?: destination->ca_file;
    destination->certificate_file = setting("CLIENT_CERTIFICATE").value;
    destination->key_file = setting("CLIENT_KEY").value;
    if (destination->key_file && !destination->certificate_file)
        return error_set(err, "%s needs " PREFIX "CLIENT_CERTIFICATE", setting("CLIENT_KEY").name);
    return 0;
}

/* In order of precedence: --label, OTEL_SERVICE_NAME, OTEL_RESOURCE_ATTRIBUTES. */
static int read_attributes(struct destination *destination, struct error *err)
{
    struct pprof_label *all = NULL, *listed = NULL;
    array_each (label, destination->labels) {
        const char *key = strcmp(label->key, "service_name") == 0 ? "service.name"
                          : strcmp(label->key, "host") == 0       ? "host.name"
                                                                  : label->key;
        arrput(all, ((struct pprof_label){key, label->value}));
    }
    arrput(all, ((struct pprof_label){"service.name", variable("OTEL_SERVICE_NAME") ?: ""}));
    int result = read_pairs("OTEL_RESOURCE_ATTRIBUTES", &listed, err);
    array_each (pair, listed) {
        arrput(all, ((struct pprof_label){plain_text(pair->key, strlen(pair->key)), pair->value}));
        free((char *)pair->key);
    }
    arrfree(listed);
    destination->labels = all;
    return result;
}

int otlp_settings_apply(struct destination *destination, struct error *err)
{
    bool failed = read_transport(destination, err) || read_endpoint(destination, err) ||
                  read_certificates(destination, err) || read_attributes(destination, err) ||
                  read_pairs(setting("HEADERS").name, &destination->headers, err);
    return failed ? -1 : 0;
}
