/* Finds a module's thread-local data through __tls_get_addr, which the ABI of each supported
 * processor has. */
#include "calls.h"

struct tls_index {
    unsigned long module;
    unsigned long offset;
};

void *tls_address(struct tls_index *index) __asm__("__tls_get_addr");

void *thread_local_address(size_t module_id, size_t offset) {
    return tls_address(&(struct tls_index){module_id, offset});
}
