/* A row of signal handlers, each of which calls one function with its own index. A handler gets no
 * argument of the installer's choice, so this is how berth tells installations apart. */
#ifndef BERTH_SIGNAL_STUBS_H
#define BERTH_SIGNAL_STUBS_H

#define SIGNAL_STUBS 4096
#define SIGNAL_STUB_SIZE 16

#ifndef __ASSEMBLER__
#include <signal.h>

/* The first stub. The others follow at intervals of SIGNAL_STUB_SIZE. */
void signal_stubs(int number);
/* Must be set before any stub is installed. */
extern void (*signal_stub_target)(int number, siginfo_t *info, void *machine, unsigned index);
#endif

#endif
