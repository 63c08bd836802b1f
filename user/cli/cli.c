#include "cli/cli.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/plain_text.h"
#include "base/strings.h"

static void print_line(const char *prefix, const char *text)
{
    char *safe = plain_text(text, strlen(text));
    fprintf(stderr, "%s%s\n", prefix, safe);
    free(safe);
}

int cli_fail(const struct error *err)
{
    print_line("jitline: ", err->message);
    if (err->remedy[0])
        print_line("", err->remedy);
    return 1;
}

void cli_tell(const struct error *news)
{
    cli_fail(news);
}

void cli_confine(unsigned allowances)
{
    struct error err;
    if (confine(allowances, &err))
        cli_fail(&err);
}

int cli_usage_error(const char *command, const char *format, ...)
{
    struct error err;
    va_list args;
    va_start(args, format);
    vsnprintf(err.message, sizeof(err.message), format, args);
    va_end(args);
    error_remedy(&err, "See 'jitline %s%s--help'.", command, *command ? " " : "");
    cli_fail(&err);
    return EXIT_USAGE;
}

int cli_bad_option(const char *command, int option, char **argv)
{
    const char *word = argv[optind - 1];
    if (option == ':')
        return cli_usage_error(command, "%s needs a value", word);
    if (optopt && !starts_with(word, "--"))
        return cli_usage_error(command, "unknown option -%c", optopt);
    return cli_usage_error(command, "unknown option %s", word);
}
