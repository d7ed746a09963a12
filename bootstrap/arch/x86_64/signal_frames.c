/* Moves, copies and edits the kernel's signal frames on x86-64. A frame has the address to return
 * to, the ucontext and the siginfo, and above those the vector registers as xsave lays them out. */
#include "arch/signal_frames.h"
#include "base/macros.h"
#include "machine.h"
#include "registers.h"

#include <cpuid.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* gate.S */
_Noreturn void enter_signal_frame(void *stack, moved_handler *handler, void *argument,
                                  siginfo_t *info, ucontext_t *machine);

enum {
    RED_ZONE = 128,
    KERNELS_UCONTEXT = offsetof(ucontext_t, uc_sigmask) + NSIG / CHAR_BIT,
    LEGACY_SIZE = 512, /* of the registers, without xsave */
    DESCRIPTION_AT = LEGACY_SIZE - sizeof(struct _fpx_sw_bytes),
    KEYS_PART = 9
};

/* The kernel's description of the xsave area; NULL if the processor has no xsave. */
static const struct _fpx_sw_bytes *description_of(const ucontext_t *machine) {
    const struct _fpx_sw_bytes *description =
        (const void *)((const char *)machine->uc_mcontext.fpregs + DESCRIPTION_AT);
    return description->magic1 == FP_XSTATE_MAGIC1 ? description : NULL;
}

/* The handler's return address lies just below the kernel's ucontext. A copy that signal_frame_copy
 * has made keeps it in uc_link. */
static void *return_address_of(const ucontext_t *machine) {
    return machine->uc_link ? (void *)machine->uc_link : ((void *const *)machine)[-1];
}

static void *push(uintptr_t *top, const void *bytes, size_t size, size_t alignment) {
    *top = (*top - size) & -alignment;
    return memmove((void *)*top, bytes, size);
}

void signal_frame_move(void *machine, const siginfo_t *info, uintptr_t top, moved_handler *handler,
                       const void *argument, size_t size) {
    const ucontext_t *old = machine;
    const struct _fpx_sw_bytes *description = description_of(old);
    /* If the handler is on that stack already, its own frames must stay intact while it copies. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (top - here < 32 << 10)
        top = here - 1024;
    void *registers = push(&top, old->uc_mcontext.fpregs,
                           description ? description->extended_size : LEGACY_SIZE, 64);
    void *moved_argument = push(&top, argument, size, 16);
    siginfo_t *moved_info = push(&top, info, sizeof *info, 16);
    top -= sizeof(ucontext_t) - KERNELS_UCONTEXT; /* a handler may copy all of libc's struct */
    ucontext_t *moved = push(&top, old, KERNELS_UCONTEXT, 16);
    moved->uc_mcontext.fpregs = registers;
    moved->uc_link = NULL;
    enter_signal_frame(
        push(&top, &(void *){return_address_of(old)}, sizeof(void *), sizeof(void *)), handler,
        moved_argument, moved_info, moved);
}

uintptr_t signal_frame_top(const void *machine) {
    return interrupted_stack(machine) - RED_ZONE;
}

/* `syscall` leaves the address after itself in rcx. So rcx is two bytes ahead of rip if the kernel
 * has moved the thread back to repeat the call, and equals rip if the call has just returned. */
bool signal_frame_was_blocked(const void *machine) {
    const greg_t *registers = ((const ucontext_t *)machine)->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] + 2 ||
           (registers[REG_RCX] == registers[REG_RIP] && registers[REG_RAX] == -EINTR);
}

/* The kernel repeats these calls even for a handler without SA_RESTART, and libc relies on that. */
static bool is_always_repeated(const greg_t *registers) {
    greg_t number = registers[REG_RAX];
    greg_t operation = registers[REG_RSI] & FUTEX_CMD_MASK;
    return number == SYS_clone || number == SYS_fork || number == SYS_vfork ||
           number == SYS_execve ||
           (number == SYS_futex && operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET);
}

void signal_frame_interrupt_call(void *machine) {
    greg_t *registers = ((ucontext_t *)machine)->uc_mcontext.gregs;
    if (registers[REG_RCX] == registers[REG_RIP] + 2 &&
        memcmp((void *)registers[REG_RIP], "\x0f\x05", 2) == 0 && !is_always_repeated(registers)) {
        registers[REG_RIP] += 2;
        registers[REG_RAX] = -EINTR;
    }
}

void signal_frame_restore_keys(const void *machine) {
    static _Atomic unsigned keys_at;
    const struct _fpx_sw_bytes *description = description_of(machine);
    if (!description || !(description->xstate_bv >> KEYS_PART & 1))
        return;
    unsigned offset = keys_at, unused = 0;
    if (!offset)
        __get_cpuid_count(0xd, KEYS_PART, &unused, &offset, &unused, &unused);
    keys_at = offset;
    const char *saved = (const char *)((const ucontext_t *)machine)->uc_mcontext.fpregs;
    uint32_t keys = 0;
    if (*(const uint64_t *)(const void *)(saved + LEGACY_SIZE) >> KEYS_PART & 1)
        memcpy(&keys, saved + offset, sizeof keys);
    __asm__ volatile(".byte 0x0f, 0x01, 0xef" /* wrpkru */ : : "a"(keys), "c"(0), "d"(0));
}

THREAD_LOCAL long latest_system_call; /* its number; gate.S writes it too */

void system_call_note(long number, uintptr_t first) {
    (void)first;
    latest_system_call = number;
}

void signal_frame_repeat_call(void *machine) {
    greg_t *registers = ((ucontext_t *)machine)->uc_mcontext.gregs;
    if (registers[REG_RCX] == registers[REG_RIP] && registers[REG_RAX] == -EINTR &&
        memcmp((char *)registers[REG_RIP] - 2, "\x0f\x05", 2) == 0) {
        registers[REG_RIP] -= 2;
        registers[REG_RAX] = latest_system_call;
    }
}

/* The address to return to goes where the ucontext has its link, which the kernel ignores. */
void *signal_frame_copy(const void *machine) {
    const ucontext_t *old = machine;
    size_t size = description_of(old) ? description_of(old)->extended_size : LEGACY_SIZE;
    ucontext_t *copy = malloc(sizeof *copy + size);
    if (!copy)
        return NULL;
    memcpy(copy, old, KERNELS_UCONTEXT);
    copy->uc_link = return_address_of(old);
    copy->uc_mcontext.fpregs = memcpy(copy + 1, old->uc_mcontext.fpregs, size);
    return copy;
}
