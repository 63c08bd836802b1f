#include "cli/agent_options.h"

#include <ctype.h>

#include "agent/otlp_settings.h"
#include "base/clock.h"
#include "base/containers.h"
#include "base/duration.h"
#include "base/strings.h"
#include "cli/cli.h"

#define AGENT_HZ 19
#define RECOVERY_BUDGET 0.01
#define PYROSCOPE_TIMEOUT_MS 30000
#define MB (1ULL << 20)

enum {
    OPTION_DIR = 768,
    OPTION_ROTATE,
    OPTION_MAX_SIZE,
    OPTION_MAX_AGE,
    OPTION_RECOVERY_BUDGET,
    OPTION_PUSH,
    OPTION_OTLP,
    /* The rest need one of those two. */
    OPTION_TOKEN_FILE,
    OPTION_USER,
    OPTION_TENANT,
    OPTION_CA_FILE,
    OPTION_ALLOW_PLAIN_HTTP,
    OPTION_LABEL,
    OPTION_SPOOL_SIZE,
};

static const char help[] =
    "Usage: jitline agent [TARGET] --dir DIR [--push URL] [--otlp URL] [OPTIONS]\n"
    "Profile until stopped, into rotating recordings that 'jitline report DIR' reads.\n"
    "The target is -a unless you give another.\n\n";

static const char own_help[] =
    "      --dir DIR         where the recordings are kept\n"
    "      --rotate TIME     the length of one recording (default 1m)\n"
    "      --max-size SIZE   delete the oldest to stay under this: 500M, 2G (default 1G)\n"
    "      --max-age TIME    delete those that are older: 12h, 30d (default 7d)\n"
    "  -F, --frequency HZ    samples a second of CPU time (default 19)\n"
    "      --recover-lines   recompile the hottest Numba code to get its lines\n"
    "      --recovery-budget PERCENT\n"
    "                        of one CPU, that this may use on average (default 1)\n"
    "      --[no-]waits      time off the CPU; sent only by --otlp (default: on for "
    "-p)\n"
    "      --memory          which lines hold memory, in steps of 4 MB; it is not sent\n"
    "      --[no-]calls      calls a second and time a call (default: on for "
    "-p)\n" SESSION_ARGUMENTS_HELP "  -q, --quiet           print only what goes wrong\n"
    "  -h, --help            print this\n\n"
    "      --push URL        also send each recording to this Pyroscope server\n"
    "      --otlp URL        also send each to this OpenTelemetry collector, over HTTP;\n"
    "                        reads OTEL_EXPORTER_OTLP_*, and with 'env' its ENDPOINT too\n"
    "      --token-file FILE holds a bearer token, or the password of --user\n"
    "      --user NAME       use basic authentication, as Grafana Cloud does\n"
    "      --tenant ID       the X-Scope-OrgID header\n"
    "      --ca-file FILE    trust these certificates rather than the system's\n"
    "      --allow-plain-http\n"
    "                        send the token over http:// also to another host\n"
    "      --label KEY=VALUE a label for every profile; may be repeated\n"
    "      --spool-size SIZE what may wait for the server (default 64M)\n";

static const struct option names[] = {
    TARGET_LONG_OPTIONS,
    {"dir", required_argument, NULL, OPTION_DIR},
    {"rotate", required_argument, NULL, OPTION_ROTATE},
    {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
    {"max-age", required_argument, NULL, OPTION_MAX_AGE},
    {"recovery-budget", required_argument, NULL, OPTION_RECOVERY_BUDGET},
    {"push", required_argument, NULL, OPTION_PUSH},
    {"otlp", required_argument, NULL, OPTION_OTLP},
    {"token-file", required_argument, NULL, OPTION_TOKEN_FILE},
    {"user", required_argument, NULL, OPTION_USER},
    {"tenant", required_argument, NULL, OPTION_TENANT},
    {"ca-file", required_argument, NULL, OPTION_CA_FILE},
    {"allow-plain-http", no_argument, NULL, OPTION_ALLOW_PLAIN_HTTP},
    {"label", required_argument, NULL, OPTION_LABEL},
    {"spool-size", required_argument, NULL, OPTION_SPOOL_SIZE},
    SESSION_LONG_OPTIONS,
    {0},
};

struct push_flags {
    const char *pyroscope_url, *otlp_url;
    struct destination common;
};

static int parse_size(const char *option, const char *text, uint64_t least, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    char *rest;
    double size = strtod(text, &rest);
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        size *= (double)(1ULL << 10 * (unit - units + 1));
        rest += 1 + (rest[1] == 'i');
    }
    rest += toupper((unsigned char)*rest) == 'B';
    if (!isdigit((unsigned char)*text) || *rest || size < (double)least || size > 1e18)
        return cli_usage_error("agent", "%s takes a size of %u%s or more, such as 500M, not '%s'",
                               option, (unsigned)(least >> (least < MB ? 10 : 20)),
                               least < MB ? "K" : "M", text);
    *bytes = (uint64_t)size;
    return 0;
}

static int parse_time(const char *option, const char *text, uint64_t *ns)
{
    if (duration_parse(text, ns) && *ns >= NS_PER_S && *ns <= INT64_MAX)
        return 0;
    return cli_usage_error("agent", "%s takes a time of 1s or more, such as 90s or 7d, not '%s'",
                           option, text);
}

static int parse_budget(const char *text, double *share)
{
    char *rest;
    *share = strtod(text, &rest) / 100;
    if (*share > 0 && *share <= 1 && (!*rest || strcmp(rest, "%") == 0))
        return 0;
    return cli_usage_error("agent", "--recovery-budget takes a percentage up to 100, not '%s'",
                           text);
}

static int add_label(struct pprof_label **labels, const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    if (!length || text[length] != '=' || !text[length + 1] || isdigit((unsigned char)*text) ||
        starts_with(text, "__"))
        return cli_usage_error("agent",
                               "--label takes KEY=VALUE, with a key of letters, digits and _ that "
                               "starts with neither a digit nor __, not '%s'",
                               text);
    struct pprof_label label = {xstrndup(text, length), text + length + 1};
    arrins(*labels, 0, label); /* the last one given stands */
    return 0;
}

static int take_option(struct agent_options *options, struct push_flags *push, int option,
                       char **argv)
{
    switch (option) {
    case OPTION_DIR:
        options->rotation.directory = optarg;
        return 0;
    case OPTION_ROTATE:
        return parse_time("--rotate", optarg, &options->rotation.period_ns);
    case OPTION_MAX_SIZE:
        return parse_size("--max-size", optarg, MB, &options->rotation.limits.bytes);
    case OPTION_MAX_AGE:
        return parse_time("--max-age", optarg, &options->rotation.limits.age_ns);
    case OPTION_RECOVERY_BUDGET:
        return parse_budget(optarg, &options->session.capture.recovery.cpu_budget);
    case OPTION_PUSH:
        push->pyroscope_url = optarg;
        return 0;
    case OPTION_OTLP:
        push->otlp_url = optarg;
        return 0;
    case OPTION_TOKEN_FILE:
        push->common.token_file = optarg;
        return 0;
    case OPTION_USER:
        push->common.user = optarg;
        return 0;
    case OPTION_TENANT:
        push->common.tenant = optarg;
        return 0;
    case OPTION_CA_FILE:
        push->common.ca_file = optarg;
        return 0;
    case OPTION_ALLOW_PLAIN_HTTP:
        push->common.allows_plain_http = true;
        return 0;
    case OPTION_LABEL:
        return add_label(&push->common.labels, optarg);
    case OPTION_SPOOL_SIZE:
        return parse_size("--spool-size", optarg, 1 << 10, &options->spool_bytes);
    case OPTION_SUMMARY_MINE:
        return cli_usage_error("agent",
                               "the agent makes no report: give --mine to `jitline report`");
    case 'o':
        return cli_usage_error("agent", "the agent writes many recordings: give --dir, not -o");
    default:
        return target_is_option(option)
                   ? target_parse_option(&options->target, "agent", option, optarg)
                   : session_parse_option(&options->session, "agent", option, argv);
    }
}

static int add_destinations(struct agent_options *options, const struct push_flags *push)
{
    struct destination pyroscope = push->common, collector = push->common;
    if (push->pyroscope_url) {
        pyroscope.protocol = &pyroscope_protocol;
        pyroscope.url = push->pyroscope_url;
        pyroscope.timeout_ms = PYROSCOPE_TIMEOUT_MS;
        arrput(options->destinations, pyroscope);
        /* One server's credentials are not shown to the other. */
        collector.token_file = collector.user = collector.tenant = NULL;
    }
    if (push->otlp_url) {
        struct error err;
        collector.protocol = &otlp_protocol;
        collector.url = push->otlp_url;
        if (otlp_settings_apply(&collector, &err))
            return cli_fail(&err);
        arrput(options->destinations, collector);
    }
    return 0;
}

int agent_parse_options(struct agent_options *options, int argc, char **argv)
{
    *options = (struct agent_options){
        .session = session_defaults(),
        .rotation = {.period_ns = 60 * NS_PER_S, .limits = {1024 * MB, 7 * 24 * 3600 * NS_PER_S}},
        .spool_bytes = 64 * MB,
    };
    options->session.capture.hz = AGENT_HZ;
    options->session.capture.recovery.cpu_budget = RECOVERY_BUDGET;
    struct push_flags push = {0};
    const char *push_option = NULL;
    static const char letters[] = ":" TARGET_SHORT_OPTIONS SESSION_SHORT_OPTIONS;
    for (int option, index; (option = getopt_long(argc, argv, letters, names, &index)) > 0;) {
        if (option == 'h')
            return printf("%s%s%s", help, target_help, own_help) < 0;
        int status = take_option(options, &push, option, argv);
        if (status)
            return status;
        if (option > OPTION_OTLP && option <= OPTION_SPOOL_SIZE)
            push_option = names[index].name;
    }
    if (optind < argc)
        return cli_usage_error("agent", "unexpected '%s'", argv[optind]);
    if (!options->rotation.directory || !*options->rotation.directory)
        return cli_usage_error("agent", "give --dir DIR, where the recordings are kept");
    if (push_option && !push.pyroscope_url && !push.otlp_url)
        return cli_usage_error("agent", "--%s needs --push URL or --otlp URL", push_option);
    if (push.common.user && !push.common.token_file)
        return cli_usage_error("agent", "--user needs --token-file, which holds its password");
    if (!target_is_given(&options->target))
        target_choose_all(&options->target);
    return add_destinations(options, &push) ?: -1;
}
