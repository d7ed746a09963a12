/* Guarding the calls that a language makes through libffi.
 *
 * Python's ctypes can call any address that a library has given it, with no guarded pointer in
 * between. But all its calls go through ffi_call. So that import is diverted here, and a call to an
 * address in a context becomes a guarded call of the real ffi_call. */
#ifndef BERTH_RUNTIME_FFI_CALLS_H
#define BERTH_RUNTIME_FFI_CALLS_H

#include "berth.h"
#include "context/resource.h"

#include <stdbool.h>

/* Records a page of guarded pointers, so that calls to them can bypass libffi (ffi_words.h). False
 * if memory ran out. */
bool ffi_calls_note_stubs_locked(void *page);

/* Routes libffi's calls into the handle's context through `pointer`, which is a guarded pointer for
 * that handle. The handle must be from berth_context_ffi. */
berth_status ffi_calls_add_taker(berth_function pointer, berth_handle handle);
/* Undoes ffi_calls_add_taker. It does nothing for any other pointer. */
void ffi_calls_remove_taker(berth_function pointer);

extern const struct resource ffi_call_resource;

#endif
