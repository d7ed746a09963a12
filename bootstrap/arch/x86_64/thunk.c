/* Writes x86-64 thunks. A thunk loads its hook and the address of its module's pointer into scratch
 * registers, and jumps to the code for its kind in trampolines.S. */
#include "arch/thunk.h"
#include "base/macros.h"
#include "machine.h"

#include <string.h>

/* trampolines.S. They take the hook in r10 and the address of the module's pointer in r11. */
void pass_caller_first(void);
void pass_caller_aside(void);
void pass_wrapped_call(void);

void thunk_write(unsigned char code[THUNK_SIZE], enum thunk_kind kind, const void *target,
                 struct module *const *caller) {
    static const unsigned char pattern[THUNK_SIZE] = {
        0xf3, 0x0f, 0x1e, 0xfa,                   /* endbr64 */
        0x49, 0xbb, 0,    0,    0, 0, 0, 0, 0, 0, /* movabs $caller, %r11 */
        0x49, 0xba, 0,    0,    0, 0, 0, 0, 0, 0, /* movabs $hook, %r10 */
        0xff, 0x25, 2,    0,    0, 0,             /* jmp *trampoline(%rip) */
        0xcc, 0xcc};
    static const any_function trampolines[] = {pass_caller_first, pass_caller_aside,
                                               pass_wrapped_call};
    memcpy(code, pattern, THUNK_SIZE);
    memcpy(code + 6, &caller, 8);
    memcpy(code + 16, &target, 8);
    memcpy(code + 32, &trampolines[kind], 8);
}
