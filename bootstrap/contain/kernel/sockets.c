/* Makes the relative path of a Unix socket start from the context's folder. In messages, it
 * translates the descriptors that are sent, and makes those that are received the context's. */
#include "sockets.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "base/process.h"
#include "call.h"
#include "context/context.h"
#include "descriptors.h"
#include "folder.h"
#include "ledger.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

enum {
    MOST_CONTROL = 2048 /* bytes; the kernel passes at most 253 descriptors */
};

/* Copies a socket's address. True only for a Unix socket with a path, and not an abstract name. */
static bool read_path(struct sockaddr_un *out, uintptr_t address, size_t size) {
    *out = (struct sockaddr_un){0};
    return address && size > sizeof out->sun_family && size <= sizeof *out &&
           guest_read(out, address, size) && out->sun_family == AF_UNIX && out->sun_path[0];
}

/* Rewrites a peer's relative path to go through /proc and the descriptor of the context's folder.
 * If that would be too long, it opens the peer itself as *opened, and names that descriptor. Gives
 * the address's new size, or 0 to leave the address as it is. */
static socklen_t find_peer(struct call *call, struct sockaddr_un *peer, uintptr_t address,
                           size_t size, long *opened) {
    char path[sizeof peer->sun_path + 1] = "";
    if (!read_path(peer, address, size) || peer->sun_path[0] == '/' ||
        folder_is_hosts(call->context))
        return 0;
    memcpy(path, peer->sun_path, sizeof peer->sun_path);
    int folder = folder_number(call->context);
    if (snprintf(peer->sun_path, sizeof peer->sun_path, "/proc/thread-self/fd/%d/%s", folder,
                 path) >= (int)sizeof peer->sun_path) {
        *opened = descriptor_adopt_unseen(
            call->context, SYSTEM_CALL(SYS_openat, folder, path, O_PATH | O_CLOEXEC));
        snprintf(peer->sun_path, sizeof peer->sun_path, "/proc/thread-self/fd/%ld", *opened);
    }
    return sizeof *peer;
}

static long finish(const struct call *call, long opened) {
    long result = call_waiting(call);
    if (opened >= 0)
        record_release(call->context, (int)opened);
    return result;
}

/* The address is the argument at `position`, and its size the next. */
static long reach_peer(struct call *call, size_t position) {
    struct sockaddr_un peer;
    long opened = -1;
    socklen_t size =
        find_peer(call, &peer, call->a[position], (socklen_t)call->a[position + 1], &opened);
    if (size) {
        call->a[position] = (uintptr_t)&peer;
        call->a[position + 1] = size;
    }
    return finish(call, opened);
}

/* Adopts the descriptors in a received message. In one to be sent, it replaces the descriptors and
 * the sender's process id by the real ones. */
static void change_passed(struct context *context, struct msghdr *message, bool is_received) {
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        int *numbers = (int *)(void *)CMSG_DATA(part);
        const char *end = (const char *)message->msg_control + message->msg_controllen;
        if (part->cmsg_level != SOL_SOCKET)
            continue;
        if (part->cmsg_type == SCM_CREDENTIALS && !is_received && (char *)(numbers + 1) <= end)
            *numbers = real_process_id(*numbers);
        for (size_t i = 0; part->cmsg_type == SCM_RIGHTS && (char *)(numbers + i + 1) <= end &&
                           CMSG_LEN((i + 1) * sizeof *numbers) <= part->cmsg_len;
             i++)
            numbers[i] = is_received ? (int)descriptor_adopt(context, numbers[i], 0, false)
                                     : descriptor_real(context, numbers[i]);
    }
}

static OUT_OF_LINE long send_message(struct call *call) {
    struct msghdr message;
    struct sockaddr_un peer;
    _Alignas(struct cmsghdr) char control[MOST_CONTROL];
    long opened = -1;
    if (!guest_read(&message, call->a[1], sizeof message))
        return call_waiting(call);
    if (message.msg_controllen && message.msg_controllen <= sizeof control &&
        guest_read(control, (uintptr_t)message.msg_control, message.msg_controllen)) {
        message.msg_control = control;
        change_passed(call->context, &message, false);
    }
    socklen_t size =
        find_peer(call, &peer, (uintptr_t)message.msg_name, message.msg_namelen, &opened);
    if (size) {
        message.msg_name = &peer;
        message.msg_namelen = size;
    }
    call->a[1] = (uintptr_t)&message;
    return finish(call, opened);
}

/* sendmmsg. Only a Unix socket's messages can have paths or descriptors, so only those are sent one
 * at a time. A failure after the first gives the count so far, as the kernel does. */
static long send_messages(struct call *call) {
    int domain = 0;
    SYSTEM_CALL(SYS_getsockopt, call->a[0], SOL_SOCKET, SO_DOMAIN, &domain,
                &(socklen_t){sizeof domain});
    if (domain != AF_UNIX)
        return call_waiting(call);
    struct mmsghdr *messages = (struct mmsghdr *)call->a[1];
    unsigned sent = 0;
    for (; sent < (unsigned)call->a[2]; sent++) {
        struct call one = *call;
        one.number = SYS_sendmsg;
        one.a[1] = (uintptr_t)&messages[sent].msg_hdr;
        one.a[2] = call->a[3];
        long size = send_message(&one);
        if (size < 0)
            return sent ? sent : size;
        guest_give((uintptr_t)&messages[sent].msg_len, &(unsigned){(unsigned)size},
                   sizeof(unsigned), 0);
    }
    return sent;
}

/* recvmsg and recvmmsg. An mmsghdr begins with a msghdr, so recvmsg's is taken as an array of
 * one. */
static long receive(struct call *call) {
    long result = call_waiting(call);
    long count = call->number == SYS_recvmsg ? result >= 0 : result;
    for (long i = 0; i < count; i++)
        change_passed(call->context, &((struct mmsghdr *)call->a[1])[i].msg_hdr, true);
    return result;
}

long socket_call(struct call *call) {
    struct sockaddr_un address;
    switch (call->number) {
    case SYS_bind:
        if (!read_path(&address, call->a[1], (socklen_t)call->a[2]))
            return call_now(call);
        return folder_make_call(call, address.sun_path[0] != '/', true);
    case SYS_connect:
        return reach_peer(call, 1);
    case SYS_sendto:
        return reach_peer(call, 4);
    case SYS_sendmsg:
        return send_message(call);
    case SYS_sendmmsg:
        return send_messages(call);
    }
    return receive(call);
}
