/* Finding the instructions with which code makes system calls, and diverting them to berth.
 *
 * A **site** is one such instruction. A jump takes the place of a few instructions at the site, and
 * leads to a trampoline. That runs them, and enters a **gate**. The gate then gives a result of its
 * own, or lets the instruction run where it always did, so vfork needs nothing special.
 *
 * Addresses here are those of the ELF file. */
#ifndef BERTH_ARCH_SYSTEM_CALLS_H
#define BERTH_ARCH_SYSTEM_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code {
    const unsigned char *bytes;
    uint64_t address;
    uint64_t size;
    bool is_executable;
};

struct function_range {
    uint64_t start;
    uint64_t end;   /* as the unwind tables say; for hand-written code that may be too soon */
    uint64_t limit; /* the start of the next function */
};

/* What is known of a file's code. Bytes outside all functions may be data, and are left alone. */
struct code_map {
    const struct code *segments;
    size_t count;
    /* The last function that begins at or before the address; all zero if there is none. */
    struct function_range (*function_before)(const void *user, uint64_t address);
    const void *user;
};

struct site {
    uint64_t call;  /* the address of the system call's instruction */
    uint64_t start; /* of the bytes that the jump replaces */
    uint64_t end;
    /* For the processor's sites.c. On x86-64, each has a bit for each byte around the call. */
    uint32_t starts;  /* an instruction of the same function begins there */
    uint32_t targets; /* a jump leads there */
};

struct sites {
    const struct site *misfit; /* a site that has no room for a jump; or NULL */
    size_t count;
    struct site items[];
};

/* NULL if memory ran out. The caller frees the result. */
struct sites *sites_find(const struct code_map *map);

/* For sites_find: appends a site. False if memory ran out. */
bool sites_add(struct sites **sites, uint64_t call);
/* The index, from `first` on, of the first site that lies at the address or after it. */
size_t sites_from(const struct sites *sites, size_t first, uint64_t address);

/* The number of the call that a site always makes; -1 if the instruction before it does not say. */
long site_number(const unsigned char *base, const struct site *site);

/* The `size` bytes at an address; NULL if no segment has that many there. */
const unsigned char *code_at(const struct code_map *map, uint64_t address, size_t size);

enum {
    TRAMPOLINE_SIZE = 80, /* at most, for a site or for the start of a function */
    TRAMPOLINE_MARKS = 10
};

/* Says that from `at` on, a trampoline stands for the instruction at `original`. */
struct code_mark {
    uint32_t at;
    uint32_t original;
    bool has_pushed; /* it has put registers on the stack, to make room for its own use */
};

/* The parent (the CIE) of the unwind record for trampolines, without its length and its id. */
enum {
    UNWIND_PARENT_SIZE = 16,
    LONGEST_UNWIND_RULES = 20
};
void unwind_parent_write(unsigned char out[UNWIND_PARENT_SIZE]);

/* Writes the rules that make the code at a mark look like a signal that has come at the original
 * instruction. They are to lie at the address `at`. Gives their size. */
size_t unwind_rules_write(unsigned char *base, uint64_t at, struct code_mark mark);

/* The place where new code is written. Each function that takes a writer also makes the processor
 * fetch the new code. */
struct code_writer {
    unsigned char *base;     /* where the file's address 0 can be read and written */
    uint64_t at;             /* the next free address for new code */
    struct code_mark *marks; /* NULL if nobody wants them */
    size_t mark_count;
};

/* Writes a site's trampoline, and puts the jump to it at the site. `cell` is the address of a
 * pointer to the gate. */
void site_divert(struct code_writer *writer, const struct site *site, uint64_t cell);

/* Writes a function that does what the one at `entry` does, even after entry_redirect. False if
 * that function's first instructions cannot be moved. */
bool entry_move(struct code_writer *writer, uint64_t entry, uint64_t size);
/* Overwrites the code at `entry` with a jump to `target`. */
void entry_redirect(const struct code_writer *writer, uint64_t entry, uint64_t target);

/* Writes a check that goes to `otherwise` unless the thread-local `variable` equals the word at
 * `cell`. If `shift` is not 0, the first argument, shifted right by that, must also equal the word
 * after the cell. */
void owner_check_write(struct code_writer *writer, const void *variable, uint64_t cell,
                       unsigned shift, uint64_t otherwise);

enum {
    SYSTEM_CALL_NUMBERS = 512
};

/* A gate's function handles the calls that do not simply run. No vector registers are saved for it,
 * so it must be GENERAL_REGISTERS_ONLY. `registers` are the call's number and its six arguments. It
 * gives true if it has put a result in place of the number, and false to have the instruction
 * run. */
struct gate;
typedef bool gate_function(struct gate *gate, uintptr_t registers[7]);

struct gate {
    void (*entry)(void); /* pass_system_call */
    /* For each number, whether the instruction simply runs. */
    _Atomic(const unsigned char *) passes;
    gate_function *function;
};

void pass_system_call(void);

/* For a gate's function that calls ordinary C code. Both call function(argument), and keep the
 * vector registers. The first keeps those that every processor of this kind has, and the second
 * also the wider ones. */
void call_keeping_vectors(void (*function)(void *), void *argument);
void call_keeping_all_vectors(void (*function)(void *), void *argument);

/* memcpy for a pointer that may be bad. It gives false if it has faulted, provided that the fault's
 * handler calls copy_catch_fault. */
bool copy_checked(void *to, const void *from, size_t size);
/* If the fault is copy_checked's, this has that return false once the handler ends, and gives
 * true. */
bool copy_catch_fault(void *machine);

#endif
