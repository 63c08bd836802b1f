/* Where profiles are pushed, and what differs between the kinds of server. */
#pragma once

#include "base/error.h"
#include "report/export/otlp.h"

enum delivery {
    DELIVERED,
    DELIVERED_WITH_REMARK, /* perhaps only in part; it must not be sent again */
    TRY_LATER,             /* the server or the settings are at fault */
    THROTTLED,             /* over a limit, which may pass or may be this request's for good */
    REFUSED,               /* it must not be sent again */
};

struct answer {
    long status;
    const uint8_t *body;
    size_t size;
    bool is_cut; /* the body was too long to read */
};

struct destination {
    const struct protocol *protocol;
    const char *url;            /* with or without the protocol's path */
    bool url_is_whole;          /* no path is to be added */
    struct pprof_label *labels; /* an stb_ds array; the first for a key replaces ours */
    bool compresses;
    long timeout_ms; /* 0 for none */

    const char *token_file; /* read for each request, so that it can be replaced; or NULL */
    const char *user;       /* with one, the token is its password; without, a bearer token */
    const char *tenant;
    struct pprof_label *headers;             /* an stb_ds array; they count as credentials */
    const char *ca_file;                     /* in place of the system's authorities */
    const char *certificate_file, *key_file; /* the client's */
    bool allows_plain_http;                  /* for credentials, beyond this host */
};

struct protocol {
    const char *option;  /* that chooses it */
    const char *server;  /* for messages, with its article */
    const char *example; /* of an address */
    const char *path;
    const char *suffix;           /* of its requests in the spool */
    const char *const headers[3]; /* up to a NULL */

    /* Takes over `profile`. The same recording always gives the same requests. */
    void (*encode)(struct profile *profile, const struct destination *destination,
                   request_visitor *visit, void *context);

    /* Sets `err` unless the result is DELIVERED. */
    enum delivery (*judge)(const struct answer *answer, struct error *err);
};

extern const struct protocol pyroscope_protocol, otlp_protocol;

/* Sets `err` to the status and the start of the first line of `reason`, which may be any bytes. */
void answer_describe(long status, const void *reason, size_t size, struct error *err);
