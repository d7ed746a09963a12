/* Which descriptors a context has opened. The code may close one unseen, or give it to the host, so
 * a record counts only while its number still has the same file. All but the resource's steps and
 * descriptor_set_aside are async-signal-safe, and do nothing in a vforked child. */
#ifndef BERTH_CONTAIN_KERNEL_DESCRIPTORS_H
#define BERTH_CONTAIN_KERNEL_DESCRIPTORS_H

#include "berth.h"
#include "context/context.h"
#include "context/resource.h"

#include <stdbool.h>

extern const struct resource descriptor_resource;

berth_status descriptors_prepare(void);
/* Gives the number back. It may be negative. */
int descriptor_own(struct context *context, int number);
/* Before it is closed. */
void descriptor_disown(int number);
/* The same; but true if a checkpoint needs the number, which then must not be closed. It now refers
 * to something that can be neither read nor written. */
bool descriptor_retire(struct context *context, int number);
bool descriptor_is_own(const struct context *context, int number);
/* The context's first from `number` on; -1 if there is none. */
int descriptor_next_own(const struct context *context, int number);

/* Around a call that puts another file at a number. If that is the host's, the host gets its file
 * back at the unload. */
bool descriptor_set_aside(struct context *context, int number);
int descriptor_replaced(struct context *context, int number);

#endif
