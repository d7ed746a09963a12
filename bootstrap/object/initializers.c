/* Collects the addresses of a checked file's constructors and destructors from its dynamic
 * section. */
#include "initializers.h"

#include "elf/file.h"
#include "elf/symbols.h"

static struct function_array array_of(const struct elf *elf, int64_t tag, int64_t size_tag) {
    return (struct function_array){elf_tag(elf, tag), elf_tag(elf, size_tag) / sizeof(uintptr_t)};
}

struct initializers initializers_of(const struct elf *elf) {
    return (struct initializers){.before = array_of(elf, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ),
                                 .init = elf_tag(elf, DT_INIT),
                                 .constructors = array_of(elf, DT_INIT_ARRAY, DT_INIT_ARRAYSZ),
                                 .destructors = array_of(elf, DT_FINI_ARRAY, DT_FINI_ARRAYSZ),
                                 .fini = elf_tag(elf, DT_FINI),
                                 .frees_runtime = elf_find(elf, FREE_CXX_RUNTIME, NULL) != NULL};
}
