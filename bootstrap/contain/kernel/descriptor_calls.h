/* The system calls that close, copy or configure descriptors, and those that make kernel objects
 * which have no descriptor: protection keys and contexts of asynchronous I/O. */
#ifndef BERTH_CONTAIN_KERNEL_DESCRIPTOR_CALLS_H
#define BERTH_CONTAIN_KERNEL_DESCRIPTOR_CALLS_H

#include "call.h"
#include "context/resource.h"

extern const struct resource kernel_object_resource;

long descriptor_call(struct call *call);

#endif
