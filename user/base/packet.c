#include "base/packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(MAX_PACKET_FDS * sizeof(int))];
};

bool packet_send(int socket, const void *bytes, size_t size, const struct descriptors *passed)
{
    union control control = {0};
    struct iovec part = {(void *)bytes, size};
    struct msghdr packet = {.msg_iov = &part, .msg_iovlen = 1};
    if (passed && passed->count) {
        size_t fds_size = (size_t)passed->count * sizeof(int);
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(fds_size);
        control.header.cmsg_len = CMSG_LEN(fds_size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), passed->fds, fds_size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool packet_receive(int socket, void *bytes, size_t size, struct descriptors *passed)
{
    union control control = {0};
    struct iovec part = {bytes, size};
    struct msghdr packet = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    passed->count = 0;
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
    if (received <= 0)
        return false;
    memset((char *)bytes + received, 0, size - (size_t)received);
    if (packet.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
        size_t fds_size = control.header.cmsg_len - CMSG_LEN(0);
        memcpy(passed->fds, CMSG_DATA(&control.header), fds_size);
        passed->count = (int)(fds_size / sizeof(int));
    }
    return true;
}
