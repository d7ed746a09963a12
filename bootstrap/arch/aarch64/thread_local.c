/* Where the aarch64 ABI puts static thread-local data. */
#include "arch/calls.h"

/* Static blocks lie above the thread pointer, the first of them nearest. */
size_t static_tls_extent(const void *block, size_t size) {
    return (uintptr_t)block + size - (uintptr_t)__builtin_thread_pointer();
}

/* glibc aligns a block's start, and then adds its size. */
size_t static_tls_after(size_t start, size_t added, size_t alignment) {
    return (start + alignment - 1) / alignment * alignment + added;
}
