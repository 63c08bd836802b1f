#include "capture/recovery/checker.h"

#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "capture/recovery/helper.h"

#define MOST_HELPERS 4
#define REQUEST_SECONDS 10 /* the recording waits meanwhile */
#define MEMORY_BYTES (384 << 20)
#define IDLE_NS (30 * NS_PER_S)

struct station {
    int vantage;
    char *command;
    struct helper *helper; /* NULL after a failure, which is not repeated until it has rested */
    uint64_t used_ns;
};

struct checker {
    struct broker *broker;
    struct station *stations; /* oldest first */
};

struct checker *checker_new(struct broker *broker)
{
    struct checker *checker = xcalloc(1, sizeof(*checker));
    checker->broker = broker;
    return checker;
}

static void close_station(struct checker *checker, ptrdiff_t index)
{
    helper_free(checker->stations[index].helper);
    free(checker->stations[index].command);
    arrdel(checker->stations, index);
}

void checker_free(struct checker *checker)
{
    while (arrlen(checker->stations))
        close_station(checker, 0);
    arrfree(checker->stations);
    free(checker);
}

void checker_rest(struct checker *checker)
{
    for (ptrdiff_t i = arrlen(checker->stations) - 1; i >= 0; i--)
        if (monotonic_ns() - checker->stations[i].used_ns > IDLE_NS)
            close_station(checker, i);
}

static struct station *find_station(struct checker *checker, int vantage, struct python *python)
{
    array_each (station, checker->stations)
        if (station->vantage == vantage && strcmp(station->command, python->command) == 0)
            return station;
    if (!python_is_alive(python))
        return NULL;
    struct helper_options options = {python, -1, REQUEST_SECONDS, MEMORY_BYTES};
    struct helper *helper = helper_start(checker->broker, &options, NULL);
    if (!helper && !python_is_alive(python))
        return NULL;
    if (arrlen(checker->stations) == MOST_HELPERS)
        close_station(checker, 0);
    arrput(checker->stations,
           ((struct station){vantage, xstrdup(python->command), helper, monotonic_ns()}));
    return &arrlast(checker->stations);
}

static json_t *list_names(char **names)
{
    json_t *list = json_array();
    array_each (name, names)
        json_array_append_new(list, json_string(*name));
    return list;
}

static struct message describe(const struct cpython_body *body, const char *text, size_t size)
{
    json_t *constants = json_array();
    array_each (constant, body->constants)
        json_array_append_new(constants, json_integer(constant->digest));
    struct message request = {
        .head = json_pack("{ss so? sI so so so sI sI}", "do", "check", "name",
                          json_string(body->name), "first_line", (json_int_t)body->first_line,
                          "names", list_names(body->names), "locals", list_names(body->locals),
                          "constants", constants, "table_size", (json_int_t)arrlen(body->table),
                          "instructions_size", (json_int_t)arrlen(body->instructions))};
    message_append(&request, body->table, arrlenu(body->table));
    message_append(&request, body->instructions, arrlenu(body->instructions));
    message_append(&request, text, size);
    return request;
}

enum check checker_compare(struct checker *checker, int vantage, struct python *python,
                           const struct cpython_body *body, const char *text, size_t size)
{
    static const char *const verdicts[] = {
        [CHECK_SAME] = "same", [CHECK_EXTENDED] = "extended", [CHECK_DIFFERENT] = "different"};
    struct station *station =
        python && python->command && body->is_whole ? find_station(checker, vantage, python) : NULL;
    if (!station || !station->helper)
        return CHECK_UNAVAILABLE;
    struct message request = describe(body, text, size), reply = {0};
    if (helper_ask(station->helper, &request, &reply, NULL) < 0) {
        helper_free(station->helper);
        station->helper = NULL;
    }
    station->used_ns = monotonic_ns();
    const char *verdict = json_string_value(json_object_get(reply.head, "verdict"));
    enum check check = CHECK_DIFFERENT;
    while (check != CHECK_UNAVAILABLE && (!verdict || strcmp(verdict, verdicts[check]) != 0))
        check--;
    message_clear(&request);
    message_clear(&reply);
    return check;
}
