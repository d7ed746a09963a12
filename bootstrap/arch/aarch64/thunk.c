/* Writes aarch64 thunks. A thunk loads its hook and the address of its module's pointer into
 * scratch registers, and jumps to the code for its kind in trampolines.S. */
#include "arch/thunk.h"
#include "base/macros.h"
#include "encoding.h"
#include "machine.h"

#include <string.h>

/* trampolines.S. They take the hook in x16 and the address of the module's pointer in x9. */
void pass_caller_first(void);
void pass_caller_aside(void);
void pass_wrapped_call(void);

/* thunk_write_near replaces the second and third instructions. */
void thunk_write(unsigned char code[THUNK_SIZE], enum thunk_kind kind, const void *target,
                 struct module *const *caller) {
    static const any_function trampolines[] = {pass_caller_first, pass_caller_aside,
                                               pass_wrapped_call};
    const uint32_t instructions[] = {LANDING_PAD,
                                     encode_load_ahead(9, 20),
                                     NO_OPERATION,
                                     encode_load_ahead(16, 20),
                                     encode_load_ahead(17, 24),
                                     JUMP_TO_X17};
    const void *words[] = {caller, target, as_address(trampolines[kind])};
    memcpy(mempcpy(code, instructions, sizeof instructions), words, sizeof words);
}
