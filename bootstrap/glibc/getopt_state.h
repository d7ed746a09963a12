/* Saving and replacing getopt's hidden state. Beside optind, libc keeps a pointer into the last
 * argument, the operands that it has skipped, and the ordering that the first option string chose.
 * It exports none of these. */
#ifndef BERTH_GLIBC_GETOPT_STATE_H
#define BERTH_GLIBC_GETOPT_STATE_H

#include <stdint.h>

struct option_place {
    uint64_t words[4]; /* all zero before the first call */
};

/* Sets libc's place in the arguments to `next`, and gives the place that it had. It does nothing if
 * libc's state cannot be found. */
struct option_place getopt_state_exchange(struct option_place next);

#endif
