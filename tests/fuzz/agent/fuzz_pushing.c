/*
 * What pushing reads from others.
 *
 *   | a container's name NUL | a list of KEY=VALUE NUL | the body of a server's answer |
 */
#include <string.h>

#include "agent/otlp_settings.h"
#include "agent/stable_names.h"
#include "base/containers.h"
#include "fuzz.h"

void fuzz(struct input input)
{
    char *name = take_text(&input), *list = take_text(&input);
    char *stable[] = {stable_container_name(name), stable_program_name(name)};
    for (size_t i = 0; i < COUNT_OF(stable); i++) {
        REQUIRE(*stable[i]);
        free(stable[i]);
    }
    struct pprof_label *pairs = NULL;
    otlp_parse_pairs(list, &pairs);
    array_each (pair, pairs) {
        REQUIRE(*pair->key);
        use_text(pair->value);
        free((char *)pair->key);
        free((char *)pair->value);
    }
    arrfree(pairs);
    free(list);
    free(name);

    static const long statuses[] = {200, 400};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        struct error err = {0};
        struct answer answer = {statuses[i], input.bytes, input.size, false};
        otlp_protocol.judge(&answer, &err);
        REQUIRE(!strpbrk(err.message, "\x1b\n"));
        pyroscope_protocol.judge(&answer, &err);
        REQUIRE(!strpbrk(err.message, "\x1b\n"));
    }
}

#define ADD_SEED(text) add_seed(text, sizeof(text) - 1)

void make_seeds(void)
{
    ADD_SEED("shop/web-7d9f8b6c5d-x2k4p/app\0a=b%20c , d = e,\0\n\10\10\2\22\4late");
    ADD_SEED("sshd@7-10.0.0.1:22-10.0.0.9:5.service\0key=%zz\0\10\3\22\3bad");
    ADD_SEED("run-r3f9a1c0de4b5.scope\0\0Bad gateway\r\n");
    ADD_SEED("jolly_hopper\0=\0");
}
