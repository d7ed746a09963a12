/* The dotnet loader's look at an assembly. More bytes at the end change no sound verdict. */
#include "dotnet/dotnet.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = as_file(data, size);
    enum assembly_kind kind = assembly_inspect(path);
    require(kind != ASSEMBLY_UNREADABLE);
    if (kind == ASSEMBLY_PROGRAM || kind == ASSEMBLY_LIBRARY) {
        count_accepted();
        require(memcmp(data, "MZ", 2) == 0 && truncate(path, (off_t)size + 4096) == 0 &&
                assembly_inspect(path) == kind);
    }
    return 0;
}
