/* Moves, copies and edits the kernel's signal frames on aarch64. A frame has the siginfo and then
 * the ucontext, which ends with records of further registers. Records that do not fit there follow
 * the ucontext directly, and an extra_context record points at them. */
#include "arch/signal_frames.h"
#include "arch/calls.h"
#include "arch/system_calls.h"
#include "base/macros.h"
#include "encoding.h"
#include "registers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* gate.S */
_Noreturn void enter_signal_frame(void *argument, siginfo_t *info, ucontext_t *machine,
                                  moved_handler *handler, const void *return_address);

enum {
    NUMBER_REGISTER = 8,
    SYS_FUTEX_WAITV = 449
};

static struct extra_context *extra_of(const ucontext_t *machine) {
    const struct _aarch64_ctx *record = (const void *)machine->uc_mcontext.__reserved;
    while (record->magic && record->magic != EXTRA_MAGIC)
        record = (const void *)((const char *)record + record->size);
    return record->magic ? (struct extra_context *)record : NULL;
}

static size_t size_of(const ucontext_t *machine) {
    const struct extra_context *extra = extra_of(machine);
    size_t size = extra ? extra->datap + extra->size - (uintptr_t)machine : 0;
    return size > sizeof *machine ? size : sizeof *machine;
}

static ucontext_t *copy_to(void *place, const ucontext_t *machine) {
    ucontext_t *copy = memmove(place, machine, size_of(machine));
    if (extra_of(copy))
        extra_of(copy)->datap += (uintptr_t)copy - (uintptr_t)machine;
    return copy;
}

/* Finds the code in the vDSO that handlers return to, which calls rt_sigreturn. Every unwinder
 * recognizes that code, but would not recognize a stand-in of berth's. */
static const void *kernels_return(void) {
    static _Atomic(const uint32_t *) known;
    const uint32_t *code = known ? known : (const uint32_t *)getauxval(AT_SYSINFO_EHDR);
    while (code[0] != encode_number(SYS_rt_sigreturn) || code[1] != SYSTEM_CALL_INSTRUCTION)
        code++;
    known = code;
    return code;
}

static void *make_room(uintptr_t *top, size_t size) {
    return (void *)(*top = (*top - size) & -(uintptr_t)16);
}

void signal_frame_move(void *machine, const siginfo_t *info, uintptr_t top, moved_handler *handler,
                       const void *argument, size_t size) {
    /* If the handler is on that stack already, its own frames must stay intact while it copies. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (top - here < size_of(machine) + (32 << 10))
        top = here - 1024;
    void *moved_argument = memmove(make_room(&top, size), argument, size);
    ucontext_t *moved = copy_to(make_room(&top, size_of(machine)), machine);
    siginfo_t *moved_info = memmove(make_room(&top, sizeof *info), info, sizeof *info);
    enter_signal_frame(moved_argument, moved_info, moved, handler, kernels_return());
}

uintptr_t signal_frame_top(const void *machine) {
    return interrupted_stack(machine);
}

static bool is_system_call(uintptr_t address) {
    uint32_t instruction = 0;
    return copy_checked(&instruction, (void *)address, sizeof instruction) &&
           instruction == SYSTEM_CALL_INSTRUCTION;
}

static bool is_slow_file(uintptr_t descriptor, uintptr_t path) {
    struct stat status = {0};
    return SYSTEM_CALL(SYS_newfstatat, descriptor, path, &status, AT_EMPTY_PATH) == 0 &&
           !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* Whether a signal can break off the call in a way that has the kernel repeat it. */
static bool may_wait(const unsigned long long *x) {
    switch (x[NUMBER_REGISTER]) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_ioctl:
    case SYS_sendfile:
        return is_slow_file(x[0], (uintptr_t) "");
    case SYS_openat:
    case SYS_openat2:
        return is_slow_file(x[0], x[1]);
    case SYS_fcntl:
        return (int)x[1] == F_SETLKW || (int)x[1] == F_OFD_SETLKW;
    case SYS_futex:
        return ((int)x[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ||
               ((int)x[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_splice:
    case SYS_tee:
    case SYS_vmsplice:
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
    case SYS_flock:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_FUTEX_WAITV:
        return true;
    }
    return false;
}

/* The kernel repeats a call by putting the thread back at its instruction, which leaves no trace.
 * So a thread that has only just come there counts too, if its call is one that may wait. For a
 * program that is as if the signal had come a moment later. */
static bool is_to_be_repeated(const mcontext_t *registers) {
    return is_system_call(registers->pc) && may_wait(registers->regs);
}

static bool has_been_interrupted(const mcontext_t *registers) {
    return (long)registers->regs[0] == -EINTR && is_system_call(registers->pc - 4);
}

bool signal_frame_was_blocked(const void *machine) {
    const mcontext_t *registers = &((const ucontext_t *)machine)->uc_mcontext;
    return is_to_be_repeated(registers) || has_been_interrupted(registers);
}

void signal_frame_interrupt_call(void *machine) {
    mcontext_t *registers = &((ucontext_t *)machine)->uc_mcontext;
    if (is_to_be_repeated(registers)) {
        registers->pc += 4;
        registers->regs[0] = (unsigned long long)-EINTR;
    }
}

/* Protection keys are in a register of their own, on the few processors that have them. */
void signal_frame_restore_keys(const void *machine) {
    enum {
        KEYS_MAGIC = 0x504f4530
    };
    const struct _aarch64_ctx *record =
        (const void *)((const ucontext_t *)machine)->uc_mcontext.__reserved;
    for (; record->magic; record = (const void *)((const char *)record + record->size))
        if (record->magic == KEYS_MAGIC)
            __asm__ volatile("msr s3_3_c10_c2_4, %0\nisb" /* por_el0 */
                             :
                             : "r"(*(const uint64_t *)(const void *)(record + 1)));
}

THREAD_LOCAL uintptr_t latest_system_call; /* its first argument; gate.S writes it too */

void system_call_note(long number, uintptr_t first) {
    (void)number;
    latest_system_call = first;
}

void signal_frame_repeat_call(void *machine) {
    mcontext_t *registers = &((ucontext_t *)machine)->uc_mcontext;
    if (has_been_interrupted(registers)) {
        registers->pc -= 4;
        registers->regs[0] = latest_system_call;
    }
}

void *signal_frame_copy(const void *machine) {
    void *copy = malloc(size_of(machine));
    return copy ? copy_to(copy, machine) : NULL;
}
