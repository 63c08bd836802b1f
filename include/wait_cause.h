/* Why a thread waited. */
#pragma once

enum wait_cause {
    WAIT_DISK,
    WAIT_NETWORK, /* or a pipe */
    WAIT_SLEEP,
    WAIT_LOCK,
    WAIT_GIL, /* the kernel sees a lock; user space tells it apart by the stack */
    WAIT_CPU, /* ready to run, but given no CPU */
    WAIT_OTHER,
    WAIT_CAUSE_COUNT,
};
