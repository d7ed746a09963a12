/* Whose each descriptor is, while an executable runs in a host that outlives it. */
#ifndef BERTH_HOOKS_COMMON_LENT_DESCRIPTORS_H
#define BERTH_HOOKS_COMMON_LENT_DESCRIPTORS_H

#include "berth.h"

#include <stdbool.h>
#include <sys/types.h>

/* Notes which descriptors are the host's, and which folder it is in. */
berth_status descriptors_lend(void);
/* Closes the streams and descriptors that the program has left open, but for 0, 1 and 2. */
void descriptors_close_own(bool discard_output);
void descriptors_take_back(void);
/* Says that libc is about to close a descriptor for the program. */
void descriptors_forget(int number);

/* Makes a new descriptor the program's, and gives its number back. */
int descriptor_opened(int number);
/* Whether it is open for the host alone. Sets errno as if it were closed. */
bool descriptor_is_hidden(int number);
/* Says that the program has set its flags, which the host then gets back. */
void descriptor_flags_changed(int number);
/* Sets the host's descriptor aside, before the program puts something else at its number. */
bool descriptor_vacate(int number);

/* libc's functions of these names, sparing the host's descriptors. */
int descriptors_close(int number);
int descriptors_close_range(unsigned first, unsigned last, int flags);
void descriptors_closefrom(int first);
pid_t descriptors_fork(void);

#endif
