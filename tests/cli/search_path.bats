#!/usr/bin/env bats
# [search] path as people type it, beside LD_LIBRARY_PATH.
# shellcheck disable=SC2016,SC2088 # these are for berth

load common

# zlib FOLDER: a libz there that says where it is from. The system has one too.
zlib() {
    module "$1/libz.so.1" "const char *zlibVersion(void) { return \"${1//\\/\\\\}\"; }" -Wl,-soname,libz.so.1
}

setup() {
    enter_sandbox
    mkdir 'an app: [new], {a,b}'
    cd 'an app: [new], {a,b}' || return
    zlib lib
    mkdir other
    cc -xc - -xnone -o tool lib/libz.so.1 <<<'const char *zlibVersion(void); int puts(const char *);
        int main(void) { puts(zlibVersion()); }'
}

# finds FOLDER PATH...: each of those values gives the library of that folder, without a word.
finds() {
    for value in "${@:2}"; do
        ini '[search]' "path = $value"
        equal "$value: $(berth run ./tool 2>&1)" "$value: $1"
    done
}

@test "a list, a variable, backslashes and a pattern do what was meant" {
    zlib vendor/z/lib
    zlib 'my libs'
    export HOME=$PWD LIST=other:lib WHERE=vendor/z
    finds lib other:lib 'other;lib' 'other, lib' 'other lib' '"other:lib"' '"other", "lib"' \
        '["other", "lib"]' 'missing:lib:' 'lib:$NO_SUCH_VARIABLE' '~/other:~/lib' '$HOME/lib' \
        '$APP_DIR/lib' '${APP_DIR}/other:${APP_DIR}/lib' '$ORIGIN/lib' '${ORIGIN}/lib' '$LIST' \
        '${LIST}' '.\lib' 'l?b' '{other,lib}' '${NO_SUCH_VARIABLE:-lib}'
    finds vendor/z/lib 'vendor/*/lib' '${APP_DIR}/vendor/*/lib' 'vendor\z\lib' '$WHERE/lib' \
        'vendor/z/lib:lib' 'vendor/z/*'
    mkdir -p vendor/a/lib && touch vendor/a/lib/liba.so.1
    ini '[search]' 'path = []' 'path = vendor/*/lib/*.so.1'
    equal "$(berth run ./tool 2>/dev/null)" vendor/z/lib
    finds 'my libs' 'my\ libs' 'other:my libs' '"my libs", lib'
}

@test "a list keeps its place among the other paths, also for a path loader" {
    mkdir a b c d
    ini '[search]' 'path = a' 'path = b:c' 'path = d' '[loader own]' 'module = path' 'path = other:lib'
    equal "$(berth config --json | jq -r '.[] | select(.section == "search") | "\(.value[-1:])\(.line)"' | xargs)" \
        'a2 b3 c3 d4'
    equal "$(berth run ./tool)" lib
}

@test "a folder that really has such a name is still taken" {
    for folder in other:lib 'other, lib' 'l*' '$HOME/lib' 'a\lib' '[lib]'; do
        zlib "$folder"
        finds "$folder" "$folder"
    done
}

@test "what cannot be understood gets a message with its line" {
    mkdir -p bin/lib
    for case in '$NO_SUCH_VARIABLE/lib|is not set' 'C:\libs|Windows' '%HOME%\lib|Windows' '**/lib|**' \
        '$ORIGIN/lib|could be' '{a,b}/{c,d}|only one'; do
        ini '[search]' "path = ${case%|*}"
        run -125 berth run ./tool
        contains "$output" 'berth.ini:2: ' "${case#*|}"
    done
    for value in 'none:nothing' 'none/*/lib' '~nobody/lib'; do
        ini '[search]' "path = $value"
        for _ in first second remembered; do
            run -0 berth run ./tool
            contains "$output" "berth.ini:2: no folder is named or matched by $value"
        done
    done
    ini '[search]' 'path = lib/libz.so.1'
    run -0 berth run ./tool
    contains "${lines[0]}" 'berth.ini:2: ' 'is a file'
    equal "${lines[1]}" lib
    for value in 'liba.so libb.so' 'liba.so.1:libb.so'; do
        ini '[search]' "share = $value"
        run -125 berth config
        contains "$output" 'berth.ini:2: ' 'repeat the key'
    done
}

@test "a missing folder is passed over in silence, and found once a pattern matches it" {
    ini '[search]' 'path = ${APP_DIR}/missing' 'path = plugins/*/lib:lib'
    for _ in first second remembered; do
        equal "$(berth run ./tool 2>&1)" lib
    done
    zlib plugins/new/lib
    equal "$(berth run ./tool 2>&1)" plugins/new/lib
}

@test "\${NAME:-default} is as in a shell" {
    for value in '${SET:-d}' '${EMPTY:-d}' '${UNSET:-a b}x' '${UNSET:-}' '${UNSET:-${EMPTY:-${SET}/y}}' \
        '${SET:-${UNSET}}' '${UNSET:-~/z}'; do
        ini '[properties]' "key = $value"
        equal "$(SET=s EMPTY='' berth config --json | jq -r '.[] | select(.key == "key").value')" \
            "$(SET=s EMPTY='' bash -c "key=$value; echo \"\$key\"")"
    done
    ini '[properties]' "key = $(printf '${A:-%.0s' {1..40})$(printf '}%.0s' {1..40})"
    run -125 berth config
    contains "$output" 'berth.ini:2: ' 'limit of 32'
}

@test "glibc-hwcaps builds are served as by LD_LIBRARY_PATH, at the start and to dlopen" {
    only_on_x86_64 'no other processor has glibc-hwcaps folders'
    zlib lib/glibc-hwcaps/x86-64-v2
    zlib lib/glibc-hwcaps/x86-64-v9
    cc -xc - -o opener <<<'#include <dlfcn.h>
        int puts(const char *);
        int main(void) { puts(((const char *(*)(void))dlsym(dlopen("libz.so.1", RTLD_NOW), "zlibVersion"))()); }'
    ini '[search]' 'path = lib'
    for tunables in '' glibc.cpu.hwcaps=-SSE4_2; do
        export GLIBC_TUNABLES=$tunables
        for program in ./tool ./opener; do
            native=$(LD_LIBRARY_PATH=lib "$program")
            equal "$(berth run "$program") $(berth run --context "$program")" "$native $native"
        done
    done
    equal "$native" lib
    unset GLIBC_TUNABLES
    berth pack -o ../packed ./tool >/dev/null
    equal "$(GLIBC_TUNABLES=glibc.cpu.hwcaps=-SSE4_2 ../packed)" lib
}

# bats test_tags=kernel
@test "a berth that is installed at a long path, or one with a colon, still passes its search path on" {
    printf '#!/bin/sh\nexec ./tool\n' >script
    chmod +x script
    export TMPDIR=$BATS_TEST_TMPDIR
    for prefix in "$BATS_TEST_TMPDIR/$(printf 'a-folder-with-a-long-name/%.0s' {1..12})" "$PWD/prefix"; do
        mkdir -p "$prefix/lib"
        cp -r "$BUILD/bin" "$prefix"
        cp -r "$BUILD/lib/berth" "$prefix/lib"
        ini '[search]' 'path = lib'
        equal "$("$prefix/bin/berth" run ./tool)" lib
        ini '[search]' 'path = lib' 'inherit = yes'
        equal "$("$prefix/bin/berth" run ./script)" lib
    done
}

@test "\$ORIGIN in LD_LIBRARY_PATH is the program's folder, as for ld.so" {
    mkdir ../app
    mv lib tool ../app
    export LD_LIBRARY_PATH='$ORIGIN/lib'
    equal "$(../app/tool) $(berth run -L other ../app/tool) $(berth run --context ../app/tool)" 'lib lib lib'
}
