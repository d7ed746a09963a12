#!/usr/bin/env bats
# A set-uid host takes no settings from its environment. The host is one of the test's own, which
# root starts and which becomes nobody; each setting is first shown to work in a plain copy.
# shellcheck disable=SC2016 # the dollars are for berth

load ../cli/common

setup() {
    ((EUID == 0)) || skip "only root can make a program set-uid to another user"
    enter_sandbox
    # Outside bats' folder, which nobody cannot enter. The group, which stays root's, gives access.
    scratch=$(mktemp -d)
    chmod 770 "$scratch"
    cd -P "$scratch" || return
    umask 007
    mkdir app
    cc -D_GNU_SOURCE -I"$BUILD/include" -o plain "$FIXTURES/restricted/host.c" \
        "$BUILD/lib/libberth.a" -linih
    install -o nobody -m 4750 plain secure
    run -1 ./secure none
    [[ ${lines[0]} != plain ]] || skip "set-uid has no effect here"
    equal "${lines[0]}" secure
    shared_object elsewhere/libleaf.so faults/leaf.c -DVALUE=42
    shared_object elsewhere/found.so faults/leaf.c -DVALUE=42 -Dleaf=main
    echo 'int main(void) { return 42; }' >app/text.c
}

teardown() {
    rm -rf "${scratch:-}"
}

# only_plain_finds PROGRAM NAME=VALUE...
only_plain_finds() {
    run -42 ./plain "$@"
    run -1 ./secure "$@"
    contains "$output" "cannot load"
    lacks "$output" elsewhere
}

@test "a set-uid host runs what its own settings name" {
    printf '[search]\npath = ../elsewhere\n' >app/berth.ini
    shared_object app/tree.so faults/tree.c -Lelsewhere -lleaf -lm
    run -42 ./secure tree
}

@test "a set-uid host ignores BERTH_PATH, PATH and LD_LIBRARY_PATH" {
    only_plain_finds found "BERTH_PATH=$PWD/elsewhere"
    only_plain_finds found.so "PATH=$PWD/elsewhere"
    shared_object app/tree.so faults/tree.c -Lelsewhere -lleaf -lm
    only_plain_finds tree "LD_LIBRARY_PATH=$PWD/elsewhere"
}

@test "a set-uid host ignores the settings under XDG_CONFIG_HOME and HOME" {
    mkdir -p home/.config/berth
    printf '[search]\npath = %s\n' "$PWD/elsewhere" >home/.config/berth/berth.ini
    only_plain_finds found "XDG_CONFIG_HOME=$PWD/home/.config"
    only_plain_finds found XDG_CONFIG_HOME= "HOME=$PWD/home"
}

@test "a set-uid host expands no variable of the environment" {
    local value
    # shellcheck disable=SC2088 # for berth too
    for value in '${HOME}/elsewhere' '~/elsewhere'; do
        printf '[search]\npath = %s\n' "$value" >app/berth.ini
        run -42 ./plain found "HOME=$PWD"
        run -1 ./secure found "HOME=$PWD"
        contains "$output" 'berth.ini:2: the variable ${HOME} is not set'
    done
}

@test "a set-uid host compiles without the caller's compiler, headers, TMPDIR or cache" {
    mkdir bin
    printf '#!/bin/sh\nexit 1\n' >bin/cc
    chmod +x bin/cc
    echo '#error the wrong header' >elsewhere/stdint.h
    sed -i '1i #include <stdint.h>' app/text.c
    local setting
    for setting in "PATH=$PWD/bin" "CPATH=$PWD/elsewhere" "TMPDIR=$PWD/missing"; do
        run -1 ./plain text.c "$setting"
        run -42 ./secure text.c "$setting" "XDG_CACHE_HOME=$PWD/cache" "HOME=$PWD/cache"
    done
    [[ ! -e cache ]]
}

@test "a set-uid host puts no images where its caller says" {
    printf '[search]\npath = ../elsewhere\n' >app/berth.ini
    mkdir tmp
    touch -d 2000-01-01 tmp
    # In this host's environment, valgrind's mark makes berth put images on disk.
    local settings=(LD_PRELOAD=vgpreload_core.so "TMPDIR=$PWD/tmp" "XDG_RUNTIME_DIR=$PWD/tmp")
    run -42 ./secure found "${settings[@]}"
    equal "$(date -r tmp +%Y)" 2000
    run -42 ./plain found "${settings[@]}"
    [[ $(date -r tmp +%Y) != 2000 ]]
}

@test "a set-uid host takes nothing from beside its own file" {
    mkdir bin include lib
    cp -p plain secure bin
    echo '#define ANSWER 42' >include/berth_app.h
    printf '#include <berth_app.h>\nint main(void) { return ANSWER; }\n' >app/text.c
    run -42 bin/plain text.c
    run -1 bin/secure text.c
    contains "$output" "could not compile"
}

# ld.so would ignore the audit module, and find other libraries than berth has.
@test "a set-uid host refuses to start a process that needs its search paths" {
    printf '[search]\npath = ../elsewhere\n' >app/berth.ini
    cc -no-pie -o app/tool "$FIXTURES/faults/tree.c" -Lelsewhere -lleaf -lm
    run -1 ./secure tool
    contains "$output" "cannot pass search paths to a process" "set-uid"
}
