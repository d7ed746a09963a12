#!/usr/bin/env bats
# Corners in which berth does glibc's or the kernel's work, each compared with the real thing.
# shellcheck disable=SC2016,SC2030,SC2031 # $ORIGIN is for the linker; teardown shares the shell

load common

@test "a symlinked library's \$ORIGIN is its real folder, and then the link's as for ld.so" {
    shared_object store/libleaf.so faults/leaf.c -DVALUE=7
    shared_object farm/libleaf.so faults/leaf.c -DVALUE=42
    shared_object store/libtree.so faults/tree.c -Lstore -lleaf -lm -Wl,-rpath,'$ORIGIN'
    ln -s ../store/libtree.so farm
    echo 'int answer(void); int main(void) { return answer(); }' >main.c
    cc -o tool main.c -Lfarm -ltree -Wl,-rpath,'$ORIGIN/farm'
    run -42 ./tool
    run -7 berth run --context ./tool
    run -42 berth run ./tool
    rm store/libleaf.so
    run -42 berth run --context ./tool
    run -42 berth run ./tool
}

@test "a long #! line is cut or refused as the kernel would" {
    printf '#!/bin/echo %0300d\n' 0 >long_argument
    printf '#!%s/bin/echo\n' "$(printf '/%.0s' {1..250})" >long_name
    chmod +x long_argument long_name
    equal "$(berth run ./long_argument)" "$(./long_argument)"
    run -126 berth run ./long_name
    contains "$output" "over the limit of 255 bytes"
}

@test "a script is not taken for a linker script because of its text" {
    printf '#!/bin/sh\nINPUT() { exit 42; }\nINPUT\n' >script
    chmod +x script
    run -42 berth run ./script
}

@test "signal() remembers siginterrupt()" {
    cc -o tool "$FIXTURES/like_glibc/interrupt.c"
    shared_object module.so like_glibc/interrupt.c
    run -0 ./tool
    equal "$output" "restarts: 1 0 0 1"
    run -0 berth run ./module.so
    equal "$output" "restarts: 1 0 0 1"
}

# inotify reports a link's replacement in the folder of that link alone.
@test "--watch notices a change in the middle of a chain of symlinks" {
    local version
    for version in 1 2; do
        echo "int puts(const char *); int main(void) { puts(\"version $version\"); }" >main.c
        shared_object "app.so.1.$version" main.c
    done
    ln -s app.so.1.1 app.so.1
    ln -s app.so.1 app.so
    berth run --watch ./app.so >out 2>&1 3>&- &
    watcher=$!
    eventually grep -q "version 1" out
    ln -sf app.so.1.2 app.so.1
    eventually grep -q "version 2" out
}

teardown() {
    [[ -z ${watcher:-} ]] || kill_running "$watcher"
}
