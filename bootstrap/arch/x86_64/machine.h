/* What berth knows of x86-64: names, relocations and single instructions. */
#ifndef BERTH_MACHINE_H
#define BERTH_MACHINE_H

#include "target.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MACHINE_LINKER_FOLDER "/lib64/"
#define MACHINE_VDSO_PREFIX "__vdso_"
#define MACHINE_HAD_CARELESS_TLS_DESCRIPTORS true /* see glibc/libraries.h */
/* What Go puts between its functions. */
#define GO_PADDING "\xcc\xcc\xcc\xcc"

enum {
    THUNK_SIZE = 40,
    LEAST_SIGNAL_STACK = 2048, /* that the kernel's sigaltstack takes */
    MAP_LOW = 0x40,            /* mmap's flag for an address below 2 GB */
    JUMP_REACH = INT32_MAX
};

enum {
    RELOCATION_NONE = R_X86_64_NONE,
    RELOCATION_ADDRESS = R_X86_64_64,
    RELOCATION_COPY = R_X86_64_COPY,
    RELOCATION_GOT = R_X86_64_GLOB_DAT,
    RELOCATION_PLT = R_X86_64_JUMP_SLOT,
    RELOCATION_RELATIVE = R_X86_64_RELATIVE,
    RELOCATION_INDIRECT = R_X86_64_IRELATIVE,
    RELOCATION_TLS_MODULE = R_X86_64_DTPMOD64,
    RELOCATION_TLS_OFFSET = R_X86_64_TPOFF64,
    RELOCATION_TLS_DESCRIPTOR = R_X86_64_TLSDESC
};

/* How many bytes a relocation of that type writes. */
static inline uint64_t relocation_width(uint32_t type) {
    if (type == R_X86_64_32 || type == R_X86_64_PC32 || type == R_X86_64_SIZE32)
        return 4;
    return type == R_X86_64_TLSDESC ? 16 : 8;
}

static inline bool relocation_takes_size(uint32_t type) {
    return type == R_X86_64_SIZE32 || type == R_X86_64_SIZE64;
}

/* For code that links no libc. */
static inline long system_call(long number, uintptr_t first, uintptr_t second, uintptr_t third) {
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
}

static inline long system_call_with(long number, const uintptr_t arguments[6]) {
    register uintptr_t fourth __asm__("r10") = arguments[3];
    register uintptr_t fifth __asm__("r8") = arguments[4];
    register uintptr_t sixth __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
                       "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

/* For a function that stands in for a system call, and so must leave the vector registers alone. */
#define GENERAL_REGISTERS_ONLY __attribute__((target("general-regs-only")))

/* Reads the stack 4,000 bytes further down. A stack that is about to overflow then does so here,
 * and not later with a lock held. */
static inline void probe_stack(void) {
    __asm__ volatile("test %%rax, -4000(%%rsp)" : : : "cc");
}

/* A counter that runs at about the processor's speed, and is quicker to read than any clock. */
static inline uint64_t cycle_count(void) {
    return __builtin_ia32_rdtsc();
}

/* What to add to PROT_EXEC for code whose file has that PT_GNU_PROPERTY. */
static inline int code_guard(const void *properties, size_t size) {
    (void)properties, (void)size;
    return 0;
}

/* The address in a word that may be a return address. */
static inline uintptr_t return_address_in(uintptr_t word) {
    return word;
}

/* What pthread_self gives, without the call. */
static inline void *current_thread(void) {
    return __builtin_thread_pointer();
}

/* The ABI's dynamic thread vector. */
static inline void *thread_block_table(void) {
    return ((void **)current_thread())[1];
}

/* Whether a request to arch_prctl is ARCH_SET_GS or ARCH_SET_FS. */
static inline bool moves_thread_pointer(uintptr_t request) {
    return request == 0x1001 || request == 0x1002;
}

/* Runs the resolver of an indirect function, as the dynamic linker would. */
static inline void *resolver_call(uintptr_t resolver) {
    return ((void *(*)(void))resolver)();
}

/* Copies bytes where no sanitizer can see it. */
static inline void copy_unchecked(void *to, const void *from, size_t size) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* Makes a client request as valgrind.h does. On a real processor it does nothing. */
static inline void valgrind_request(const uintptr_t request[6]) {
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n"
                     "xchgq %%rbx, %%rbx"
                     :
                     : "a"(request)
                     : "rdx", "cc", "memory");
}

/* Whether `words`, read at `address`, begin a thread's control block, which lies just above the
 * thread's stack. Its first and third words point to the block itself. */
static inline bool is_control_block(uintptr_t address, const uintptr_t *words, size_t count) {
    return count >= 3 && words[0] == address && words[1] != address && words[2] == address;
}

#endif
