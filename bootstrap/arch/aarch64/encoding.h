/* The few aarch64 instructions that berth reads or writes. Each has four bytes. */
#ifndef BERTH_ENCODING_H
#define BERTH_ENCODING_H

#include <stdbool.h>
#include <stdint.h>

#define SYSTEM_CALL_INSTRUCTION 0xd4000001U /* svc 0 */
#define LANDING_PAD 0xd503245fU             /* bti c */
#define NO_OPERATION 0xd503201fU
#define JUMP_TO_X17 0xd61f0220U /* br x17, which may land where a call does */

static inline uint32_t instruction_at(const unsigned char *bytes) {
    uint32_t instruction = 0;
    __builtin_memcpy(&instruction, bytes, sizeof instruction);
    return instruction;
}

/* mov x8, number */
static inline uint32_t encode_number(uint32_t number) {
    return 0xd2800008 | number << 5;
}

/* ldr of the word that lies `distance` bytes after the instruction. */
static inline uint32_t encode_load_ahead(uint32_t into, uint32_t distance) {
    return 0x58000000 | distance / 4 << 5 | into;
}

/* How an instruction depends on its own address. */
enum reference {
    REFERS_TO_NOTHING,
    REFERS_BY_JUMP,    /* b */
    REFERS_BY_CALL,    /* bl */
    REFERS_BY_BRANCH,  /* b.cond, cbz and cbnz */
    REFERS_BY_TEST,    /* tbz and tbnz */
    REFERS_BY_LOAD,    /* ldr of a literal */
    REFERS_TO_ADDRESS, /* adr */
    REFERS_TO_PAGE     /* adrp */
};

static inline enum reference reference_of(uint32_t instruction) {
    if ((instruction & 0x7c000000) == 0x14000000)
        return instruction >> 31 ? REFERS_BY_CALL : REFERS_BY_JUMP;
    if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
        return REFERS_BY_BRANCH;
    if ((instruction & 0x7e000000) == 0x36000000)
        return REFERS_BY_TEST;
    if ((instruction & 0x3b000000) == 0x18000000)
        return REFERS_BY_LOAD;
    if ((instruction & 0x1f000000) == 0x10000000)
        return instruction >> 31 ? REFERS_TO_PAGE : REFERS_TO_ADDRESS;
    return REFERS_TO_NOTHING;
}

static inline uint64_t signed_field(uint32_t instruction, unsigned lowest, unsigned width) {
    return (uint64_t)((int32_t)(instruction << (32 - lowest - width)) >> (32 - width));
}

/* The address that an instruction at `at` refers to; its own if there is none. */
static inline uint64_t referred_address(uint32_t instruction, uint64_t at) {
    uint64_t usual = 4 * signed_field(instruction, 5, 19);
    switch (reference_of(instruction)) {
    case REFERS_BY_JUMP:
    case REFERS_BY_CALL:
        return at + 4 * signed_field(instruction, 0, 26);
    case REFERS_BY_BRANCH:
    case REFERS_BY_LOAD:
        return at + usual;
    case REFERS_BY_TEST:
        return at + 4 * signed_field(instruction, 5, 14);
    case REFERS_TO_ADDRESS:
        return at + usual + (instruction >> 29 & 3);
    case REFERS_TO_PAGE:
        return (at & -(uint64_t)4096) + 4096 * (usual + (instruction >> 29 & 3));
    default:
        return at;
    }
}

/* Whether the instruction is in the encoding group of branches, traps, hints and system
 * instructions. */
static inline bool may_change_flow(uint32_t instruction) {
    return (instruction & 0x1c000000) == 0x14000000;
}

/* A jump, a return or a trap, after which data may follow. */
static inline bool ends_flow(uint32_t instruction) {
    return reference_of(instruction) == REFERS_BY_JUMP ||
           (instruction & 0xfe200000) == 0xd6000000 || (instruction & 0xffe0001f) == 0xd4200000 ||
           instruction >> 16 == 0;
}

#endif
