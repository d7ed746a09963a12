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

/* An object looks these up once, since a reset does little else than call them. The addresses are
 * those of the file. */
struct initializers {
    struct function_array before; /* DT_PREINIT_ARRAY, which is for executables */
    uint64_t init;
    struct function_array constructors;
    struct function_array destructors;
    uint64_t fini;
    bool frees_runtime; /* the file exports FREE_CXX_RUNTIME */
};

/* __gnu_cxx::__freeres frees the 73 KB pool that libstdc++ keeps for exceptions. */
#define FREE_CXX_RUNTIME "_ZN9__gnu_cxx9__freeresEv"

struct initializers initializers_of(const struct elf *elf);

#endif
