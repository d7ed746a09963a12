/* Writes the x86-64 stubs that lead to pass_any_call, and finds the width of the processor's vector
 * registers. */
#include "arch/any_call.h"

#include "arch/any_call_layout.h"
#include "arch/pages.h"

#include <string.h>
#include <sys/platform/x86.h>

/* glibc knows which registers the kernel saves; asking the processor is slow in a virtual machine.
 */
static unsigned char widest_vector(void) {
    if (x86_cpu_active(x86_cpu_AVX512F) && x86_cpu_active(x86_cpu_XGETBV_ECX_1))
        return 64;
    return x86_cpu_active(x86_cpu_AVX) ? 32 : 16;
}

void vectors_measure(void) {
    if (!vector_width)
        vector_width = widest_vector();
}

void any_call_write_stubs(unsigned char *page) {
    static const unsigned char stub[ANY_CALL_STUB_SIZE] = {
        0xf3, 0x0f, 0x1e, 0xfa,             /* endbr64 */
        0x4c, 0x8b, 0x1d, 0xf5, 0x0f, 0, 0, /* mov a page further on(%rip), %r11 */
        0x41, 0xff, 0x23};                  /* jmp *(%r11) */
    vectors_measure();
    for (size_t at = 0; at < page_size(); at += sizeof stub)
        memcpy(page + at, stub, sizeof stub);
}
