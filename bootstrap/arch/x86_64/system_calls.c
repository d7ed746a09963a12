/* The two ways are `mov $NUMBER, %eax; syscall` and `syscall; cmp $-4095, %rax`. */
#include "arch/system_calls.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

/* trampolines.S */
void pass_system_call(void);

enum {
    MOVE = 0xb8,
    MOVE_SIZE = 5,
    JUMP_SIZE = 5
};

static const unsigned char instruction[] = {0x0f, 0x05};
static const unsigned char comparison[] = {0x48, 0x3d, 0x01, 0xf0, 0xff, 0xff};

const unsigned char *system_call_find(const unsigned char *code, const unsigned char *end,
                                      const unsigned char wanted[SYSTEM_CALL_NUMBERS]) {
    for (const unsigned char *at = code;
         (at = memmem(at, (size_t)(end - at), instruction, sizeof instruction)); at++) {
        uint32_t number = UINT32_MAX;
        if (at - code >= MOVE_SIZE && at[-MOVE_SIZE] == MOVE)
            memcpy(&number, at - sizeof number, sizeof number);
        if (number < SYSTEM_CALL_NUMBERS && wanted[number])
            return at - MOVE_SIZE;
        bool is_compared = (size_t)(end - at) >= sizeof instruction + sizeof comparison &&
                           memcmp(at + sizeof instruction, comparison, sizeof comparison) == 0;
        if (number >= SYSTEM_CALL_NUMBERS && is_compared)
            return at;
    }
    return NULL;
}

static void write_jump(unsigned char *from, const unsigned char *to) {
    int32_t distance = (int32_t)(to - (from + JUMP_SIZE));
    *from = 0xe9;
    memcpy(from + 1, &distance, sizeof distance);
}

/* rcx and r11 are free, since the instruction overwrites them. */
static unsigned char *write_dispatch(unsigned char *at, const unsigned char *wanted,
                                     const struct system_call_handler *handler) {
    static const unsigned char pattern[] = {
        0x48, 0x3d, 0,    2,    0,    0,             /* cmp $512, %rax */
        0x73, 54,                                    /* jae plain */
        0x49, 0xbb, 0,    0,    0,    0, 0, 0, 0, 0, /* movabs $wanted, %r11 */
        0x41, 0x80, 0x3c, 0x03, 0,                   /* cmpb $0, (%r11, %rax) */
        0x74, 37,                                    /* je plain */
        0x48, 0x8d, 0x64, 0x24, 0x80,                /* lea -128(%rsp), %rsp, past the red zone */
        0x49, 0xbb, 0,    0,    0,    0, 0, 0, 0, 0, /* movabs $handler, %r11 */
        0x48, 0xb9, 0,    0,    0,    0, 0, 0, 0, 0, /* movabs $pass_system_call, %rcx */
        0xff, 0xd1,                                  /* call *%rcx */
        0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0,       /* lea 128(%rsp), %rsp */
        0xeb, 2,                                     /* jmp past the next */
        0x0f, 0x05};                                 /* plain: syscall */
    any_function pass = pass_system_call;
    memcpy(at, pattern, sizeof pattern);
    memcpy(at + 10, &wanted, 8);
    memcpy(at + 32, &handler, 8);
    memcpy(at + 42, &pass, 8);
    return at + sizeof pattern;
}

bool system_call_divert(unsigned char *place, unsigned char diversion[DIVERSION_SIZE],
                        const unsigned char wanted[SYSTEM_CALL_NUMBERS],
                        const struct system_call_handler *handler) {
    if (llabs(diversion - place) > INT32_MAX - DIVERSION_SIZE)
        return false;
    size_t before = *place == MOVE ? MOVE_SIZE : 0;
    size_t after = before ? 0 : sizeof comparison;
    unsigned char *at = write_dispatch(mempcpy(diversion, place, before), wanted, handler);
    write_jump(mempcpy(at, comparison, after), place + before + sizeof instruction + after);
    write_jump(place, diversion);
    return true;
}
