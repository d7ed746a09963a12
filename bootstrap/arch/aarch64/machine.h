/* What berth knows of aarch64: names, relocations and single instructions. */
#ifndef BERTH_MACHINE_H
#define BERTH_MACHINE_H

#include "target.h"

#include <elf.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/ifunc.h>
#include <sys/mman.h>

#define MACHINE_LINKER_FOLDER "/lib/"
#define MACHINE_VDSO_PREFIX "__kernel_"
#define MACHINE_HAD_CARELESS_TLS_DESCRIPTORS false /* see glibc/libraries.h */
/* What Go puts between its functions. */
#define GO_PADDING "\0\0\0\0"

enum {
    THUNK_SIZE = 48,
    LEAST_SIGNAL_STACK = 5120, /* that the kernel's sigaltstack takes */
    MAP_LOW = 0,               /* mmap has no flag for a low address here */
    JUMP_REACH = (128 << 20) - 1
};

enum {
    RELOCATION_NONE = R_AARCH64_NONE,
    RELOCATION_ADDRESS = R_AARCH64_ABS64,
    RELOCATION_COPY = R_AARCH64_COPY,
    RELOCATION_GOT = R_AARCH64_GLOB_DAT,
    RELOCATION_PLT = R_AARCH64_JUMP_SLOT,
    RELOCATION_RELATIVE = R_AARCH64_RELATIVE,
    RELOCATION_INDIRECT = R_AARCH64_IRELATIVE,
    RELOCATION_TLS_MODULE = R_AARCH64_TLS_DTPMOD,
    RELOCATION_TLS_OFFSET = R_AARCH64_TLS_TPREL,
    RELOCATION_TLS_DESCRIPTOR = R_AARCH64_TLSDESC
};

/* How many bytes a relocation of that type writes. */
static inline uint64_t relocation_width(uint32_t type) {
    return type == R_AARCH64_TLSDESC ? 16 : 8;
}

static inline bool relocation_takes_size(uint32_t type) {
    (void)type;
    return false;
}

/* For a function that stands in for a system call, and so must leave the vector registers alone. */
#ifdef __clang__ /* clang silently ignores gcc's spelling */
#define GENERAL_REGISTERS_ONLY __attribute__((target("no-fp-armv8,no-neon")))
#else
#define GENERAL_REGISTERS_ONLY __attribute__((target("general-regs-only")))
#endif

/* For code that links no libc. */
GENERAL_REGISTERS_ONLY static inline long system_call_with(long number,
                                                           const uintptr_t arguments[6]) {
    register long x8 __asm__("x8") = number;
    register uintptr_t x0 __asm__("x0") = arguments[0];
    register uintptr_t x1 __asm__("x1") = arguments[1];
    register uintptr_t x2 __asm__("x2") = arguments[2];
    register uintptr_t x3 __asm__("x3") = arguments[3];
    register uintptr_t x4 __asm__("x4") = arguments[4];
    register uintptr_t x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return (long)x0;
}

static inline long system_call(long number, uintptr_t first, uintptr_t second, uintptr_t third) {
    return system_call_with(number, (uintptr_t[6]){first, second, third, 0, 0, 0});
}

/* Reads the stack 4,000 bytes further down. A stack that is about to overflow then does so here,
 * and not later with a lock held. */
static inline void probe_stack(void) {
    __asm__ volatile("sub x16, sp, 4000\nldr xzr, [x16]" : : : "x16");
}

/* The timer's count, scaled to about a processor's speed. It is quicker to read than any clock. */
static inline uint64_t cycle_count(void) {
    uint64_t ticks = 0;
    uint64_t frequency = 1;
    __asm__ volatile("mrs %0, cntvct_el0\nmrs %1, cntfrq_el0" : "=r"(ticks), "=r"(frequency));
    return ticks * (3000000000 / frequency);
}

/* What to add to PROT_EXEC for code whose file has that PT_GNU_PROPERTY. After the note's head and
 * name, each property has a type, a size and a value. Linkers put the features first. */
static inline int code_guard(const void *properties, size_t size) {
    const uint32_t *words = properties;
    bool has_landing_pads = size >= 7 * sizeof *words &&
                            words[4] == GNU_PROPERTY_AARCH64_FEATURE_1_AND &&
                            (words[6] & GNU_PROPERTY_AARCH64_FEATURE_1_BTI);
    return has_landing_pads && (getauxval(AT_HWCAP2) & HWCAP2_BTI) ? PROT_BTI : 0;
}

/* The address in a word that may be a return address, and so may have a signature. */
static inline uintptr_t return_address_in(uintptr_t word) {
    register uintptr_t x30 __asm__("x30") = word;
    __asm__("xpaclri" : "+r"(x30));
    return x30;
}

/* glibc's record of the thread lies below the thread pointer, and its size depends on the release.
 * So only pthread_self can find it. */
static inline void *current_thread(void) {
    return (void *)pthread_self();
}

/* The ABI's dynamic thread vector. */
static inline void *thread_block_table(void) {
    return *(void **)__builtin_thread_pointer();
}

/* On aarch64, no system call moves the thread pointer. */
static inline bool moves_thread_pointer(uintptr_t request) {
    (void)request;
    return false;
}

/* Runs the resolver of an indirect function, as the dynamic linker would. */
static inline void *resolver_call(uintptr_t resolver) {
    __ifunc_arg_t features = {3 * sizeof(unsigned long), getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    return ((void *(*)(uint64_t, const __ifunc_arg_t *))resolver)(
        features._hwcap | _IFUNC_ARG_HWCAP, &features);
}

/* Copies bytes where no sanitizer can see it. */
static inline void copy_unchecked(void *to, const void *from, size_t size) {
    __asm__ volatile("1: cmp %2, 8\n"
                     "b.lo 2f\n"
                     "ldr x16, [%1], 8\n"
                     "str x16, [%0], 8\n"
                     "sub %2, %2, 8\n"
                     "b 1b\n"
                     "2: cbz %2, 3f\n"
                     "ldrb w16, [%1], 1\n"
                     "strb w16, [%0], 1\n"
                     "sub %2, %2, 1\n"
                     "b 2b\n"
                     "3:"
                     : "+r"(to), "+r"(from), "+r"(size)
                     :
                     : "x16", "cc", "memory");
}

/* Makes a client request as valgrind.h does. On a real processor it does nothing. */
static inline void valgrind_request(const uintptr_t request[6]) {
    register const uintptr_t *x4 __asm__("x4") = request;
    __asm__ volatile("ror x12, x12, 3; ror x12, x12, 13; ror x12, x12, 51; ror x12, x12, 61\n"
                     "orr x10, x10, x10"
                     :
                     : "r"(x4)
                     : "x3", "cc", "memory");
}

/* Whether `words`, read at `address`, lie in glibc's record of a thread, which is just above the
 * thread's stack. There its empty list of robust mutexes has two pointers to its own head, and the
 * distance from a mutex's link to its lock. */
static inline bool is_control_block(uintptr_t address, const uintptr_t *words, size_t count) {
    return count >= 3 && words[0] == address + sizeof *words && words[1] == words[0] &&
           words[2] == -offsetof(pthread_mutex_t, __data.__list.__next);
}

#endif
