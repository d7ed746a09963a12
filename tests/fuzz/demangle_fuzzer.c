/* The demangler: it stays within the symbol, always gives a name, and leaves C's names alone. */
#include "base/demangle.h"
#include "base/text.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *symbol = as_string(data, size);
    struct text name = {0};
    text_add_demangled(&name, symbol);
    require(!name.failed && (name.length || !*symbol));
    if (name.length && strcmp(name.data, symbol) != 0) {
        require(starts_with(symbol, "_Z") || starts_with(symbol, "_R"));
        count_accepted();
    }
    free(name.data);
    free(symbol);
    return 0;
}
