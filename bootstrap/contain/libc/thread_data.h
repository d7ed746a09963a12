/* The thread-local data of a contained context's modules, which berth moves out of the host's heap.
 */
#ifndef BERTH_CONTAIN_LIBC_THREAD_DATA_H
#define BERTH_CONTAIN_LIBC_THREAD_DATA_H

#include "image/hook.h"
#include "image/module.h"

hook_family thread_data_hooks;

/* The calling thread's block of that module's thread-local data; NULL if the module has none. */
void *thread_data_of(const struct module *module);

#endif
