/* Keeps the bounds of each thread's stack. A sheltered call that has too little stack left runs on
 * a spare stack, which is mapped for that one call. */
#include "shelter.h"

#include "arch/calls.h"
#include "base/error.h"
#include "base/macros.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    ENOUGH = 256 << 10,
    SPARE_STACK = 2 << 20,
    GUARD = 64 << 10
};

static THREAD_LOCAL struct stack_bounds own_stack;

/* For the process's first thread, pthread_getattr_np would read /proc. That thread's stack ends
 * just above the program's name (AT_EXECFN), so its bounds are worked out from that and ulimit
 * -s. */
static struct stack_bounds find_bounds(uintptr_t here) {
    const uint64_t most = 1 << 30;
    struct rlimit limit = {0};
    uintptr_t top = getauxval(AT_EXECFN);
    getrlimit(RLIMIT_STACK, &limit);
    uint64_t size = limit.rlim_cur < most ? limit.rlim_cur : most;
    if (top - here < size)
        return (struct stack_bounds){top - size, top};
    pthread_attr_t attributes;
    void *low = NULL;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return (struct stack_bounds){0};
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    return (struct stack_bounds){(uintptr_t)low, (uintptr_t)low + size};
}

size_t stack_room(void) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!own_stack.high)
        own_stack = find_bounds(here);
    return here > own_stack.low && here < own_stack.high ? here - own_stack.low : 0;
}

struct stack_bounds stack_bounds_exchange(struct stack_bounds next) {
    struct stack_bounds previous = own_stack;
    own_stack = next;
    return previous;
}

struct stack_bounds stack_bounds_current(void) {
    return own_stack;
}

bool is_on_own_stack(const void *address) {
    return (uintptr_t)address >= own_stack.low && (uintptr_t)address < own_stack.high;
}

static THREAD_LOCAL volatile unsigned shelters;

bool is_sheltered(void) {
    return shelters > 0;
}

struct sheltered {
    berth_status (*function)(void *);
    void *argument;
    berth_status status;
};

static void call_inside(void *argument) {
    struct sheltered *call = argument;
    call->status = call->function(call->argument);
}

static berth_status call_on_spare_stack(struct sheltered call) {
    char *stack = mmap(NULL, SPARE_STACK, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED)
        return fail_system("cannot make a stack");
    mprotect(stack, GUARD, PROT_NONE);
    struct stack_bounds own = own_stack;
    own_stack = (struct stack_bounds){(uintptr_t)stack + GUARD, (uintptr_t)stack + SPARE_STACK};
    call_on_stack(call_inside, &call, stack + SPARE_STACK);
    own_stack = own;
    munmap(stack, SPARE_STACK);
    return call.status;
}

berth_status call_sheltered(berth_status (*function)(void *), void *argument) {
    int state = cancellation_off();
    shelters++;
    berth_status status = stack_room() >= ENOUGH
                              ? function(argument)
                              : call_on_spare_stack((struct sheltered){function, argument});
    shelters--;
    cancellation_restore(state);
    return status;
}
