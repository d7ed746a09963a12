/* The table of system calls. Each call of a contained context's code has a row here, and one that
 * has none fails with ENOSYS. */
#ifndef BERTH_CONTAIN_KERNEL_TABLE_H
#define BERTH_CONTAIN_KERNEL_TABLE_H

#include <stdint.h>

enum treatment {
    UNKNOWN,
    PASSED,   /* it touches nothing that the context has apart from the process */
    FOLLOWED, /* berth records it, changes it, or does its work */
    REFUSED   /* it would change the whole process */
};

/* The file that follows a call. Many need none, since the rest of their row says it all. */
enum family {
    NO_FAMILY,
    OLDER_FORM,
    MEMORY,
    DESCRIPTORS,
    WAITS,
    SOCKETS,
    FOLDER,
    SIGNALS,
    TIMERS,
    PROCESSOR_TIME,
    CHILDREN,
    SETTINGS
};

enum effect {
    OPENS = 1 << 0,  /* its result is a new descriptor */
    CREATES = 1 << 1 /* the umask applies */
};

/* A set of arguments. */
enum {
    A0 = 1 << 0,
    A1 = 1 << 1,
    A2 = 1 << 2,
    A3 = 1 << 3,
    A4 = 1 << 4,
    IN_MEMORY = 1 << 7 /* the descriptors are in an array, as for poll */
};

/* `descriptors`, `folders`, `paths` and `processes` are sets of arguments, which dispatch.c
 * translates. A family may translate further ones itself. */
struct row {
    uint8_t treatment;
    uint8_t family;
    uint8_t descriptors;
    uint8_t folders;   /* descriptors with a path after them, as in openat */
    uint8_t paths;     /* paths with no such descriptor before them */
    uint8_t processes; /* process ids */
    uint8_t effects;
    uint8_t error; /* of a refusal */
};

const struct row *row_of(long number);

#endif
