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
        0xe9};                              /* jmp the last place */
    static const unsigned char last[] = {0xff, 0x25, 0, 0, 0, 0}; /* jmp *what follows(%rip) */
    const int32_t last_at = PAGE_BYTES - ANY_CALL_STUB_SIZE;
    any_function target = pass_any_call;
    for (int32_t at = 0; at < last_at; at += ANY_CALL_STUB_SIZE) {
        int32_t distance = last_at - at - ANY_CALL_STUB_SIZE;
        memcpy(page + at, stub, sizeof stub);
        memcpy(page + at + sizeof stub - sizeof distance, &distance, sizeof distance);
    }
    memcpy(mempcpy(page + last_at, last, sizeof last), &target, sizeof target);
}
