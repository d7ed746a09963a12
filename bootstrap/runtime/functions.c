/* The public functions that give out guarded function pointers. Each is a stub in a page of them.
 * Pages are never unmapped, and a stub that is free refuses its calls. */
#include "arch/any_call.h"
#include "arch/any_call_layout.h"
#include "arch/pages.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/sized_struct.h"
#include "ffi_calls.h"
#include "function_call.h"
#include "glibc/link_maps.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/queue.h>

enum {
    KNOWN_FLAGS = BERTH_FUNCTION_KEEP_HANDLERS | BERTH_FUNCTION_INTERRUPTIBLE |
                  BERTH_FUNCTION_RETURNS_IN_MEMORY | BERTH_FUNCTION_TAKES_FFI_CALLS |
                  BERTH_FUNCTION_NO_WIDE_VECTORS
};

/* A stub's data. It lies exactly one page after the stub, where the stub's code looks for it. */
struct place {
    struct function *function;
    STAILQ_ENTRY(place) link;
};

_Static_assert(sizeof(struct place) == ANY_CALL_STUB_SIZE, "each is at its stub's offset");

/* The stub that has been free for longest is reused first. So a call through a stale pointer most
 * likely finds its stub unused, and is refused. */
static STAILQ_HEAD(, place) free_places = STAILQ_HEAD_INITIALIZER(free_places);

static struct place *place_of(berth_function pointer) {
    return (struct place *)((char *)as_address(pointer) + page_size());
}

/* A page of stubs is followed by a page of their places, and then by their functions. */
static bool add_page_locked(void) {
    size_t count = page_size() / ANY_CALL_STUB_SIZE;
    size_t size = 2 * page_size() + count * sizeof(struct function);
    unsigned char *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    any_call_write_stubs(page);
    if (mprotect(page, page_size(), PROT_READ | PROT_EXEC) != 0 ||
        !ffi_calls_note_stubs_locked(page)) {
        munmap(page, size);
        return false;
    }
    struct place *places = place_of(as_function(page));
    struct function *functions = (struct function *)(places + count);
    for (size_t i = 0; i < count; i++) {
        functions[i].callee = guarded_callee;
        places[i].function = &functions[i];
        STAILQ_INSERT_TAIL(&free_places, &places[i], link);
    }
    return true;
}

static berth_status check_options(const berth_function_options *options) {
    if (options->flags & ~(uint32_t)KNOWN_FLAGS)
        return fail(BERTH_INVALID, "berth_function_options has unknown flags");
    int given =
        !!options->lock_holder + !!options->calling_thread + !!options->unlock + !!options->relock;
    if (given != 0 && given != 4)
        return fail(BERTH_INVALID, "berth_function_options needs all of lock_holder, "
                                   "calling_thread, unlock and relock, or none");
    return BERTH_OK;
}

static int has_thread_local(struct dl_phdr_info *module, size_t size, void *address) {
    (void)size;
    for (size_t i = 0; module->dlpi_tls_data && i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS &&
            (uintptr_t)address - (uintptr_t)module->dlpi_tls_data < module->dlpi_phdr[i].p_memsz)
            return 1;
    return 0;
}

/* An address outside every module may be generated code, so it counts as a variable only if it lies
 * in the calling thread's thread-local storage. */
static bool is_variable(void *address) {
    Dl_info info;
    const Elf64_Sym *symbol = NULL;
    if (!dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT))
        return link_maps_iterate(has_thread_local, address);
    return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
}

static berth_status check_target(berth_handle handle) {
    void *address = berth_handle_enter(handle);
    if (!address)
        return fail(BERTH_CLOSED, "the handle is closed");
    bool is_function = !is_variable(address);
    berth_handle_leave(handle);
    return is_function ? BERTH_OK
                       : fail(BERTH_INVALID, "the handle is for a variable, not a function");
}

berth_status berth_handle_function(berth_handle handle, const berth_function_options *given,
                                   berth_function *out) {
    berth_function_options options;
    if (!out)
        return fail(BERTH_INVALID, "berth_handle_function needs a place for the result");
    *out = NULL;
    berth_status status = read_options(&options, sizeof options, given, "berth_function_options");
    if (status || (status = check_options(&options)) || (status = check_target(handle)))
        return status;
    lock();
    struct place *place =
        STAILQ_FIRST(&free_places) || add_page_locked() ? STAILQ_FIRST(&free_places) : NULL;
    if (place)
        STAILQ_REMOVE_HEAD(&free_places, link);
    unlock();
    if (!place)
        return fail_system("cannot make the code of a function pointer");
    place->function->returns_in_memory = options.flags & BERTH_FUNCTION_RETURNS_IN_MEMORY;
    place->function->callee.vector_width =
        options.flags & BERTH_FUNCTION_NO_WIDE_VECTORS ? 0 : vector_width;
    place->function->takes_ffi_calls = options.flags & BERTH_FUNCTION_TAKES_FFI_CALLS;
    options.flags &= BERTH_FUNCTION_KEEP_HANDLERS | BERTH_FUNCTION_INTERRUPTIBLE;
    function_set_options(place->function, options);
    place->function->timeout = 0;
    place->function->handle = handle;
    berth_function pointer = as_function((char *)place - page_size());
    if (place->function->takes_ffi_calls && (status = ffi_calls_add_taker(pointer, handle)))
        berth_function_free(pointer);
    else
        *out = pointer;
    return status;
}

void berth_function_set_handle(berth_function function, berth_handle handle) {
    if (function)
        place_of(function)->function->handle = handle;
}

void berth_function_set_timeout(berth_function function, uint64_t nanoseconds) {
    if (function)
        place_of(function)->function->timeout = nanoseconds;
}

void berth_function_free(berth_function function) {
    if (!function)
        return;
    struct place *place = place_of(function);
    if (place->function->takes_ffi_calls)
        ffi_calls_remove_taker(function);
    place->function->handle = 0;
    lock();
    STAILQ_INSERT_TAIL(&free_places, place, link);
    unlock();
}
