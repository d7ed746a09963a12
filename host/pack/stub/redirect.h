/* What a packed program's system calls do with their paths. The table of contained contexts says
 * which arguments those are. This runs on any thread and in signal handlers, so it keeps off the
 * stub's errno and heap. */
#ifndef BERTH_HOST_PACK_STUB_REDIRECT_H
#define BERTH_HOST_PACK_STUB_REDIRECT_H
#include <stdbool.h>

struct gate;
struct stub;

/* Gives the gate for the calls. */
struct gate *redirect_begin(const struct stub *stub);
bool redirect_concerns(long number);

#endif
