#include "any_call.h"

#include "any_call_layout.h"
#include "base/macros.h"
#include "machine.h"

#include <string.h>

THREAD_LOCAL struct any_call *next_any_call;

void any_call_write_stubs(unsigned char *page) {
    static const unsigned char stub[ANY_CALL_STUB_SIZE] = {
        0xf3, 0x0f, 0x1e, 0xfa,             /* endbr64 */
        0x4c, 0x8b, 0x1d, 0xf5, 0x0f, 0, 0, /* mov a page further on(%rip), %r11 */
        0x41, 0xff, 0x23};                  /* jmp *(%r11) */
    for (size_t at = 0; at < PAGE_BYTES; at += sizeof stub)
        memcpy(page + at, stub, sizeof stub);
}
