/* The records behind descriptors.h, for the files that keep them. */
#ifndef BERTH_CONTAIN_KERNEL_LEDGER_H
#define BERTH_CONTAIN_KERNEL_LEDGER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct context;

enum {
    TRACKED = 1 << 20, /* the kernel's usual ceiling */
    VIEWED = 1 << 16,
    VIEWED_AT_HAND = 8
};

/* What the process knows of a number. */
struct record {
    _Atomic uint32_t owner; /* the low half of a context's id; or 0 */
    uint32_t identity;
    uint32_t saves;  /* the checkpoints that have it; it stays open for them */
    bool is_unseen;  /* it is behind an alias, or the context has closed it */
    bool is_in_use;  /* false once only a checkpoint needs it */
    bool is_fresh;   /* see descriptor_adopt */
    bool has_signal; /* the context has set one, which has replaced the mark */
    bool is_ring;
    int feed; /* of a signalfd: the other end of its pair of sockets */
};

enum meaning {
    AS_IT_IS,
    CLOSED,
    ALIAS,
    FLAGGED /* the host's, with a close-on-exec flag of the context's own */
};

/* What a number means to one context. It is small enough to be changed atomically. */
struct view {
    unsigned meaning : 2;
    unsigned closes_on_exec : 1;
    unsigned real : 29; /* of an alias */
    uint32_t identity;  /* of the host's file that it has closed; the number may get another */
};

struct descriptors {
    _Atomic struct view at_hand[VIEWED_AT_HAND];
    _Atomic(void *) views; /* for the other numbers */
    atomic_int views_end;
    atomic_int owned_end;
    atomic_bool has_view;
    _Atomic uint32_t list_identity; /* see descriptor_list.h */
    bool is_executables;
    bool is_counted; /* by bands.c */
    int streams[3];  /* the real numbers of those that the host has given; or 0 */
};

struct descriptors *descriptors_of(const struct context *context);

/* NULL for a number that no context has ever had; none has had one from records_limit on. */
struct record *record_at(int real);
int records_limit(void);
/* Tells one open file from another, nearly always. 0 if the number is not open. */
uint32_t identity_of(int real, bool marks);

void record_own(struct context *context, int real, bool is_fresh, bool is_unseen);
/* NULL unless the context owns that real number, and it still has the same file. */
struct record *record_of_own(const struct context *context, int real);

struct view view_of(const struct context *context, int number);
bool view_has_room(struct context *context, int number);
/* Gives the last one. */
struct view view_set(struct context *context, int number, struct view view);
void view_announce(struct context *context, bool has_view);

/* Closes one of the context's, or keeps it unseen for the checkpoints that have it. */
long record_release(struct context *context, int real);

#endif
