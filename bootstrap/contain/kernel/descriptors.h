/* The ledger of descriptors, and each context's view of them.
 *
 * Numbers are the process's real ones, so descriptors pass between host and context. The ledger
 * says which context owns each. A context really closes only its own. For any other number, its
 * **view** can say that the number is closed, or that it is an **alias** for a descriptor of its
 * own at another number. That is how it has its own 0, 1 and 2. All of this is async-signal-safe.
 */
#ifndef BERTH_CONTAIN_KERNEL_DESCRIPTORS_H
#define BERTH_CONTAIN_KERNEL_DESCRIPTORS_H

#include "berth.h"

#include <stdbool.h>

struct context;

berth_status descriptors_prepare(void);

/* The real number behind one of the context's; -1 if it is closed in the context's view. */
int descriptor_real(const struct context *context, int number);

/* Whether any number has another meaning in its view. Until then, its reads need no translation. */
bool descriptors_have_view(const struct context *context);

/* Makes a new descriptor the context's, and gives the number by which that is to know it, which is
 * `lowest` or more. `is_fresh` says that no other descriptor shares its file's position. */
long descriptor_adopt(struct context *context, long real, int lowest, bool is_fresh);
/* The same for one that the context is not to see. Gives its real number. */
long descriptor_adopt_unseen(struct context *context, long real);

/* These act as close, dup3 from a real number, F_GETFD and F_SETFD do in a process. */
long descriptor_close(struct context *context, int number);
long descriptor_replace(struct context *context, int real, int number, bool closes_on_exec);
long descriptor_flags(const struct context *context, int number);
long descriptor_set_flags(struct context *context, int number, int flags);

/* F_SETSIG and F_GETSIG, since the ledger has a use for that setting too. */
void descriptor_note_signal(int real);
bool descriptor_has_mark(int real);

/* Whether the context owns what it knows by that number. */
bool descriptor_is_own(const struct context *context, int number);
/* The same, or it has inherited that number or given it a meaning. */
bool descriptor_is_known(const struct context *context, int number);
/* Past the highest number that it owns, or that is in its view. */
int descriptors_end(const struct context *context);

/* For the host. */
berth_status descriptor_give(struct context *context, int number);
berth_status descriptor_take(struct context *context, int number);
/* Makes a copy of a descriptor its standard stream, also after each reset. */
berth_status descriptor_set_stream(struct context *context, int number, int hosts);

/* For an executable, which finds only what it would inherit, and gets the lowest free numbers. */
void descriptors_hide_hosts(struct context *context);

/* In a child of the context: makes the view the truth. It writes no memory. */
void descriptors_apply_view(const struct context *context);

#endif
