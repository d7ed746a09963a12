/* Leads the paths in a packed program's system calls into the mirror. The calls are served on any
 * thread and in signal handlers, so that code keeps off the stub's errno and heap. */
#ifndef BERTH_HOST_PACK_STUB_REDIRECT_H
#define BERTH_HOST_PACK_STUB_REDIRECT_H
#include <stdbool.h>

struct gate;
struct stub;

/* Returns the gate through which the diverted calls come here. */
struct gate *redirect_begin(const struct stub *stub);
/* Whether that system call takes or returns a path. */
bool redirect_concerns(long number);

#endif
