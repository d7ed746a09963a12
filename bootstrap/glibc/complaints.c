/* Searches a message for phrases that glibc's dynamic linker uses. It relies on their English
 * wording; any other gives COMPLAINT_OTHER. */
#include "complaints.h"

#include "base/macros.h"

#include <string.h>

enum complaint complaint_kind(const char *message) {
    static const char *const for_memory[] = {"failed to map",     "cannot map",
                                             "memory protection", "cannot allocate",
                                             "cannot create",     "out of memory"};
    if (strstr(message, "undefined symbol"))
        return COMPLAINT_UNDEFINED_SYMBOL;
    if (strstr(message, "static TLS"))
        return COMPLAINT_NO_STATIC_TLS;
    for (size_t i = 0; i < COUNT(for_memory); i++)
        if (strstr(message, for_memory[i]))
            return COMPLAINT_NO_MEMORY;
    return COMPLAINT_OTHER;
}
