/* The system calls of sockets that carry a path or descriptors. */
#ifndef BERTH_CONTAIN_KERNEL_SOCKETS_H
#define BERTH_CONTAIN_KERNEL_SOCKETS_H

#include "call.h"

long socket_call(struct call *call);

#endif
