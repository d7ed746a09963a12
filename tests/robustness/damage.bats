#!/usr/bin/env bats
# Damaged modules are refused or load harmlessly, and sound ones are never refused.
# BERTH_DAMAGE_SEEDS sets the number of corruptions of each module.

load ../cli/common

setup_file() {
    cd -P "$BATS_FILE_TMPDIR" || return
    host_program damage damage/damage.c "$FIXTURES"/damage/{mutate,inert}.c
    local flags=(-g0 -lm "-Wl,--version-script=$FIXTURES/damage/module.map")
    shared_object bfd.so damage/module.c "${flags[@]}" -fcf-protection -Wl,-z,ibt
    shared_object packed.so damage/module.c "${flags[@]}" -Wl,-z,pack-relative-relocs,-z,now \
        -mtls-dialect=gnu2
    shared_object gold.so damage/module.c "${flags[@]}" -fuse-ld=gold -Wl,--hash-style=sysv
    shared_object lld.so damage/module.c "${flags[@]}" -fuse-ld=lld
    echo 'const char ballast[1 << 15] = {1};' >ballast.c
    shared_object large.so damage/module.c ballast.c "${flags[@]}" -DNO_RESOLVERS \
        -Wl,-z,pack-relative-relocs
    tcc -shared -o tcc.so "$FIXTURES/damage/module.c" -lm
}

withstands() {
    "$BATS_FILE_TMPDIR/damage" "$1"
    run -0 "$BATS_FILE_TMPDIR/damage" "$1" 1 "${BERTH_DAMAGE_SEEDS:-1500}"
    [[ ${lines[-1]} =~ ^[1-9][0-9]+\ loaded,\ [1-9][0-9]+\ refused$ ]]
}

runs_and_withstands() {
    run -42 berth run "$BATS_FILE_TMPDIR/$1"
    withstands "$BATS_FILE_TMPDIR/$1"
}

@test "damage to a module from bfd" {
    runs_and_withstands bfd.so
}

@test "damage to a module with packed relocations and TLS descriptors" {
    runs_and_withstands packed.so
}

@test "damage to a module from gold" {
    runs_and_withstands gold.so
}

@test "damage to a module from lld" {
    runs_and_withstands lld.so
}

@test "damage to a module from tcc" {
    runs_and_withstands tcc.so
}

@test "damage to a system library, whose code is shared" {
    withstands "$(cc -print-file-name=libz.so)"
}

@test "damage to a large module with thread-local data and packed relocations" {
    runs_and_withstands large.so
}

@test "the reader accepts the system's libraries and programs" {
    cc -O2 -D_GNU_SOURCE -I"$ROOT/bootstrap" -o survey "$FIXTURES/damage/survey.c" \
        -I"$ROOT/bootstrap/arch/x86_64" "$ROOT"/bootstrap/elf/*.c \
        "$ROOT"/bootstrap/arch/{site_list,x86_64/sites,x86_64/instructions}.c
    find /usr/bin "$(dirname "$(realpath "$(cc -print-file-name=libc.so.6)")")" -type f -print0 >names
    run -0 ./survey <names
    [[ $output =~ ^[0-9]{3,}\ accepted,\ 0\ refused$ ]]
}

@test "the reader accepts the unusual layouts that linkers can make" {
    local linker option
    for linker in bfd gold lld; do
        for option in -z,norelro -z,now -z,nocombreloc -z,max-page-size=0x200000 -Bsymbolic \
            --hash-style=both --gc-sections -s; do
            shared_object module.so damage/module.c -lm -fuse-ld=$linker -Wl,$option
            run -42 berth run ./module.so
        done
    done
    for option in bfd,-z,noseparate-code bfd,-Ttext-segment=0x400000 gold,--rosegment \
        lld,--no-rosegment lld,-z,rodynamic lld,-z,separate-loadable-segments \
        lld,--image-base=0x400000; do
        shared_object module.so damage/module.c -lm -fuse-ld="${option%%,*}" -Wl,"${option#*,}"
        run -42 berth run ./module.so
    done
}

@test "a variable that is no longer thread-local in its library is refused" {
    echo '_Thread_local int shared;' >old.c
    echo 'int shared;' >new.c
    echo 'extern _Thread_local int shared; int main(void) { return shared; }' >user.c
    shared_object libshared.so old.c
    shared_object user.so user.c -L. -lshared -ftls-model=initial-exec
    shared_object libshared.so new.c
    run -126 berth run ./user.so
    contains "$output" "it needs shared to be thread-local, and in libshared.so it is not"
}

@test "a module loads from a descriptor whose file has no name" {
    cp "$BATS_FILE_TMPDIR/bfd.so" gone.so
    exec 7<gone.so
    rm gone.so
    run -42 berth run -c /dev/null /proc/self/fd/7
}
