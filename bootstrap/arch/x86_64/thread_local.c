/* From the x86-64 ABI for thread-local storage. */
#include "arch/calls.h"

struct tls_index {
    unsigned long module;
    unsigned long offset;
};

void *tls_address(struct tls_index *index) __asm__("__tls_get_addr");

void *thread_local_address(size_t module_id, size_t offset) {
    return tls_address(&(struct tls_index){module_id, offset});
}

/* Static blocks lie below the thread pointer, the first of them nearest. */
size_t static_tls_extent(const void *block, size_t size) {
    (void)size;
    return (uintptr_t)__builtin_thread_pointer() - (uintptr_t)block;
}
