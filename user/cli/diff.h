#pragma once

/* jitline diff. `argv[0]` is its name. Returns the exit status. */
int command_diff(int argc, char **argv);
