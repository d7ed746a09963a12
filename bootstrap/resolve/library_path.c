/* Keeps the host's value of the variable, and a value for each context that has a program. The text
 * is split and expanded for each search, since $ORIGIN depends on the requester. */
#include "library_path.h"

#include "base/list.h"
#include "base/text.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/module.h"
#include "origin.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEPARATORS ":;"

/* The values are interned copies, since a program may overwrite its environment with a process
 * title. */
static const char *of_host;

const struct resource library_path_resource = {RESOURCE_STATE(const char *)};

static const char *kept(const char *value) {
    return value ? text_intern(value) : "";
}

static __attribute__((constructor)) void read_hosts(void) {
    of_host = kept(secure_getenv("LD_LIBRARY_PATH"));
}

bool library_path_read(struct context *context) {
    const char *value = kept(context_variable(context, "LD_LIBRARY_PATH"));
    *(_Atomic(const char *) *)resource_use(context, &library_path_resource) = value;
    return value != NULL;
}

void library_path_forget(struct context *context) {
    if (!context->construction.arguments.words)
        *(_Atomic(const char *) *)resource_state(context, &library_path_resource) = NULL;
}

/* Here $ORIGIN is the folder of the executable: the one that is being loaded, or the host's. */
static char *expand_entry(const struct module *requester, const char *text, size_t length) {
    char host[PATH_MAX] = "";
    while (requester && requester->requester)
        requester = requester->requester;
    if (requester && requester->object && module_elf(requester)->executable)
        return expand_origin(requester, text, length);
    if (memchr(text, '$', length) && readlink("/proc/self/exe", host, sizeof host - 1) < 0)
        *host = '\0';
    return expand_for(host, text, length);
}

/* An empty entry, which ld.so takes for the current folder, is skipped. */
bool list_library_path(const struct context *context, const struct module *requester,
                       struct list *out) {
    const char *list = *(_Atomic(const char *) *)resource_state(context, &library_path_resource);
    for (list = list ? list : of_host; list && *(list += strspn(list, SEPARATORS));
         list += strcspn(list, SEPARATORS)) {
        char *entry = expand_entry(requester, list, strcspn(list, SEPARATORS));
        char *folder =
            entry ? context_absolute_path(requester ? requester->context : NULL, entry) : NULL;
        bool is_nowhere = entry && !folder && errno == ENOENT; /* the current folder is deleted */
        free(entry);
        if (!is_nowhere && !list_push_owned(out, folder))
            return false;
    }
    return true;
}
