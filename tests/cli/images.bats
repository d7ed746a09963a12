#!/usr/bin/env bats
# Linking where the usual way is closed.

load common

# Large enough that berth would apply the relocations itself.
large_program() {
    module "$1" 'const char ballast[100000] = {1};
        int twenty(void) { return 20; }
        int absent(void);
        int (*pointer)(void) = twenty;
        int answer(int argc) { return argc > 5 ? ABSENT : twenty() + pointer() + 2; }
        int main(int argc, char **argv) { return answer(argc); }' -O0 -Wl,-z,lazy "-DABSENT=$2"
}

# bats test_tags=kernel
@test "where memory files cannot be mapped, images go to a temporary folder that is removed" {
    strace -o /dev/null true || skip 'strace cannot trace here'
    large_program app.so 0
    mkdir tmp
    touch -d 2000-01-01 tmp
    TMPDIR=$PWD/tmp run -42 strace -o trace -P /memfd:berth:app.so -e trace=mmap \
        -e inject=mmap:error=EPERM:when=2+ berth run --check-unload ./app.so
    contains "$(<trace)" INJECTED
    # A folder that was never used would be empty too.
    [[ $(date -r tmp +%Y) != 2000 ]]
    equal "$(ls -A tmp)" ''
}

@test "LD_PROFILE, which makes all binding lazy, changes no result" {
    large_program app.so 0
    LD_PROFILE=libnone.so run -42 berth run ./app.so
}

@test "a large library with an undefined function still binds lazily" {
    large_program liblazy.so 'absent()'
    module app.so '#include <dlfcn.h>
        int main(void) {
            if (dlopen("./liblazy.so", RTLD_NOW))
                return 1;
            return ((int (*)(int))dlsym(dlopen("./liblazy.so", RTLD_LAZY), "answer"))(0);
        }'
    run -42 berth run --check-unload ./app.so
}

@test "a shared library gets the dependency that berth found, whatever its soname" {
    module other/libdep.so 'int dep(void) { return 9; }'
    module lib/libmid.so 'int dep(void); int mid(void) { return dep() + 1; }' -Lother -ldep
    module app.so 'int mid(void); int main(void) { return mid(); }' -Llib -lmid
    ini '[search]' 'path = lib' 'share = libmid.so'
    for soname in '' -Wl,-soname,libdep.so.7; do
        module lib/libdep.so 'int dep(void) { return 20; }' $soname
        run -21 berth run --check-unload app
        LD_LIBRARY_PATH=other run -21 berth run app
    done
}

@test "explain names the libm that a run gets, not one in the search path" {
    module lib/libm.so.6 'double cos(double x) { return x; }' -Wl,-soname,libm.so.6
    module app.so 'double cos(double);
        int main(void) { Dl_info info; dladdr(cos, &info); return puts(info.dli_fname) < 0; }' -lm
    local used
    used=$(berth run -L lib app)
    lacks "$used" "$PWD"
    run -0 berth explain -L lib app
    contains "$output" "libm.so.6 => $used  (shared; system: left to ld.so)"
}
