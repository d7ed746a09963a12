/* Keeps each thread's error message on the heap, and frees it when the thread ends. A lack of
 * memory is only a flag, so that reporting it needs no memory. */
#include "error.h"

#include "macros.h"
#include "text.h"
#include "thread_end.h"

#include <errno.h>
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
    static const struct thread_end freeing = {THREAD_END_MEMORY, error_clear};
    text_replace(&message, format, arguments);
    out_of_memory = !message;
    at_thread_end(&freeing);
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
    if (error == EFBIG && getrlimit(RLIMIT_FSIZE, &limit) == 0)
        return fail(BERTH_LIMIT, "%s: files may have only %llu bytes (ulimit -f)", berth_error(),
                    (unsigned long long)limit.rlim_cur);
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
