/* Under [search] inherit, the audit module is loaded into every descendant. If that is one of the
 * app's programs, it starts over through the launcher, which resolves its libraries. In any other
 * program the module is unloaded again. */
#include "audit.h"
#include "machine.h"
#include "parts.h"

#include <fcntl.h>
#include <sys/syscall.h>

static bool lies_in_one_of(const char *path, const char *folders) {
    while (*folders) {
        struct piece folder = next_piece(&folders);
        const char *rest = after(path, folder.bytes, folder.length);
        if (rest && *rest == '/')
            return true;
    }
    return false;
}

void restart_if_inherited(char **argv, char **environment) {
    const char *launcher = NULL;
    const char *folders = NULL;
    for (char **entry = environment; *entry; entry++) {
        launcher = launcher ? launcher : AFTER(*entry, INHERITED_LAUNCHER "=");
        folders = folders ? folders : AFTER(*entry, INHERITED_FOLDERS "=");
    }
    if (!launcher || !folders)
        return;
    char *own = scratch;
    long length = system_call_with(SYS_readlinkat,
                                   (uintptr_t[6]){(uintptr_t)AT_FDCWD, (uintptr_t) "/proc/self/exe",
                                                  (uintptr_t)own, LONGEST_PATH - 1});
    if (length <= 0 || !lies_in_one_of(own, folders))
        return;
    size_t count = 0;
    while (argv[count])
        count++;
    char **words = words_of(launcher, 2 + count, &count);
    if (!words || !words[0] || is_same(words[0], own))
        return;
    words[count++] = "start";
    words[count++] = own;
    while (*argv)
        words[count++] = *argv++;
    system_call(SYS_execve, (uintptr_t)words[0], (uintptr_t)words, (uintptr_t)environment);
}
