/* What berth and its audit module agree on.
 *
 * A program that runs as a process is started directly, so that /proc/self/exe and argv[0] are its
 * own, with the audit module in LD_AUDIT. That tells ld.so where each library is, and takes these
 * entries off the end of the environment before any of the program's code can see them. */
#ifndef BERTH_AUDIT_H
#define BERTH_AUDIT_H

#include <stdbool.h>
#include <stdint.h>

#define AUDIT_MODULE "audit.so"
#define SERVICES_MODULE "services.so"

/* The entries are LD_AUDIT, GLIBC_TUNABLES and the four variables below, in this order. Their
 * number is even, so that the gap that they leave reads as whole entries of the auxiliary
 * vector. */
enum {
    AUDIT_ENTRIES = 6
};

/* Each value is a row: a sequence of strings, each written LENGTH:BYTES. The options are the
 * letters below, the process's name or "", the address of a libc_visitor or "", and the path of the
 * services' module. The launcher is the berth command with its arguments. The libraries alternate
 * name and path. The folders are the search path. */
#define AUDIT_OPTIONS "BERTH_AUDIT_OPTIONS="
#define AUDIT_LAUNCHER "BERTH_AUDIT_LAUNCHER="
#define AUDIT_LIBRARIES "BERTH_AUDIT_LIBRARIES="
#define AUDIT_FOLDERS "BERTH_AUDIT_FOLDERS="
/* Takes the place of LD_AUDIT or GLIBC_TUNABLES when that is not needed, to keep the count. */
#define AUDIT_NOTHING "BERTH_AUDIT="

/* A function of a pack's stub, which stays in the process. It is told of each libc that ld.so maps,
 * before that libc runs. */
typedef void libc_visitor(uintptr_t base);

#define AUDIT_ASKS_ALWAYS "a" /* ask the launcher: the module cannot imitate these loaders */
#define AUDIT_ASKS_EARLY "e"  /* ask it even for an unlisted library that the start needs */
#define AUDIT_OWN_GLIBC "g"   /* the program's interpreter is not the system's */

/* For [search] inherit, these two stay in the environment, as does LD_AUDIT. */
#define INHERITED_LAUNCHER "BERTH_INHERIT_LAUNCHER"
#define INHERITED_FOLDERS "BERTH_INHERIT_FOLDERS"

/* A library with such a path came as bytes. The module closes its descriptor. */
#define AUDIT_DESCRIPTOR "/proc/self/fd/"

/* The launcher's words are followed by "find" and a name, or by "start", a file and its argv. It
 * answers "find" on this descriptor, and with one of these statuses. */
enum {
    ANSWER_DESCRIPTOR = 3,
    ANSWER_IS_PATH = 0,
    ANSWER_IS_BYTES = 3,
    ANSWER_IS_NOTHING = 4
};

/* Whether LD_AUDIT can name the path. ld.so splits the variable at colons, expands what follows a
 * $, and silently passes over a long path. */
static inline bool fits_ld_audit(const char *path) {
    enum {
        TOO_LONG = 255
    };
    for (int length = 0; length < TOO_LONG; length++)
        if (!path[length] || path[length] == ':' || path[length] == '$')
            return !path[length];
    return false;
}

#endif
