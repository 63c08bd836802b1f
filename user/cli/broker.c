/* jitline broker: the privileged part, as jitline starts it through sudo. */
#include "broker/launch.h"
#include "cli/cli.h"

int command_broker(int argc, char **argv)
{
    struct error err;
    if (argc != 2)
        return cli_usage_error("", "'broker' is for jitline's own use");
    return broker_answer(argv[1], &err) ? cli_fail(&err) : 0;
}
