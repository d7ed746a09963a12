/* Checks that the size in a caller's struct is plausible, and that any bytes beyond this release's
 * struct are zero, before it copies the struct. */
#include "sized_struct.h"

#include "error.h"

#include <string.h>

berth_status read_options(void *out, size_t size, const void *given, const char *type) {
    enum {
        LARGEST = 4096
    };
    memset(out, 0, size);
    if (!given)
        return BERTH_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > LARGEST || given_size % sizeof(uint32_t))
        return fail(BERTH_INVALID, "%s: size is %zu; set it to sizeof(%s)", type, given_size, type);
    for (size_t i = size; i < given_size; i++)
        if (((const unsigned char *)given)[i])
            return fail(BERTH_INVALID, "%s sets members that berth %s does not know", type,
                        berth_version());
    memcpy(out, given, given_size < size ? given_size : size);
    return BERTH_OK;
}
