/* Saving and replacing getopt's hidden state. Beside optind, libc keeps a pointer into the last
 * argument, the operands that it has skipped, and the ordering that the first option string chose.
 * It exports none of these. */
#ifndef BERTH_GLIBC_GETOPT_STATE_H
#define BERTH_GLIBC_GETOPT_STATE_H

#include <stdbool.h>
#include <stdint.h>

struct option_place {
    uint64_t words[4]; /* all zero before the first call */
};

/* Whether libc's state has been found. If not, getopt_state_exchange does nothing. */
bool getopt_state_is_known(void);
/* Sets libc's place in the arguments to `next`, and gives the place that it had. */
struct option_place getopt_state_exchange(struct option_place next);

#endif
