#include "agent/client.h"

#define CURL_DISABLE_TYPECHECK
#include <arpa/inet.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/slurp.h"
#include "base/strings.h"
#include "version.h"

#define PUSH_PATH "/push.v1.PusherService/Push"

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 30,
    LONGEST_PAUSE_SECONDS = 3600,
    LONGEST_TOKEN = 16 << 10,
};

// clang-format off
#define CURL_FUNCTIONS(X) \
    X(easy_init) X(easy_cleanup) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror) \
    X(slist_append) X(slist_free_all) X(url) X(url_set) X(url_get) X(url_cleanup) X(free)
// clang-format on

static struct {
#define DECLARE(name) typeof(curl_##name) *name;
    CURL_FUNCTIONS(DECLARE)
} curl;

struct client {
    const struct client_options *options;
    CURL *handle;
    char failure[CURL_ERROR_SIZE];
    char reply[300]; /* its start */
};

static int load_curl(struct error *err)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW) ?: dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    bool whole = library;
#define LOAD(name) whole = whole && (curl.name = dlsym(library, "curl_" #name));
    CURL_FUNCTIONS(LOAD)
    if (whole)
        return 0;
    error_set(err, "--push needs libcurl: %s", dlerror());
    return error_remedy(err, "Install it: on Debian and Ubuntu, the package is libcurl4.");
}

static bool fits_a_header(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] < ' ' || text[i] > '~')
            return false;
    return size > 0;
}

/* Without what editors put around it. The caller frees it. */
static char *read_token(const char *path, struct error *err)
{
    size_t size;
    /* It is read again for each push, which a pipe could not bear. */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char *text = slurp_borrowed(fd, LONGEST_TOKEN + 1, &size), *token = NULL;
    if (!text) {
        error_set_errno(err, "cannot read the token in %s", path);
        error_remedy(err, "Name a file that user %u can read without privileges.", geteuid());
    }
    if (fd >= 0)
        close(fd);
    if (!text)
        return NULL;
    const char *start = text, *end = text + size;
    if (size >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
        start += 3;
    while (start < end && strchr(" \t\r\n", *start))
        start++;
    while (start < end && strchr(" \t\r\n", end[-1]))
        end--;
    if (size <= LONGEST_TOKEN && fits_a_header(start, (size_t)(end - start))) {
        token = xstrndup(start, (size_t)(end - start));
    } else {
        error_set(err, "%s does not hold a token", path);
        error_remedy(err, "Put the token alone in it, on one line, as ASCII or UTF-8.");
    }
    free(text);
    return token;
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *context)
{
    struct client *client = context;
    size_t used = strlen(client->reply), room = sizeof(client->reply) - 1 - used;
    size_t taken = size * count < room ? size * count : room;
    memcpy(client->reply + used, bytes, taken);
    client->reply[used + taken] = '\0';
    return size * count;
}

static char *push_url(const char *base, struct error *err)
{
    size_t length = strlen(base);
    while (length && base[length - 1] == '/')
        length--;
    char *url = xasprintf("%.*s%s", (int)length, base, strstr(base, PUSH_PATH) ? "" : PUSH_PATH);
    CURLU *parsed = curl.url();
    bool sound = (starts_with(base, "http://") || starts_with(base, "https://")) &&
                 length > strlen("https:") && !strpbrk(base, "?#") &&
                 curl.url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl.url_cleanup(parsed);
    if (sound)
        return url;
    free(url);
    error_set(err, "--push takes the address of a Pyroscope server");
    error_remedy(err, "Give one such as https://profiles.example.com or http://localhost:4040.");
    return NULL;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* Refuses to send credentials where the network can read them. */
static int check_route(const struct client_options *options, const char *url, bool *is_local,
                       struct error *err)
{
    char *host = NULL, *user = NULL;
    CURLU *parsed = curl.url();
    curl.url_set(parsed, CURLUPART_URL, url, 0);
    curl.url_get(parsed, CURLUPART_HOST, &host, 0);
    curl.url_get(parsed, CURLUPART_USER, &user, 0);
    *is_local = host && is_loopback(host);
    int result = 0;
    if ((options->token_file || user) && starts_with(url, "http://") && !*is_local &&
        !options->allows_plain_http) {
        error_set(err, "--push would send credentials to %s unencrypted", host ? host : "a host");
        result = error_remedy(err, "Use https://. If the network between is safe, give "
                                   "--allow-plain-http.");
    }
    curl.free(host);
    curl.free(user);
    curl.url_cleanup(parsed);
    return result;
}

static int check_options(const struct client_options *options, struct error *err)
{
    if (options->tenant && !fits_a_header(options->tenant, strlen(options->tenant)))
        return error_set(err, "--tenant takes printable ASCII characters");
    if (options->ca_file && access(options->ca_file, R_OK) < 0)
        return error_set_errno(err, "cannot read the certificates in %s", options->ca_file);
    char *token = options->token_file ? read_token(options->token_file, err) : NULL;
    int result = options->token_file && !token ? -1 : 0;
    free(token);
    return result;
}

struct client *client_new(const struct client_options *options, struct error *err)
{
    char *url = NULL;
    if (check_options(options, err) || load_curl(err) || !(url = push_url(options->url, err)))
        return NULL;
    bool is_local;
    if (check_route(options, url, &is_local, err)) {
        free(url);
        return NULL;
    }
    CURL *handle = curl.easy_init();
    if (!handle) {
        free(url);
        error_set(err, "cannot start libcurl");
        return NULL;
    }
    struct client *client = xcalloc(1, sizeof(*client));
    client->options = options;
    client->handle = handle;
    /* Redirects are not followed, so the token and the profiles go to this address alone. */
    curl.easy_setopt(handle, CURLOPT_URL, url);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "jitline/" JITLINE_VERSION);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, client->failure);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_reply);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, client);
    if (is_local) /* $http_proxy would take it off this host */
        curl.easy_setopt(handle, CURLOPT_PROXY, "");
    if (options->ca_file) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, options->ca_file);
        curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    free(url);
    return client;
}

void client_free(struct client *client)
{
    if (client)
        curl.easy_cleanup(client->handle);
    free(client);
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *start,
                                     const char *rest)
{
    char *line = xasprintf("%s%s", start, rest);
    headers = curl.slist_append(headers, line);
    free(line);
    return headers;
}

static CURLcode post(struct client *client, const char *token, const void *body, size_t size)
{
    const struct client_options *options = client->options;
    struct curl_slist *headers = add_header(NULL, "Content-Type: ", "application/proto");
    headers = add_header(headers, "Connect-Protocol-Version: ", "1");
    headers = add_header(headers, "Expect:", "");
    if (options->tenant)
        headers = add_header(headers, "X-Scope-OrgID: ", options->tenant);
    if (token && options->user) {
        curl.easy_setopt(client->handle, CURLOPT_USERNAME, options->user);
        curl.easy_setopt(client->handle, CURLOPT_PASSWORD, token);
    } else if (token) {
        headers = add_header(headers, "Authorization: Bearer ", token);
    }
    curl.easy_setopt(client->handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl.easy_setopt(client->handle, CURLOPT_POSTFIELDS, body);
    client->reply[0] = client->failure[0] = '\0';
    CURLcode code = curl.easy_perform(client->handle);
    curl.easy_setopt(client->handle, CURLOPT_HTTPHEADER, NULL);
    curl.slist_free_all(headers);
    return code;
}

static enum delivery judge(struct client *client, long status, struct error *err)
{
    if (status / 100 == 2)
        return DELIVERED;
    client->reply[strcspn(client->reply, "\r\n")] = '\0';
    error_set(err, "the server answered %ld%s%s", status, *client->reply ? ": " : "",
              client->reply);
    if (status == 401 || status == 403)
        error_remedy(err, "Check --token-file, --user and --tenant.");
    else if (status == 404 || status == 405 || status / 100 == 3)
        error_remedy(err, "Check the address given to --push. Redirects are not followed.");
    return status == 400 || status == 413 || status == 422 ? REFUSED : TRY_LATER;
}

enum delivery client_send(struct client *client, const void *body, size_t size, uint64_t *pause_ns,
                          struct error *err)
{
    *pause_ns = 0;
    char *token = NULL;
    if (client->options->token_file && !(token = read_token(client->options->token_file, err)))
        return TRY_LATER;
    CURLcode code = post(client, token, body, size);
    free(token);
    if (code != CURLE_OK) {
        error_set(err, "%s", *client->failure ? client->failure : curl.easy_strerror(code));
        if (code == CURLE_PEER_FAILED_VERIFICATION)
            error_remedy(err, "If a private authority signed its certificate, give --ca-file.");
        return TRY_LATER;
    }
    long status = 0;
    curl_off_t pause = 0;
    curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    curl.easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &pause);
    if (pause > 0)
        *pause_ns =
            (uint64_t)(pause < LONGEST_PAUSE_SECONDS ? pause : LONGEST_PAUSE_SECONDS) * NS_PER_S;
    return judge(client, status, err);
}
