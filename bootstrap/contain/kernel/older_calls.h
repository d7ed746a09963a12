/* The older system calls, which are special cases of newer ones. */
#ifndef BERTH_CONTAIN_KERNEL_OLDER_CALLS_H
#define BERTH_CONTAIN_KERNEL_OLDER_CALLS_H

#include "call.h"

#include <stdbool.h>

/* Turns the call into its newer form, so that only that form has to be followed. False if there is
 * none. */
bool call_modernize(struct call *call);

#endif
