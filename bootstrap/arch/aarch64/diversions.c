/* Writes aarch64 trampolines: for system calls, and for the functions of libc that berth replaces.
 * At the start of a function x9 to x17 are free. At a system call no register is. */
#include "arch/system_calls.h"
#include "arch/thunk.h"
#include "encoding.h"
#include "machine.h"
#include "registers.h"

/* Makes the processor fetch the code that was written from `start` on. Its caches of data and of
 * instructions are not kept coherent. */
static void publish(const struct code_writer *writer, uint64_t start) {
    __builtin___clear_cache((char *)writer->base + start, (char *)writer->base + writer->at);
}

static void emit(struct code_writer *writer, uint32_t instruction) {
    __builtin_memcpy(writer->base + writer->at, &instruction, sizeof instruction);
    writer->at += sizeof instruction;
}

static void emit_jump(struct code_writer *writer, uint64_t target) {
    emit(writer, 0x14000000 | (uint32_t)((target - writer->at) / 4 & 0x3ffffff));
}

static void emit_page(struct code_writer *writer, uint32_t into, uint64_t target) {
    uint32_t pages = (uint32_t)((target >> 12) - (writer->at >> 12));
    emit(writer, 0x90000000 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | into); /* adrp */
}

static void emit_address(struct code_writer *writer, uint32_t into, uint64_t target) {
    emit_page(writer, into, target);
    emit(writer, 0x91000000 | (uint32_t)(target & 0xfff) << 10 | into << 5 | into); /* add */
}

static void emit_load(struct code_writer *writer, uint32_t into, uint64_t cell) {
    emit_page(writer, into, cell);
    emit(writer, 0xf9400000 | (uint32_t)(cell & 0xfff) / 8 << 10 | into << 5 | into); /* ldr */
}

static void mark(struct code_writer *writer, uint64_t original, bool has_pushed) {
    if (writer->marks)
        writer->marks[writer->mark_count++] =
            (struct code_mark){(uint32_t)writer->at, (uint32_t)original, has_pushed};
}

static void jump_back(struct code_writer *writer, uint64_t original) {
    mark(writer, original, false);
    emit_jump(writer, original);
}

void entry_redirect(const struct code_writer *writer, uint64_t entry, uint64_t target) {
    struct code_writer at_entry = {writer->base, entry};
    emit_jump(&at_entry, target);
    publish(&at_entry, entry);
}

/* gate.S relies on this code: on what it pushes, and on the place of its last jump. Go keeps a word
 * below its stack pointer, so 16 bytes are left free. */
void site_divert(struct code_writer *writer, const struct site *site, uint64_t cell) {
    const uint32_t pop = 0xa8c27bf0; /* ldp x16, x30, [sp], 32 */
    uint64_t trampoline = writer->at;
    bool call_stays = site->start < site->call;
    mark(writer, site->start, false);
    emit(writer, call_stays ? instruction_at(writer->base + site->start) : NO_OPERATION);
    mark(writer, site->call, false);
    emit(writer, 0xa9be7bf0); /* stp x16, x30, [sp, -32]! */
    mark(writer, site->call, true);
    emit_load(writer, 16, cell);
    emit(writer, 0xf940021e); /* ldr x30, [x16] */
    emit(writer, 0xd63f03c0); /* blr x30 */
    emit(writer, 0xb5000090); /* cbnz x16, the second pop */
    emit(writer, pop);
    mark(writer, site->call, false);
    if (call_stays)
        emit_jump(writer, site->call);
    else
        emit(writer, SYSTEM_CALL_INSTRUCTION);
    jump_back(writer, site->call + 4);
    mark(writer, site->call + 4, true);
    emit(writer, pop);
    jump_back(writer, site->call + 4);
    publish(writer, trampoline);
    entry_redirect(writer, site->start, trampoline);
}

/* A conditional branch reaches less far than a jump. So the moved branch leads two instructions on,
 * to a jump to its old target. */
static void move_branch(struct code_writer *writer, uint32_t instruction, uint64_t from) {
    uint32_t distance_bits = reference_of(instruction) == REFERS_BY_TEST ? 0x3fff : 0x7ffff;
    emit(writer, (instruction & ~(distance_bits << 5)) | 2 << 5);
    jump_back(writer, from + 4);
    jump_back(writer, referred_address(instruction, from));
}

/* No compiler begins a function with a loop, so nothing jumps to the instruction that is moved. */
bool entry_move(struct code_writer *writer, uint64_t entry, uint64_t size) {
    uint32_t instruction = instruction_at(writer->base + entry);
    uint64_t target = referred_address(instruction, entry);
    uint64_t start = writer->at;
    enum reference reference = reference_of(instruction);
    if (!size || reference == REFERS_BY_CALL || reference == REFERS_BY_LOAD)
        return false;
    mark(writer, entry, false);
    if (reference == REFERS_BY_JUMP)
        emit_jump(writer, target);
    else if (reference == REFERS_BY_BRANCH || reference == REFERS_BY_TEST)
        move_branch(writer, instruction, entry);
    else if (reference == REFERS_TO_NOTHING)
        emit(writer, instruction);
    else
        emit_address(writer, instruction & 31, target);
    jump_back(writer, entry + 4);
    publish(writer, start);
    return true;
}

static void emit_unless_equal(struct code_writer *writer, uint64_t otherwise) {
    emit(writer, 0xeb11021f); /* cmp x16, x17 */
    emit(writer, 0x54000001 | (uint32_t)((otherwise - writer->at) / 4 & 0x7ffff) << 5); /* b.ne */
}

void owner_check_write(struct code_writer *writer, const void *variable, uint64_t cell,
                       unsigned shift, uint64_t otherwise) {
    uint32_t offset = (uint32_t)((uintptr_t)variable - (uintptr_t)__builtin_thread_pointer());
    uint64_t start = writer->at;
    emit(writer, 0xd53bd051);                              /* mrs x17, tpidr_el0 */
    emit(writer, 0x91400231 | offset >> 12 << 10);         /* add x17, x17, its pages */
    emit(writer, 0xf9400231 | (offset & 0xfff) / 8 << 10); /* ldr x17, [x17, the rest] */
    emit_load(writer, 16, cell);
    emit_unless_equal(writer, otherwise);
    if (shift) {
        emit(writer, 0xd340fc11 | shift << 16); /* lsr x17, x0, shift */
        emit_load(writer, 16, cell + sizeof(void *));
        emit_unless_equal(writer, otherwise);
    }
    publish(writer, start);
}

void thunk_write_near(struct code_writer *writer, enum thunk_kind kind, const void *target,
                      uint64_t cell) {
    uint64_t start = writer->at;
    thunk_write(writer->base + start, kind, target, NULL);
    writer->at += 4;
    emit_address(writer, 9, cell);
    writer->at = start + THUNK_SIZE;
    publish(writer, start);
}

/* gate.S */
extern const char copy_checked_end[];

bool copy_catch_fault(void *machine) {
    uintptr_t code = interrupted_code(machine);
    bool is_copying = code >= (uintptr_t)copy_checked && code < (uintptr_t)copy_checked_end;
    if (is_copying)
        resume_at(machine, (uintptr_t)copy_checked_end, interrupted_stack(machine));
    return is_copying;
}
