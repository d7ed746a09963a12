/* Calls a few functions of the first copy, and watches where they lead. That shows whether its
 * system calls reach the gate and can be unwound, and finds two things for which libc exports no
 * symbol: the function for cancellable calls, and the setting that redirects libc's own dlopen. */
#include "check.h"

#include "arch/system_calls.h"
#include "arch/thunk.h"
#include "base/macros.h"
#include "contain/kernel/dispatch.h"
#include "copy.h"
#include "elf/symbols.h"
#include "glibc/libc_locals.h"
#include "glibc/second_libc.h"
#include "glibc/thread_record.h"
#include "image/module.h"
#include "machine.h"
#include "template.h"

#include <dlfcn.h>
#include <errno.h>
#include <unwind.h>

/* A gate that unwinds the stack at each system call of the copy, and then lets the call run. */
struct probe {
    struct gate gate;
    uintptr_t base;
    uint64_t size;
    uint64_t function; /* the copy's function that has made the system call */
    bool has_returned; /* the unwinder has come through the copy */
};

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame, void *argument) {
    struct probe *probe = argument;
    uintptr_t function = _Unwind_GetRegionStart(frame) - probe->base;
    probe->has_returned = probe->function && function >= probe->size;
    if (!probe->function && function < probe->size)
        probe->function = function;
    return probe->has_returned ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

static void unwind(void *probe) {
    _Unwind_Backtrace(note_frame, probe);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a gate's function */
GENERAL_REGISTERS_ONLY static bool note_call(struct gate *gate, uintptr_t registers[7]) {
    (void)registers;
    call_keeping_vectors(unwind, gate);
    return false;
}

static void *export_of(const struct libc_template *template, const struct module *libc,
                       const char *name) {
    return (void *)(libc->base + elf_find(template->elf, name, NULL)->st_value);
}

/* Calls the copy's function `name` with a bad descriptor, and gives the offset of the function that
 * makes its system call. 0 if the call does not reach the gate, or cannot be unwound. The thread is
 * made to look cancellable meanwhile, since libc takes another path for one that is not. */
static uint64_t function_behind(const struct libc_template *template, const struct module *libc,
                                struct libc_cells *cells, const char *name) {
    static const unsigned char none[SYSTEM_CALL_NUMBERS];
    struct probe probe = {{pass_system_call, none, note_call}, libc->base, template->code};
    struct gate *before = cells->gate;
    cells->gate = &probe.gate;
    errno = 0;
    int (*function)(int) = (int (*)(int))as_function(export_of(template, libc, name));
    int lifted = thread_cancellation_lift();
    function(-1);
    thread_cancellation_return(lifted);
    cells->gate = before;
    return probe.has_returned && errno ? probe.function : 0;
}

static cancellable_call *hosts_cancellable;

/* Replaces the copy's function for cancellable system calls. A cancellation acts only inside the
 * host's instance of that function, so the call is made through the host's. */
static long make_cancellable(volatile int *cancellation, long number, uintptr_t a, uintptr_t b,
                             uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) {
    return dispatch_cancellable(hook_caller()->context, hosts_cancellable, cancellation,
                                (uintptr_t[]){(uintptr_t)number, a, b, c, d, e, f});
}

static void *find_in_copy(const void *libc, const char *name) {
    return libc_symbol(libc, name, NULL);
}

berth_status template_check(struct libc_template *template, const struct module *libc,
                            struct libc_cells *cells) {
    if (!thread_record_prepare())
        return template_mismatch("the record of a thread is not as expected");
    if (!libc_locals_are_found(find_in_copy, libc))
        return template_mismatch("a copy does not find its thread-local variables");
    uint64_t closing = function_behind(template, libc, cells, "close");
    uint64_t syncing = function_behind(template, libc, cells, "fsync");
    if (!closing || !syncing)
        return template_mismatch("a copy's system calls do not arrive, or cannot be unwound");
    /* From glibc 2.41 on, all cancellation points make their system calls in one function. That has
     * no exported name, and shows only by serving both calls. */
    if (closing == syncing) {
        hosts_cancellable = (cancellable_call *)(template->hosts + closing);
        template_redirect(template, closing, (any_function)make_cancellable);
        __builtin___clear_cache((char *)libc->base + closing, (char *)libc->base + closing + 16);
        __builtin___clear_cache((char *)libc->base + template->spare,
                                (char *)libc->base + template->spare + THUNK_SIZE);
    }
    template->table_word = linker_settings_find_table(
        &cells->linker, (__typeof__(&dladdr))as_function(export_of(template, libc, "dladdr")));
    return template->table_word == SIZE_MAX
               ? template_mismatch("libc cannot be made to open its modules in the context")
               : BERTH_OK;
}
