/* What berth and its audit module agree on.
 *
 * A program that runs as a process is started directly, so that /proc/self/exe and argv[0] are its
 * own, with the audit module in LD_AUDIT. That tells ld.so where each library is, and takes these
 * entries off the end of the environment before any of the program's code can see them. */
#ifndef BERTH_AUDIT_H
#define BERTH_AUDIT_H

#define AUDIT_MODULE "audit.so"

/* In this order: LD_AUDIT, GLIBC_TUNABLES, the libraries, the folders. The number is even, so that
 * the gap that they leave reads as whole entries of the auxiliary vector. */
enum {
    AUDIT_ENTRIES = 4
};

/* Each value is a row of strings, written LENGTH:BYTES. The libraries alternate name and path. */
#define AUDIT_LIBRARIES "BERTH_AUDIT_LIBRARIES="
#define AUDIT_FOLDERS "BERTH_AUDIT_FOLDERS="

/* A library with such a path came as bytes. The module closes its descriptor. */
#define AUDIT_DESCRIPTOR "/proc/self/fd/"

#endif
