/* Where a file's constructors and destructors are. */
#ifndef BERTH_OBJECT_INITIALIZERS_H
#define BERTH_OBJECT_INITIALIZERS_H

#include "elf/file.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct function_array {
    uint64_t address;
    size_t count;
};

/* Looked up once, since a reset does little else than call them. */
struct initializers {
    struct function_array before; /* an executable's */
    uint64_t init;
    struct function_array constructors;
    struct function_array destructors;
    uint64_t fini;
    bool frees_runtime;
};

/* __gnu_cxx::__freeres frees the 73 KB pool that libstdc++ keeps for exceptions. */
#define FREE_CXX_RUNTIME "_ZN9__gnu_cxx9__freeresEv"

struct initializers initializers_of(const struct elf *elf);

#endif
