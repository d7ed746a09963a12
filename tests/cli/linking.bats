#!/usr/bin/env bats
# Dependencies: finding them, linking them, constructing them, and their going again.
# shellcheck disable=SC2016,SC2030,SC2031 # $ORIGIN is for the linker; bats sets $output

load common

# app.so needs lib/libmid.so, which needs lib/libdep.so.1. The flags are the app's.
chain() {
    module lib/libdep.so.1 'int dep(void) { return 20; }' -Wl,-soname,libdep.so.1
    module lib/libmid.so 'int dep(void); int mid(void) { return dep() + 1; }' lib/libdep.so.1
    module app.so 'int mid(void); int main(void) { return mid(); }' -Llib -lmid "$@"
}

@test "a search path serves dependencies at every depth" {
    chain
    run -21 berth run -L lib app
    BERTH_PATH=/nowhere:lib run -21 berth run app
    ini '[search]' 'path = lib'
    run -21 berth run --check-unload app
}

@test "a missing dependency shows who needs it and every place tried" {
    chain -Wl,--enable-new-dtags,-rpath,'$ORIGIN/lib'
    run -127 berth run app
    equal "$output" "berth: cannot load libdep.so.1, needed by lib/libmid.so, needed by app.so
  path    ./libdep.so.1   no such file
  system  not in the cache or the default folders
add its folder with -L or [search] path"
}

@test "RPATH is inherited and comes before LD_LIBRARY_PATH, which comes before RUNPATH" {
    chain -Wl,--disable-new-dtags,-rpath,'$ORIGIN/lib'
    module other/libmid.so 'int mid(void) { return 9; }'
    LD_LIBRARY_PATH=other run -21 berth run app
    chain -Wl,--enable-new-dtags,-rpath,'$ORIGIN/lib'
    LD_LIBRARY_PATH=other run -9 berth run app
}

@test "\$ORIGIN is the real file's folder, also through a symlink" {
    chain -Wl,--disable-new-dtags,-rpath,'${ORIGIN}/lib'
    mkdir elsewhere
    ln -s ../app.so elsewhere/link.so
    run -21 berth run elsewhere/link.so
}

@test "linker scripts and other machines' files are passed over, with the reason kept" {
    chain
    mkdir script other
    echo 'GROUP ( libdep.so.1.0 )' >script/libdep.so.1
    cp lib/libdep.so.1 other
    printf '\xf3' | dd of=other/libdep.so.1 bs=1 seek=18 conv=notrunc status=none
    run -21 berth run -L script -L other -L lib app
    rm lib/libdep.so.1
    run -127 berth run -L script -L other -L lib app
    contains "$output" 'linker script' "built for riscv, this host is ${PROCESSOR/_/-}"
}

@test "a damaged library stops the search" {
    chain
    mkdir first
    head -c 1000 lib/libdep.so.1 >first/libdep.so.1
    run -126 berth run -L first -L lib app
    contains "$output" 'first/libdep.so.1' truncated 'needed by lib/libmid.so'
}

@test "constructors run dependencies first, and destructors in reverse" {
    noisy() {
        module "lib$1.so" "__attribute__((constructor)) static void in(void) { printf(\"+$1 \"); }
            __attribute__((destructor)) static void out(void) { printf(\"-$1 \"); }
            int main(void) { printf(\"main \"); return 0; }" -L. -Wl,--no-as-needed "${@:2}"
    }
    noisy base
    noisy left -lbase
    noisy right -lleft -lbase
    noisy top -lbase -lleft -lright
    run -0 berth run --check-unload top
    equal "$output" '+base +left +right +top main -top -right -left -base '
}

@test "a load that fails runs no constructor and leaves nothing mapped" {
    module libdep.so '__attribute__((constructor)) static void in(void) { puts("constructed"); } int dep;'
    module app.so 'extern int dep; int absent(void); int main(void) { return dep + absent(); }' -L. -ldep
    host_program mappings run/mappings.c
    run -0 ./mappings app
    contains "$output" 'undefined symbol: absent' libc.so.6
    lacks "$output" constructed
    lacks "$output" libdep.so
}

@test "the process's own mappings show that program and dependencies are gone" {
    chain -Wl,--no-as-needed -lsqlite3
    ini '[search]' 'path = lib'
    host_program mappings run/mappings.c
    run -21 ./mappings app
    for name in app.so libmid.so libdep.so.1 libsqlite3.so; do
        contains "$(grep '^before.* r-xp' <<<"$output")" "$name"
    done
    # The cache keeps a read-only view of a large file, and nothing else.
    equal "$(grep -E '^after.*(app.so|libmid|libdep|memfd)' <<<"$output" || true)" ""
    lacks "$(grep -E '^after.* (r-xp|rw-p)' <<<"$output")" libsqlite3
}

@test "undefined symbols and versions name the real files" {
    echo 'V1 { dep; };' >versions
    module lib/libdep.so 'int dep(void) { return 0; }' -Wl,--version-script=versions
    module app.so 'int dep(void); int main(void) { return dep(); }' -Llib -ldep
    echo 'V0 { dep; };' >versions
    module lib/libdep.so 'int dep(void) { return 0; }' -Wl,--version-script=versions
    run -126 berth run -L lib app
    contains "$output" 'app.so' 'version V1, which lib/libdep.so lacks'
    echo 'V1 { dep; };' >versions
    module lib/libdep.so 'int gone(void); int dep(void) { return gone(); }' -Wl,--version-script=versions
    run -126 berth run -L lib app
    equal "$output" 'berth: cannot load lib/libdep.so, needed by app.so: undefined symbol: gone'
}

links_with() {
    local linker=-fuse-ld=$1
    echo 'V1 { }; V2 { chosen; per_thread; } V1;' >versions
    shared_object libfeatures.so run/features.c "$linker" -Wl,--version-script=versions
    shared_object user.so run/features_user.c "$linker" -L. -lfeatures
    run -0 berth run --check-unload user
    equal "$output" 'versions 1 2, tls 31 30, ifunc 7'

    shared_object libthrower.so run/thrower.cpp "$linker"
    shared_object catcher.so run/catcher.cpp "$linker" -L. -lthrower
    run -0 berth run --check-unload catcher
    equal "$output" $'caught no luck 1.5\nfarewell'

    local even='int odd(int); int even(int n) { return !n || odd(n - 1); } int main(void) { return 10 + even(8); }'
    module libeven.so "$even" "$linker"
    module libodd.so 'int even(int); int odd(int n) { return n && even(n - 1); }' "$linker" -L. -leven
    module libeven.so "$even" "$linker" -L. -lodd
    run -11 berth run --check-unload even
}

@test "versions, TLS, IFUNC, C++ and a cycle work when linked by bfd" {
    links_with bfd
}

@test "versions, TLS, IFUNC, C++ and a cycle work when linked by gold" {
    links_with gold
}

@test "versions, TLS, IFUNC, C++ and a cycle work when linked by lld" {
    links_with lld
}

@test "an exception that nobody catches terminates, as in a process" {
    shared_object libthrower.so run/thrower.cpp
    shared_object catcher.so run/catcher.cpp -L. -lthrower
    ulimit -c 0
    run -134 berth run catcher handler
    contains "$output" 'terminate called' 'no handler'
}

@test "the allocator is the host's: preloaded, or in place of the module's own" {
    local code='int main(void) { char *s = strdup("x"); free(realloc(s, 9000)); return !environ; }'
    module plain.so "$code" -fno-builtin
    module own.so "$code void *malloc(size_t n) { abort(); } void free(void *p) { abort(); }" -fno-builtin
    for program in plain own; do
        run -0 berth run --check-unload $program
        LD_PRELOAD=libjemalloc.so.2 run -0 berth run --check-unload $program
        equal "$output" ""
    done
}

@test "a program survives its file being overwritten or emptied" {
    for padding in 1 300000; do
        module app.so "const char padding[$padding] = {1};
            int main(void) { system(\"cat /dev/null >app.so\"); puts(\"survived\"); return !padding[0]; }"
        run -0 berth run --check-unload app
        equal "$output" survived
        [ ! -s app.so ]
    done
}

@test "[search] share gives the host's instance, which stays" {
    chain
    ini '[search]' 'path = lib' 'share = libdep.*'
    host_program mappings run/mappings.c
    run -21 ./mappings app
    contains "$(grep '^after' <<<"$output")" lib/libdep.so.1
    lacks "$(grep '^after' <<<"$output")" libmid
}

@test "a module that uses libm without naming it works" {
    module app.so '#include <math.h>
        int main(int c) { return (int)cbrt(c * 27.5); }'
    run -3 berth run app
}

@test "spaces, quotes and non-Latin letters in folders and names work" {
    mkdir 'моя "app"'
    cd 'моя "app"'
    chain
    mv lib '库 1'
    ini '[search]' 'path = 库 1'
    cd "$OLDPWD"
    run -21 berth run 'моя "app"/app.so'
}
