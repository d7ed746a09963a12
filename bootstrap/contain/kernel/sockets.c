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
    MOST_CONTROL = 2048, /* bytes; the kernel passes at most 253 descriptors */
    SENDERS_PIDFD = 4    /* SCM_PIDFD, which older headers lack */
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

static int *numbers_in(struct cmsghdr *part) {
    return (int *)(void *)CMSG_DATA(part);
}

/* How many integers the part has, as far as they lie within the message. */
static size_t count_numbers(const struct msghdr *message, const struct cmsghdr *part) {
    size_t room = message->msg_controllen - (size_t)((char *)part - (char *)message->msg_control);
    size_t size = part->cmsg_len < room ? part->cmsg_len : room;
    bool has_any = part->cmsg_level == SOL_SOCKET && size > CMSG_LEN(0);
    return has_any ? (size - CMSG_LEN(0)) / sizeof(int) : 0;
}

/* Replaces the descriptors and the sender's process id by the real ones. */
static void translate_sent(struct context *context, struct msghdr *message) {
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        int *numbers = numbers_in(part);
        size_t count = count_numbers(message, part);
        if (part->cmsg_type == SCM_CREDENTIALS && count)
            *numbers = real_process_id(*numbers);
        for (size_t i = 0; part->cmsg_type == SCM_RIGHTS && i < count; i++)
            numbers[i] = descriptor_real(context, numbers[i]);
    }
}

/* Gives how many of the descriptors the context's limit has let in. Those come first. */
static size_t adopt_all(struct context *context, int *numbers, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        kept += (numbers[kept] = (int)descriptor_adopt(context, numbers[i], 0, false)) >= 0;
    return kept;
}

/* As the kernel does, this cuts the message short where the descriptors did not all fit. */
static void adopt_received(struct context *context, struct msghdr *message) {
    struct cmsghdr *cut = NULL;
    size_t left = 0;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        bool has_descriptors = part->cmsg_type == SCM_RIGHTS || part->cmsg_type == SENDERS_PIDFD;
        size_t count = has_descriptors ? count_numbers(message, part) : 0;
        size_t kept = adopt_all(context, numbers_in(part), count);
        if (kept < count && part->cmsg_type == SCM_RIGHTS) {
            cut = part;
            left = kept;
        }
    }
    if (!cut)
        return;
    cut->cmsg_len = left ? CMSG_LEN(left * sizeof(int)) : 0;
    message->msg_controllen = (size_t)((char *)cut - (char *)message->msg_control) + cut->cmsg_len;
    message->msg_flags |= MSG_CTRUNC;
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
        translate_sent(call->context, &message);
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
        adopt_received(call->context, &((struct mmsghdr *)call->a[1])[i].msg_hdr);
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
