#!/usr/bin/env bats
# A host that has chosen a locale. In a Turkish one, "I" is not the capital of "i".

load common

setup() {
    enter_sandbox
    localedef -i tr_TR -f ISO-8859-9 ./tr || skip "the sources of locales are missing"
    module turkish.so '#include <locale.h>
        __attribute__((constructor)) static void choose(void) {
            if (!setlocale(LC_CTYPE, "tr") || !strcasecmp("I", "i")) abort();
            unsetenv("LD_PRELOAD"); }' -fno-builtin
}

turkish_berth() {
    LOCPATH=$PWD LD_PRELOAD=$PWD/turkish.so berth "$@"
}

@test "words in berth.ini have any letter case, whatever the host's locale" {
    module lib/main.so 'int main(void) { return 7; }'
    ini '[context]' 'unload_timeout = 1MIN' 'memory_limit = 64MIB' '[search]' 'order = PLUGINS, system' \
        '[loader plugins]' 'module = path' 'path = lib'
    run -7 turkish_berth run main.so
}

@test "a file that .INCBIN embeds is followed, whatever the host's locale" {
    printf '%s\n' '__asm__(".data\nblob: .INCBIN \"blob\"\n.text");' \
        'extern char blob[] __attribute__((visibility("hidden")));' 'int main(void) { return *blob; }' >app.c
    touch -d '1 hour ago' app.c
    for value in 3 4; do
        printf %b "\\$value" >blob
        run "-$value" turkish_berth run app.c
    done
}
