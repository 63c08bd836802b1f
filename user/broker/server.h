/* The broker: the one process that keeps privileges. It opens things and parses no target's data.
 */
#pragma once

/* Answers requests until the other side closes `socket`. */
void server_run(int socket);
