/* Writes x86-64 trampolines: for system calls, and for the functions of libc that berth replaces. A
 * jump takes five bytes, so the instructions that it overwrites move into the trampoline. */
#include "arch/system_calls.h"
#include "arch/thunk.h"
#include "instructions.h"
#include "machine.h"
#include "registers.h"

#include <string.h>

enum {
    JUMP_SIZE = 5,
    TRAP = 0xcc
};

static void emit(struct code_writer *writer, const void *bytes, size_t size) {
    memcpy(writer->base + writer->at, bytes, size);
    writer->at += size;
}

/* Writes an instruction that ends with a 32-bit distance to `target`. */
static void emit_to(struct code_writer *writer, const char *opcode, uint64_t target) {
    emit(writer, opcode, strlen(opcode));
    emit(writer, &(int32_t){(int32_t)(target - writer->at - sizeof(int32_t))}, sizeof(int32_t));
}

static void mark(struct code_writer *writer, uint64_t original) {
    if (writer->marks)
        writer->marks[writer->mark_count++] =
            (struct code_mark){(uint32_t)writer->at, (uint32_t)original};
}

/* Copies one instruction to the writer and corrects its distances, so that short jumps become long
 * ones. Gives the address of the instruction after the original. */
static uint64_t move_one(struct code_writer *writer, uint64_t from, uint64_t limit) {
    struct instruction each = instruction_decode(writer->base + from, limit - from);
    uint64_t target = from + each.size + (uint64_t)(int64_t)each.distance;
    mark(writer, from);
    if (each.flow == FLOW_JUMP) {
        emit_to(writer, "\xe9", target);
    } else if (each.flow == FLOW_BRANCH) {
        emit_to(writer, (char[]){0x0f, (char)(0x80 | each.condition), 0}, target);
    } else {
        emit(writer, writer->base + from, each.size);
        if (each.relative_at)
            memcpy(writer->base + writer->at - each.size + each.relative_at,
                   &(int32_t){(int32_t)(target - writer->at)}, sizeof(int32_t));
    }
    return from + each.size;
}

static void jump_back(struct code_writer *writer, uint64_t original) {
    mark(writer, original);
    emit_to(writer, "\xe9", original);
}

void entry_redirect(const struct code_writer *writer, uint64_t entry, uint64_t target) {
    emit_to(&(struct code_writer){writer->base, entry}, "\xe9", target);
}

/* Jumps to the gate, with the address of the `syscall` in rcx. That is the original if it has
 * stayed in place, and otherwise its copy, which follows these SIZE bytes. rcx and r11 are free,
 * since `syscall` overwrites them. */
static void enter_gate(struct code_writer *writer, const struct site *site, uint64_t cell) {
    enum {
        SIZE = 17
    };
    mark(writer, site->call);
    emit_to(writer, "\x48\x8d\x0d", /* lea the call(%rip), %rcx */
            site->end == site->call ? site->call : writer->at + SIZE);
    mark(writer, site->call);
    emit_to(writer, "\x4c\x8b\x1d", cell); /* mov cell(%rip), %r11 */
    mark(writer, site->call);
    emit(writer, "\x41\xff\x23", 3); /* jmp *(%r11) */
}

void site_divert(struct code_writer *writer, const struct site *site, uint64_t cell) {
    uint64_t trampoline = writer->at;
    uint64_t at = site->start;
    while (at < site->call)
        at = move_one(writer, at, site->end);
    enter_gate(writer, site, cell);
    while (at < site->end)
        at = move_one(writer, at, site->end);
    if (site->end > site->call)
        jump_back(writer, site->end);
    memset(writer->base + site->start, TRAP, site->end - site->start);
    entry_redirect(writer, site->start, trampoline);
}

/* No compiler begins a function with a loop, so nothing jumps to the bytes that are moved. */
bool entry_move(struct code_writer *writer, uint64_t entry, uint64_t size) {
    uint64_t at = entry;
    while (at < entry + JUMP_SIZE) {
        struct instruction each = instruction_decode(writer->base + at, entry + size - at);
        if (!each.size || each.flow == FLOW_CALL || each.flow == FLOW_SYSTEM_CALL)
            return false;
        at = move_one(writer, at, entry + size);
        if (each.flow != FLOW_NEXT && each.flow != FLOW_BRANCH)
            return true;
    }
    jump_back(writer, at);
    return true;
}

void owner_check_write(struct code_writer *writer, const void *variable, uint64_t cell,
                       unsigned shift, uint64_t otherwise) {
    emit_to(writer, "\x4c\x8b\x1d", cell);   /* mov cell(%rip), %r11 */
    emit(writer, "\x64\x4c\x3b\x1c\x25", 5); /* cmp %fs:variable, %r11 */
    emit(writer, &(int32_t){(int32_t)((uintptr_t)variable - (uintptr_t)__builtin_thread_pointer())},
         4);
    emit_to(writer, "\x0f\x85", otherwise);
    if (!shift)
        return;
    emit(writer, "\x49\x89\xfb\x49\xc1\xeb", 6); /* mov %rdi, %r11; shr $shift, %r11 */
    emit(writer, &(uint8_t){(uint8_t)shift}, 1);
    emit_to(writer, "\x4c\x3b\x1d", cell + sizeof(void *)); /* cmp cell+8(%rip), %r11 */
    emit_to(writer, "\x0f\x85", otherwise);
}

void thunk_write_near(struct code_writer *writer, enum thunk_kind kind, const void *target,
                      uint64_t cell) {
    enum {
        FIRST_SIZE = 14 /* of the thunk's first two instructions, which are replaced */
    };
    uint64_t start = writer->at;
    thunk_write(writer->base + start, kind, target, NULL);
    emit(writer, "\x0f\x1f\x80\0\0\0\0", FIRST_SIZE / 2); /* nop */
    emit_to(writer, "\x4c\x8d\x1d", cell);                /* lea cell(%rip), %r11 */
    writer->at = start + THUNK_SIZE;
}

/* gate.S */
extern const char copy_may_fault[], copy_has_faulted[];

bool copy_catch_fault(void *machine) {
    bool is_copying = interrupted_code(machine) == (uintptr_t)copy_may_fault;
    if (is_copying)
        resume_at(machine, (uintptr_t)copy_has_faulted, interrupted_stack(machine));
    return is_copying;
}
