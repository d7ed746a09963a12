/* Changes where a function returns to on aarch64. The return address may be in the link register or
 * anywhere in the function's frame. It may also be signed, with either of two keys and with the
 * stack pointer. */
#include "registers.h"

enum {
    SIGNINGS = 3, /* none, key A and key B */
    LARGEST_FRAME = 1 << 20
};

/* A processor that cannot sign skips these instructions. */
static uintptr_t sign(uintptr_t address, uintptr_t stack, unsigned signing) {
    register uintptr_t x17 __asm__("x17") = address;
    register uintptr_t x16 __asm__("x16") = stack;
    if (signing == 1)
        __asm__("pacia1716" : "+r"(x17) : "r"(x16));
    if (signing == 2)
        __asm__("pacib1716" : "+r"(x17) : "r"(x16));
    return x17;
}

/* If the word is one of `from`, this gives the `to` that is signed in the same way. A signature has
 * few bits, so two ways of signing may give the same word. If that makes the answer ambiguous, the
 * word is left alone. */
static uintptr_t exchanged(uintptr_t word, const uintptr_t from[SIGNINGS],
                           const uintptr_t to[SIGNINGS]) {
    uintptr_t chosen = 0;
    for (unsigned i = 0; i < SIGNINGS; i++) {
        if (word == from[i] && chosen && chosen != to[i])
            return word;
        chosen = word == from[i] ? to[i] : chosen;
    }
    return chosen ? chosen : word;
}

/* Every copy of the return address is changed, since it is not known which one the function will
 * use. The others are never used. */
void return_divert(void *machine, uintptr_t low, uintptr_t high, uintptr_t code, uintptr_t target) {
    uintptr_t from[SIGNINGS];
    uintptr_t to[SIGNINGS];
    if (high - low > LARGEST_FRAME)
        return;
    for (unsigned i = 0; i < SIGNINGS; i++) {
        from[i] = sign(code, high, i);
        to[i] = sign(target, high, i);
    }
    for (uintptr_t *word = (uintptr_t *)low; word < (uintptr_t *)high; word++)
        if (exchanged(*word, from, to) != *word)
            *word = exchanged(*word, from, to);
    unsigned long long *link =
        machine ? &((ucontext_t *)machine)->uc_mcontext.regs[LINK_REGISTER] : NULL;
    if (link)
        *link = exchanged(*link, from, to);
}
