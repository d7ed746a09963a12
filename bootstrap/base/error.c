/* Each thread's last failure. */
#include "context/thread.h"
#include "support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static THREAD_LOCAL char *message;
static THREAD_LOCAL bool out_of_memory;

const char *berth_error(void) {
    if (out_of_memory)
        return "out of memory; the limits are ulimit -v and vm.max_map_count";
    return message ? message : "";
}

void error_clear(void) {
    free(message);
    message = NULL;
    out_of_memory = false;
}

void error_set_memory(void) {
    error_clear();
    out_of_memory = true;
}

static void PRINTF(1, 0) error_set_list(const char *format, va_list arguments) {
    text_replace(&message, format, arguments);
    out_of_memory = !message;
    thread_self(); /* arranges for error_clear when the thread ends */
}

void error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(format, arguments);
    va_end(arguments);
}

static berth_status append_cause(int error) {
    struct rlimit limit;
    if (error == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        return fail(BERTH_LIMIT, "%s: out of descriptors; the limit is %llu (ulimit -n)",
                    berth_error(), (unsigned long long)limit.rlim_cur);
    if (error == ENFILE)
        return fail(BERTH_LIMIT, "%s: the system is out of descriptors (fs.file-max)",
                    berth_error());
    if (error == ENOMEM)
        return fail(BERTH_LIMIT,
                    "%s: out of memory or mappings; the limits are ulimit -v and vm.max_map_count",
                    berth_error());
    return fail(BERTH_SYSTEM, "%s: %s", berth_error(), strerror(error));
}

berth_status error_set_system(const char *format, ...) {
    int error = errno;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(format, arguments);
    va_end(arguments);
    return append_cause(error);
}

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
