/* The data behind descriptors.h: a **record** for each real number, which says who owns it, and
 * each context's views. It is for the files that implement descriptors. */
#ifndef BERTH_CONTAIN_KERNEL_LEDGER_H
#define BERTH_CONTAIN_KERNEL_LEDGER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct context;

enum {
    TRACKED = 1 << 20, /* the kernel's usual ceiling */
    VIEWED = 1 << 16,  /* only the numbers below this can have a view */
    VIEWED_AT_HAND = 8 /* the views of these need no mapping */
};

/* What the ledger knows of a real number. */
struct record {
    _Atomic uint32_t owner; /* the low half of a context's id; or 0 */
    uint32_t identity;
    uint32_t saves;   /* the checkpoints that have it; it stays open for them */
    bool is_unseen;   /* it is behind an alias, or the context has closed it */
    bool is_in_use;   /* false once only a checkpoint needs it */
    bool is_unshared; /* see descriptor_adopt */
    bool has_signal;  /* the context has set one, which has replaced the mark */
    bool is_ring;     /* it is an io_uring */
    int feed;         /* of a signalfd: the other end of its pair of sockets */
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
    uint32_t identity;  /* of the host's file that the view is for; 0 for any file */
};

struct descriptors {
    _Atomic struct view at_hand[VIEWED_AT_HAND];
    _Atomic(void *) views; /* for the other numbers */
    atomic_int views_end;  /* past the highest number that has had a view */
    atomic_int owned_end;  /* past the highest real number that it has owned */
    atomic_bool has_view;
    _Atomic uint32_t list_identity; /* see descriptor_list.h */
    bool is_executables;            /* the context runs an executable; see descriptors_hide_hosts */
    bool is_counted;                /* by bands.c */
    int streams[3]; /* the real numbers of the standard streams that the host has given; or 0 */
};

struct descriptors *descriptors_of(const struct context *context);

/* NULL for a negative number, and from records_limit on, where no context has ever owned one. */
struct record *record_at(int real);
int records_limit(void);
/* A value that nearly always tells one open file from another; 0 if the number is not open. With
 * `marks`, the file is marked first, as is needed for a value that will be kept. */
uint32_t identity_of(int real, bool marks);

void record_own(struct context *context, int real, bool is_unshared, bool is_unseen);
/* NULL unless the context owns that real number, and it still has the same file. */
struct record *record_of_own(const struct context *context, int real);
/* The feed of a signalfd or of a copy of one; 0 for any other descriptor. */
int record_feed(const struct record *record);

struct view view_of(const struct context *context, int number);
bool view_has_room(struct context *context, int number);
/* Sets the view of a number, and gives the previous view. It does nothing if there is no room. */
struct view view_set(struct context *context, int number, struct view view);
/* Says whether the context's descriptors need translating, and sets its gates to match. */
void view_set_active(struct context *context, bool has_view);

/* Closes a descriptor of the context's, or keeps it unseen for the checkpoints that have it. */
long record_release(struct context *context, int real);

#endif
