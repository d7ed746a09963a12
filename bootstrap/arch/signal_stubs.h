/* Shared between signals.c and signal_stubs.S. */
#ifndef BERTH_SIGNAL_STUBS_H
#define BERTH_SIGNAL_STUBS_H

#define SIGNAL_STUBS 4096
#define SIGNAL_STUB_SIZE 16

#endif
