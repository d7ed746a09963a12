/* A decoder of x86-64 instructions. It finds each one's length, and the few facts that berth needs
 * to move an instruction elsewhere. */
#ifndef BERTH_ARCH_INSTRUCTIONS_H
#define BERTH_ARCH_INSTRUCTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum flow {
    FLOW_NEXT,   /* it goes on with the next instruction */
    FLOW_BRANCH, /* to `distance`, or the next */
    FLOW_JUMP,   /* to `distance` */
    FLOW_RETURN,
    FLOW_SYSTEM_CALL,
    FLOW_CALL, /* or anything else that may go on, and cannot be moved */
    FLOW_END   /* an indirect jump, or a trap */
};

struct instruction {
    uint8_t size; /* 0 if the bytes are no instruction */
    enum flow flow;
    uint8_t condition;   /* of a branch */
    uint8_t relative_at; /* where it has 32 bits of distance to an operand; or 0 */
    bool takes_address;  /* it is a `lea` */
    int32_t distance;    /* from its end, to a target or an operand */
};

struct instruction instruction_decode(const unsigned char *bytes, size_t available);

#endif
