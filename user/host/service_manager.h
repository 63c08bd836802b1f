/* Tells systemd how its service is doing, as sd_notify(3) describes. */
#pragma once

/* Sends a state such as "READY=1" to NOTIFY_SOCKET, if that is set. It never waits. */
void service_manager_tell(const char *state);
