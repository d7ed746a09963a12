/* Where the x86-64 ABI puts static thread-local data. */
#include "arch/calls.h"

/* Static blocks lie below the thread pointer, the first of them nearest. */
size_t static_tls_extent(const void *block, size_t size) {
    (void)size;
    return (uintptr_t)__builtin_thread_pointer() - (uintptr_t)block;
}

/* glibc adds a block's size, and then aligns the sum. */
size_t static_tls_after(size_t start, size_t added, size_t alignment) {
    return (start + added + alignment - 1) / alignment * alignment;
}
