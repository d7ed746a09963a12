/* Writes the aarch64 stubs that lead to pass_any_call, and finds whether the processor has SVE. */
#include "arch/any_call.h"
#include "arch/pages.h"
#include "encoding.h"

#include <string.h>
#include <sys/auxv.h>

void vectors_measure(void) {
    vector_width = getauxval(AT_HWCAP) & HWCAP_SVE ? VECTORS_SCALABLE : VECTORS_FIXED;
}

void any_call_write_stubs(unsigned char *page) {
    const uint32_t stub[] = {LANDING_PAD, encode_load_ahead(16, (uint32_t)page_size() - 4),
                             0xf9400211, /* ldr x17, [x16] */
                             JUMP_TO_X17};
    vectors_measure();
    for (size_t at = 0; at < page_size(); at += sizeof stub)
        memcpy(page + at, stub, sizeof stub);
    __builtin___clear_cache((char *)page, (char *)page + page_size());
}
