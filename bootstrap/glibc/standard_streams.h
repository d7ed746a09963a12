/* Lending stdin, stdout and stderr to an executable, which may close, reopen or rebuffer them. */
#ifndef BERTH_GLIBC_STANDARD_STREAMS_H
#define BERTH_GLIBC_STANDARD_STREAMS_H

#include <stdbool.h>

/* Whether this glibc's streams are as the next functions expect. */
bool standard_streams_can_be_lent(void);
/* Makes them as if new. */
void standard_streams_lend(void);
void standard_streams_take_back(bool discard_output);
bool standard_streams_are_lent(void);

#endif
