#!/usr/bin/env bats
# The system loader against ldconfig and ld.so, on caches and folders that the tests make.
# shellcheck disable=SC2016 # the inner shell expands these

load common

PATH=$PATH:/sbin:/usr/sbin
LEVELS=(x86-64-v2 x86-64-v3 x86-64-v4)
# Each takes away one more level, from ld.so and from berth alike.
MASKS=('' -AVX512F -AVX2 -SSE4_2)

# answer PATH NUMBER
answer() {
    module "$1" "int answer(void) { return $2; }" "-Wl,-soname,$(basename "$1")"
}

programs() {
    echo 'int answer(void); int main(void) { return answer(); }' >main.c
    cc main.c lib/libanswer.so.1 -o native "$@"
    shared_object app.so main.c lib/libanswer.so.1 "$@"
}

answers_for_each_level() {
    answer lib/libanswer.so.1 1
    for level in 2 3 4; do
        answer "lib/glibc-hwcaps/x86-64-v$level/libanswer.so.1" "$level"
    done
    answer lib/glibc-hwcaps/x86-64-v9/libanswer.so.1 9
}

# make_cache [OPTION...]: ./cache, of ./lib alone. With a root of its own, ldconfig writes nowhere else.
make_cache() {
    rm -rf root
    mkdir -p "root$PWD" root/etc
    cp -a lib "root$PWD/"
    echo "$PWD/lib" >root/etc/ld.so.conf
    ldconfig -r root -X "$@"
    mv root/etc/ld.so.cache cache
}

# The cache stands in for the system's for this command only.
with_cache() {
    unshare -rm sh -ec 'mount --bind cache /etc/ld.so.cache; exec "$@"' - "$@"
}

needs_namespaces() {
    touch cache
    with_cache true || skip 'there are no user and mount namespaces here'
}

# agree [WRAPPER...]: berth and ld.so choose the same library, whatever the processor lacks.
agree() {
    local mask expected
    for mask in "${MASKS[@]}"; do
        export GLIBC_TUNABLES=glibc.cpu.hwcaps=$mask
        expected=0
        "$@" ./native || expected=$?
        ((expected >= 1 && expected <= 4))
        run "-$expected" "$@" berth run ./app.so
    done
    equal "$expected" 1
}

build_lookup() {
    cc -D_GNU_SOURCE -g -fsanitize=address,undefined -fno-sanitize-recover=all -I"$ROOT/loaders" \
        -DBERTH_LD_CACHE_FLAGS="$(sed -n 's/^LD_CACHE_FLAGS := //p' "$ROOT/bootstrap/arch/$PROCESSOR/arch.mk")" \
        "$FIXTURES/system/lookup.c" "$ROOT/loaders/system/ld_cache.c" -o lookup
    export ASAN_OPTIONS=detect_leaks=0
}

# finds_all_in CACHE: the first plain entry for each name that ldconfig lists.
finds_all_in() {
    ldconfig -p -C "$1" | awk '$2 ~ /^\(libc6,(x86-64|AArch64)/ && !/hwcap/ && !seen[$1]++ { print $1, $NF }' >expected
    cut -d' ' -f1 expected | ./lookup "$1" | diff expected -
}

@test "glibc-hwcaps in LD_LIBRARY_PATH is searched as ld.so searches it" {
    answers_for_each_level
    programs
    agree env LD_LIBRARY_PATH="$PWD/lib"
}

@test "so it is in a RUNPATH, with a level missing" {
    answers_for_each_level
    rm -r lib/glibc-hwcaps/x86-64-v3
    programs -Wl,-rpath,'$ORIGIN/lib'
    agree
}

@test "the cache gives what it gives ld.so, in the new and the compatible format" {
    needs_namespaces
    answers_for_each_level
    programs
    make_cache
    agree with_cache
    rm -r lib/glibc-hwcaps
    make_cache -c compat
    agree with_cache
}

@test "a library that the cache lacks, or that has gone since, is not found by either" {
    needs_namespaces
    answer lib/libother.so.1 5
    make_cache
    answer lib/libanswer.so.1 1
    programs
    run -127 with_cache ./native
    run -127 with_cache berth run ./app.so
    contains "$output" 'not in the cache or the default folders'
    make_cache
    rm lib/libanswer.so.1
    run -127 with_cache ./native
    run -127 with_cache berth run ./app.so
    contains "$output" 'lib/libanswer.so.1' 'no such file'
}

@test "a runtime sees a cache that ldconfig has replaced" {
    needs_namespaces
    answer lib/libold.so.1 1
    make_cache
    mv cache old
    answer lib/libnew.so.1 2
    make_cache
    mv cache new
    mv old cache
    module app.so '#include <dlfcn.h>
        #include <stdlib.h>
        int main(void) {
            return !dlopen("libold.so.1", RTLD_NOW) ? 1 : dlopen("libnew.so.1", RTLD_NOW) ? 2
                 : system("mount --bind new /etc/ld.so.cache") ? 3 : !dlopen("libnew.so.1", RTLD_NOW) * 4;
        }'
    with_cache berth run ./app.so
}

@test "every name in the system's cache is found" {
    build_lookup
    finds_all_in /etc/ld.so.cache
    (($(wc -l <expected) > 20))
}

@test "names are found in ldconfig's order, in which numbers count by value" {
    build_lookup
    module base.so 'int answer;' -nostdlib
    mkdir lib
    for stem in lib{,a,A,a-b,a_b,a2,a10,a10b,a9z,2,10,z,é}; do
        for version in '' .1 .2 .10 .1.9 .1.10 .1a .20240101; do
            cp base.so "lib/$stem.so$version"
        done
    done
    for format in new compat; do
        make_cache -c "$format"
        finds_all_in cache
        equal "$(wc -l <expected)" 104
        equal "$(printf '%s\n' lib liba.so. liba.so.3 liba3.so zzz 0 | ./lookup cache | cut -d' ' -f2 | uniq)" -
    done
}

@test "of the cache's subfolders, the best that the processor has is taken" {
    build_lookup
    answers_for_each_level
    make_cache
    equal "$(./lookup cache <<<libanswer.so.1)" "libanswer.so.1 $PWD/lib/libanswer.so.1"
    local usable=()
    for level in "${LEVELS[@]}"; do
        usable=("$level" "${usable[@]}")
        contains "$(./lookup cache "${usable[@]}" <<<libanswer.so.1)" "/glibc-hwcaps/$level/"
    done
}

@test "a cache that is cut short or damaged anywhere is read within its bounds" {
    build_lookup
    answers_for_each_level
    make_cache
    for ((at = 1; at < $(stat -c %s cache); at += at < 200 ? 4 : 37)); do
        head -c "$at" cache >short
        ./lookup short "${LEVELS[@]}" <<<libanswer.so.1
        { cat short; printf '\377\377'; tail -c "+$((at + 3))" cache; } >damaged
        ./lookup damaged "${LEVELS[@]}" <<<libanswer.so.1
    done
}
