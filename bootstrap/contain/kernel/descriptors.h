/* The ledger of descriptors, and each context's view of them.
 *
 * Numbers are the process's real ones, so descriptors pass between host and context. The ledger
 * says which context owns each. A context really closes only its own. For any other number, its
 * **view** can say that the number is closed, or that it is an **alias** for a descriptor of its
 * own at another number. That is how it has its own 0, 1 and 2.
 *
 * All of this is async-signal-safe, except descriptors_hide_hosts and what gives a berth_status. */
#ifndef BERTH_CONTAIN_KERNEL_DESCRIPTORS_H
#define BERTH_CONTAIN_KERNEL_DESCRIPTORS_H

#include "berth.h"

#include <stdbool.h>

struct context;

berth_status descriptors_prepare(void);

/* The real number behind one of the context's; -1 if it is closed in the context's view. */
int descriptor_real(const struct context *context, int number);
/* The reverse of descriptor_real. */
int descriptor_number(const struct context *context, int real);

/* Whether any number has another meaning in the context's view. Until one has, calls such as read
 * need no translation. */
bool descriptors_have_view(const struct context *context);

/* Makes a new descriptor the context's, and gives the number by which the context is to know it.
 * `lowest` is the least such number, as for F_DUPFD; INT_MAX keeps the descriptor where it is,
 * unless that is an alias or a standard stream. `is_unshared` says that no other descriptor shares
 * its file's position. A negative `real` is an error, and is given back. */
long descriptor_adopt(struct context *context, long real, int lowest, bool is_unshared);
/* Makes a new descriptor the context's, but hides it in the view. Gives its new real number. */
long descriptor_adopt_unseen(struct context *context, long real);

/* These act as close, dup3 from a real number, F_GETFD and F_SETFD do in a process. */
long descriptor_close(struct context *context, int number);
long descriptor_replace(struct context *context, int real, int number, bool closes_on_exec);
long descriptor_flags(const struct context *context, int number);
long descriptor_set_flags(struct context *context, int number, int flags);

/* For F_SETSIG and F_GETSIG, since the ledger uses that setting as a mark (see identity_of). The
 * first notes that the context sets a signal of its own. The second says that the setting is only
 * the mark, which the context must read as 0. */
void descriptor_note_signal(int real);
bool descriptor_has_mark(int real);

/* Whether the context owns what it knows by that number. */
bool descriptor_is_own(const struct context *context, int number);
/* Whether it owns that number, has inherited it, or has set its close-on-exec flag. */
bool descriptor_is_known(const struct context *context, int number);
/* Past the highest number that it owns, or that is in its view. */
int descriptors_end(const struct context *context);

/* The host hands a descriptor over to the context, or takes one from it. */
berth_status descriptor_give(struct context *context, int number);
berth_status descriptor_take(struct context *context, int number);
/* Makes a copy of the host's descriptor `hosts` the context's standard stream `number`, now and
 * after each reset. */
berth_status descriptor_set_stream(struct context *context, int number, int hosts);

/* Sets up the view for an executable. It finds only the descriptors that it would inherit through
 * exec, and from now on gets the lowest free numbers. */
void descriptors_hide_hosts(struct context *context);

/* In a child of the context: makes the real descriptors what the view says. It changes no record,
 * since the child may share its parent's memory. */
void descriptors_apply_view(const struct context *context);

#endif
