#!/usr/bin/env bats
# What berth promises to others' code: the headers, the ABI, and who may depend on what.

load ../cli/common

HEADERS=(berth.h berth_app.h berth_loader.h)

declared_functions() {
    cc -E -P "$BUILD/include/berth.h" | grep -oE '\bberth_[a-z_]+\(' | tr -d '(' | sort -u
}

# needed FILE: its libraries, but for libc and the compiler's runtimes.
needed() {
    objdump -p "$1" | awk '$1 == "NEEDED" { print $2 }' |
        sed -E '/^(libc|libdl|ld-linux-x86-64|libgcc_s|lib(a|l|t|ub)san)\.so/d'
}

# project_headers PATH: every file of ours that the C files there include, directly or not.
project_headers() (
    set -o pipefail
    cd "$ROOT" || exit
    # A pack's stub and its recorder are programs of their own.
    find "$1" -name '*.c' -not -path 'host/pack/*/*' -exec cc -MM -MG -D_GNU_SOURCE -Ibootstrap -Iconfig -Iloaders -Ihost \
        -Ibootstrap/arch/"$PROCESSOR" {} + |
        tr ' ' '\n' | grep '/.*\.h$' | xargs realpath -m --relative-to=. | sort -u
)

check_abi() {
    "$ROOT/tests/abi/run" check "$@"
}

# abi_refuses HEADER SED-SCRIPT WORD
abi_refuses() {
    rm -rf include
    cp -r "$BUILD/include" include
    sed -i "$2" "include/$1"
    run -1 cmp -s "include/$1" "$BUILD/include/$1"
    run -1 check_abi "$BUILD/lib/libberth.so" include
    contains "$output" "The ABI differs" "$3"
}

# build_stops MESSAGE VARIABLE=VALUE...: before it has compiled anything, even under -j -k.
build_stops() {
    run -2 make -s -j4 -k -C "$ROOT" BUILD="$PWD/build" "${@:2}" core
    contains "$output" "$1"
    equal "$(grep -c 'error:' <<<"$output")" 1
    equal "$(find build -name '*.o' -o -name '*.so')" ""
}

@test "each header compiles alone, and twice, as C11 and C++17 under gcc and clang" {
    for header in "${HEADERS[@]}"; do
        printf '#include <%s>\n' "$header" "$header" >use.c
        for compiler in 'gcc -xc -std=c11 -Wstrict-prototypes' 'g++ -xc++ -std=c++17' \
            'clang -xc -std=c11 -Wstrict-prototypes' 'clang++ -xc++ -std=c++17'; do
            $compiler -pedantic -Wall -Wextra -Wshadow -Wundef -Werror -fsyntax-only \
                -I"$BUILD/include" use.c
        done
    done
}

@test "C++ with hidden visibility links the library and exports the descriptors unmangled" {
    cat >use.cpp <<'END'
#include <berth_app.h>
#include <berth_loader.h>
const berth_program_descriptor berth_program = {};
const berth_loader berth_loader_module = {};
const void *use() { return berth_service(berth_version()); }
END
    shared_object use.so use.cpp -fvisibility=hidden -Wl,-z,defs -L"$BUILD/lib" -lberth
    run -0 nm -D use.so
    contains "$output" " berth_program" " berth_loader_module" "w berth_service" "U berth_version"
}

@test "the headers define no macro outside their prefix" {
    printf '#include <%s>\n' stddef.h stdint.h | cc -E -dM - | sort >before
    printf '#include <%s>\n' "${HEADERS[@]}" | cc -I"$BUILD/include" -E -dM - | sort >after
    equal "$(comm -13 before after | cut -c1-14 | uniq)" "#define BERTH_"
}

@test "the shared library exports the header's functions, each with a version, and nothing else" {
    nm -D --defined-only "$BUILD/lib/libberth.so" | awk '$2 != "A" { print $3 }' >exported
    grep -qx 'berth_context_run@@BERTH_1.0' exported
    run -1 grep -v '@@BERTH_' exported
    diff <(declared_functions) <(cut -d@ -f1 exported | sort)
}

@test "the static library has no other global name" {
    diff <(declared_functions) \
        <(nm -g --defined-only "$BUILD/lib/libberth.a" | awk 'NF == 3 { print $3 }' | sort)
}

@test "libberth and the command link only inih, libc and the compiler's runtime" {
    equal "$(needed "$BUILD/lib/libberth.so")" libinih.so.1
    equal "$(needed "$BUILD/bin/berth" | sed '/^libinih\.so/d')" ""
}

@test "no module of berth's links libberth or calls into it, but the one that brings it to a process" {
    for module in "$BUILD"/lib/berth/*.so; do
        [[ $module != */services.so ]] || continue
        run -0 objdump -p "$module"
        lacks "$output" libberth
        run -0 nm -D --undefined-only "$module"
        run -1 grep ' berth_' <<<"$output"
    done
}

@test "nothing asks for an executable stack" {
    for file in "$BUILD/bin/berth" "$BUILD/lib/libberth.so" "$BUILD"/lib/berth/*.so; do
        equal "$(readelf -lW "$file" | awk '$1 == "GNU_STACK" { print $7 }')" RW
    done
}

@test "the command includes only its own headers and the public ones" {
    run -0 project_headers host
    contains "$output" bootstrap/berth.h
    run -1 grep -vE '^(host/.*|bootstrap/(berth|berth_app|arch/\w+/target)\.h|loaders/berth_loader\.h)$' <<<"$output"
}

@test "a loader includes only its own headers, berth_loader.h and the cache's" {
    for loader in "$ROOT"/loaders/*.c "$ROOT"/loaders/*/; do
        loader=${loader#"$ROOT"/}
        run -0 project_headers "$loader"
        [[ $loader == loaders/user_cache.c ]] || contains "$output" loaders/berth_loader.h
        run -1 grep -vE "^($loader|bootstrap/arch/\w+/(target|hwcaps)\.h$|loaders/(berth_loader|builtin|user_cache)\.h$)" <<<"$output"
    done
}

@test "config includes only its own headers" {
    run -0 project_headers config
    run -1 grep -v ^config/ <<<"$output"
}

@test "the built-in loaders and config call nothing in bootstrap" {
    mapfile -t objects < <(find "$BUILD/obj/bootstrap" -name '*.o')
    nm -g --defined-only "${objects[@]}" | awk 'NF == 3 { print $3 }' | sort -u >defined
    grep -qx berth_error defined
    find "$BUILD"/obj/{config,loaders} -name '*.o' -exec nm -u {} + >listing
    equal "$(awk 'NF == 2 { print $2 }' listing | sort -u | comm -12 - defined)" ""
}

@test "bootstrap includes nothing of the command's" {
    run -0 project_headers bootstrap
    contains "$output" bootstrap/berth.h
    lacks "$output" host/
}

@test "the ABI is as recorded" {
    check_abi "$BUILD/lib/libberth.so" "$BUILD/include"
}

@test "the record has every function, and no folder's name" {
    for name in $(declared_functions); do
        grep -q "name='function_$name'" "$ROOT/tests/abi/headers.abi"
        grep -q "name='$name' version='BERTH_" "$ROOT/tests/abi/libberth.abi"
    done
    run -1 grep -E "='[^']*/" "$ROOT"/tests/abi/*.abi
}

@test "the ABI check notices a changed function, struct, enum, flag or service name" {
    abi_refuses berth.h 's/int timeout_ms/long timeout_ms/' berth_context_unload
    abi_refuses berth.h 's/BERTH_HELD = 1/BERTH_HELD = 99/' BERTH_HELD
    abi_refuses berth.h 's/BERTH_RUN_FINAL = 1 << 3/BERTH_RUN_FINAL = 1 << 9/' BERTH_RUN_FINAL
    abi_refuses berth.h 's/^} berth_setting;/int in_padding; &/' in_padding
    abi_refuses berth_app.h 's/const char \*folder; /long inserted; &/' inserted
    abi_refuses berth_app.h 's/int (\*run)(void \*instance, int/int (*run)(void *, long/' berth_program
    abi_refuses berth_app.h 's|"state/1"|"state/2"|' BERTH_STATE_SERVICE
    abi_refuses berth_loader.h 's/(\*claim)/(*x)/; s/(\*offer_path)/(*claim)/; s/(\*x)/(*offer_path)/' claim
    abi_refuses berth_loader.h 's/BERTH_DECLINED = 1/BERTH_DECLINED = 3/' BERTH_DECLINED
}

@test "the ABI check notices a lost symbol and another soname" {
    relink() {
        cc -shared -Wl,-soname,"$1" -Wl,--version-script="$2" -o libberth.so \
            -Wl,--whole-archive "$BUILD/lib/libberth.a" -Wl,--no-whole-archive
    }
    relink libberth.so.1 "$ROOT/bootstrap/libberth.map"
    check_abi libberth.so "$BUILD/include"
    relink libberth.so.2 "$ROOT/bootstrap/libberth.map"
    run -1 check_abi libberth.so "$BUILD/include"
    contains "$output" libberth.so.2
    grep -v berth_context_reset "$ROOT/bootstrap/libberth.map" >less.map
    relink libberth.so.1 less.map
    run -1 check_abi libberth.so "$BUILD/include"
    contains "$output" berth_context_reset
}

@test "the build stops with a plain message on another processor or system" {
    for target in riscv64-linux-gnu aarch64_be-linux-gnu i386-linux-gnu x86_64-linux-gnux32 x86_64-freebsd; do
        build_stops "berth runs on Linux for x86-64 and aarch64 only" CC="clang --target=$target"
    done
}

@test "the build stops with a plain message on musl" {
    build_stops "berth needs glibc:" CC=musl-gcc
}

@test "the build stops with a plain message on an old glibc" {
    mkdir old
    printf '#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 33\n' \
        >old/features.h
    build_stops "berth needs glibc 2.34 or later" CPPFLAGS="-isystem $PWD/old"
}
