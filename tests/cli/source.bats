#!/usr/bin/env bats
# The source loader and its cache.
# shellcheck disable=SC2016 # quoted code is not for this shell

load common

# The compiler is a script that counts its runs. The lines join its section.
count_compilations() {
    printf '#!/bin/sh\necho >>"%s/runs"\nexec %s "$@"\n' "$PWD" "${COMPILER:-cc}" >counting-cc
    chmod +x counting-cc
    : >runs
    ini '[loader source]' 'compiler = ./counting-cc' "$@"
}

# gives STATUS COMPILATIONS-SO-FAR
gives() {
    run "-$1" berth run app.c
    equal "$(wc -l <runs)" "$2"
}

@test "a C or C++ file runs with no ini, and unloads" {
    run -0 berth run --check-unload "$ROOT/samples/hello/hello.c" you
    equal "$output" 'Hello, you!'
    printf '#include <iostream>\nint main() { std::cout << __cplusplus / 100000; }\n' >app.cpp
    run -0 berth run --check-unload app.cpp
    equal "$output" 2
}

@test "a file with berth in its first line runs under any name, with its line numbers right" {
    printf '%s\n' '#!/usr/bin/env -S berth  run' 'int main(int c) { return 10 * __LINE__ + c; }' >tool
    chmod +x tool
    cp tool tool.c
    run -22 ./tool argument
    run -21 ./tool.c
    run -21 berth run tool
}

@test "a compile error shows the compiler's messages with the user's file and line" {
    printf '\xef\xbb\xbfint main(void) {\r\n    return missing;\r\n}\r\n' >app.c
    for compiler in gcc clang tcc; do
        ini '[loader source]' "compiler = $compiler"
        run -126 berth run app.c
        contains "$output" "$PWD/app.c:2:" missing
    done
    ini '[loader source]' 'compiler = no-such-cc'
    run -126 berth run app.c
    contains "$output" 'there is no compiler no-such-cc'
}

@test "keys choose flags and libraries, with paths relative to the ini file" {
    mkdir -p src 'my include'
    echo '#define BASE 20' >'my include/base.h'
    module lib/libdep.so 'int dep(void) { return 1; }'
    printf '%s\n' '#include <base.h>' '#include <string.h>' 'int dep(void);' \
        'int main(void) { return BASE + dep() + strlen(TEXT); }' >src/app.c
    for compiler in gcc clang tcc; do
        ini '[search]' 'path = lib' '[loader source]' "compiler = $compiler" 'flags = -I "my include"' \
            "flags = '-DTEXT=\"a b\"'" 'libraries = -ldep'
        run -24 berth run --check-unload -c berth.ini src/app.c
    done
}

@test "file names and flags stay text" {
    name='-o x; touch made $(touch made) "q" \ü.c'
    echo '#include <stdio.h>
        int main(void) { return puts(__FILE__ "|" TEXT) < 0; }' >"./$name"
    ini '[loader source]' "flags = '-DTEXT=\"\$(touch made); *\"'"
    run -0 berth run "./$name"
    equal "$output" "$PWD/$name|\$(touch made); *"
    [ ! -e made ]
}

follows_its_inputs() {
    mkdir 'the headers'
    count_compilations 'flags = -I"the headers" -DEXTRA=0'
    echo '#define VALUE 1' >'the headers/inner.h'
    echo '#include "inner.h"' >outer.h
    printf '%s\n' '#include <stdio.h>' '#include "outer.h"' 'int main(void) { return VALUE + EXTRA; }' >app.c
    gives 1 1
    touch app.c outer.h
    gives 1 1
    touch -r 'the headers/inner.h' stamp
    echo '#define VALUE 2' >'the headers/inner.h'
    touch -r stamp 'the headers/inner.h'
    gives 2 2
    echo '#define VALUE 3' >inner.h # hides the other
    gives 3 3
    sed -i 's/EXTRA=0/EXTRA=10/' berth.ini
    gives 13 4
    sed -i 's/+ EXTRA/* EXTRA/' app.c
    gives 30 5
    echo '# upgraded' >>counting-cc
    gives 30 6
    gives 30 6
}

@test "the cache follows the text, the headers, the flags and the compiler: gcc" {
    COMPILER=gcc follows_its_inputs
}

@test "the cache follows the text, the headers, the flags and the compiler: clang" {
    COMPILER=clang follows_its_inputs
}

@test "the cache follows the text, the headers, the flags and the compiler: tcc" {
    COMPILER=tcc follows_its_inputs
}

@test "the cache follows a static library" {
    archive() {
        cc -c -fPIC -xc - -o dep.o <<<"int dep(void) { return $1; }"
        ar rcs libdep.a dep.o
    }
    count_compilations 'libraries = -ldep'
    echo 'int dep(void); int main(void) { return dep(); }' >app.c
    archive 1
    gives 1 1
    gives 1 1
    archive 2
    gives 2 2
}

@test "the same text in another folder gets that folder's headers" {
    for value in 1 2; do
        mkdir $value
        echo "#define VALUE $value" >$value/value.h
        printf '#include "value.h"\nint main(void) { return VALUE; }\n' >$value/app.c
        run -$value berth run $value/app.c
    done
}

@test "the cache is private, and a damaged entry is rebuilt" {
    count_compilations
    echo 'int main(void) { return 4; }' >app.c
    umask 0
    gives 4 1
    entry=$(echo "$XDG_CACHE_HOME"/berth/*)
    equal "$(stat -c %a "$XDG_CACHE_HOME/berth" "$entry")" $'700\n600'
    printf X | dd of="$entry" bs=1 seek=5000 conv=notrunc status=none
    gives 4 2
    truncate -s 3000 "$entry"
    gives 4 3
    : >"$entry"
    gives 4 4
    gives 4 4
}

@test "the cache stays within its size, and 0 turns it off" {
    size=$((32 * 1024 + 2 * LARGEST_PAGE)) # for two results
    count_compilations "cache_size = $size"
    for value in 1 2 3 4 5; do
        echo "int main(void) { return $value; }" >app.c
        gives $value $value
    done
    gives 5 5
    (($(cat "$XDG_CACHE_HOME"/berth/* | wc -c) <= size))
    count_compilations 'cache_size = 0'
    gives 5 1
    for size in 64MB '1.5 G' 10MiB; do
        count_compilations "cache_size = $size"
        run -5 berth run app.c
    done
    count_compilations 'cache_size = lots'
    run -125 berth run app.c
    contains "$output" "cache_size is a number"
}

@test "launches that race all run, and leave one entry and no scratch files" {
    echo 'int main(void) { return 0; }' >app.c
    mkdir scratch
    seq 8 | TMPDIR=$PWD/scratch xargs -P8 -n1 berth run app.c
    equal "$(find "$XDG_CACHE_HOME/berth" scratch -mindepth 1 | wc -l)" 1
}

@test "dlopen of a source file compiles it" {
    echo 'int plugin(void) { return 8; }' >plugin.c
    module app.so 'int main(void) { return ((int (*)(void))dlsym(dlopen("plugin.c", RTLD_NOW), "plugin"))(); }'
    run -8 berth run --check-unload app
}

@test "the cache notices a header that hides the system's, or that the source tests for" {
    count_compilations
    printf '%s\n' '#include "error.h"' '#if __has_include("config.h")' '#include "config.h"' '#endif' \
        'int mine, more; int main(void) { return mine + more; }' >app.c
    gives 0 1
    echo 'int mine = 1;' >error.h
    gives 1 2
    echo 'int more = 2;' >config.h
    gives 3 3
    gives 3 3
}

@test "the cache follows a file of options, and an option's value is no path" {
    mkdir EXTRA
    count_compilations 'flags = @options -D EXTRA'
    echo 'int main(void) { return VALUE + EXTRA; }' >app.c
    echo -DVALUE=10 >options
    gives 11 1
    echo -DVALUE=20 >options
    gives 21 2
}

@test "warnings are shown when the file is compiled" {
    printf '#warning mind the gap\nint main(void) { return 0; }\n' >app.c
    run -0 berth run app.c
    contains "$output" 'app.c:1:' 'mind the gap'
    run -0 berth run app.c
    equal "$output" ""
}

@test "a file that inline assembly embeds is followed" {
    count_compilations 'flags = -I data'
    mkdir data
    embed() {
        printf '%s\n' "$1" '__asm__(".data\nblob: " DIRECTIVE "\n.text");' \
            'extern char blob[] __attribute__((visibility("hidden")));' 'int main(void) { return *blob; }' >app.c
    }
    embed '#define DIRECTIVE ".incbin \"blob\""'
    printf '\3' >data/blob
    gives 3 1
    gives 3 1
    printf '\4' >data/blob
    gives 4 2
    printf '\5' >blob
    gives 5 3
    embed $'#define NAME "blob"\n#define DIRECTIVE ".incbin \\"" NAME "\\""'
    gives 5 4
    printf '\6' >blob
    gives 6 5
}
