/* Recognizes valgrind by the libraries that it puts in LD_PRELOAD. The first answer is kept. */
#include "tools.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

bool running_on_valgrind(void) {
    static atomic_int answer = -1;
    if (answer < 0) {
        const char *preload = secure_getenv("LD_PRELOAD");
        answer = preload && strstr(preload, "vgpreload_");
    }
    return answer;
}
