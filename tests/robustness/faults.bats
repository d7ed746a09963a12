#!/usr/bin/env bats
# Every allocation and system call of a load fails in turn. See tests/fixtures/faults/faults.c.

load ../cli/common

# What must be found is in first/, and for each of it there is a decoy in second/.
build_libraries() {
    shared_object first/libleaf.so faults/leaf.c -DVALUE=42
    shared_object second/libleaf.so faults/leaf.c -DVALUE=7
    shared_object first/small.so faults/leaf.c -DVALUE=42 -Dleaf=answer
    shared_object first/idle.so faults/leaf.c -DVALUE=0 -Dleaf=main
    shared_object first/tree.so faults/tree.c -Lfirst -lleaf -lm -Wl,--no-as-needed -lz
    cc -o first/tool "$FIXTURES/faults/tree.c" -Lfirst -lleaf -lm
    printf '#!%s word\n' "$PWD/first/tool" >first/script
    chmod +x first/script
    shared_object second/small.so faults/leaf.c -DVALUE=7 -Dleaf=answer
    for name in tree.so tool script; do
        cp second/small.so "second/$name"
    done
    printf '#include "value.h"\nint answer(void) { return VALUE; }\n' | tee first/text.c >second/text.c
    echo '#define VALUE 42' >first/value.h
    echo '#define VALUE 7' >second/value.h
}

build_linked_libraries() {
    shared_object linked/glibc-hwcaps/x86-64-v2/libnear.so faults/leaf.c -DVALUE=42
    shared_object linked/libnear.so faults/leaf.c -DVALUE=7
    shared_object linked/linked.so faults/tree.c -Llinked -lnear -lm -Wl,-rpath,"\$ORIGIN"
}

write_settings() {
    cat >berth.ini <<'END'
[search]
path = first
path = ${APP_DIR}/second
[loader source]
compiler = tcc
flags = -I first "-DUNUSED=1"
[properties]
tens = 4
[commands]
tell = tree "${tens}${units}"
END
    mkdir -p config/berth
    printf '[properties]\ntens = 0\nunits = 2\n' >config/berth/berth.ini
}

setup_file() {
    cd -P "$BATS_FILE_TMPDIR" || return
    build_libraries
    build_linked_libraries
    write_settings
    cc -o no_memfd "$FIXTURES/restricted/no_memfd.c"
    host_program faults faults/faults.c "$FIXTURES"/faults/{inject,scenarios}.c -static-libgcc
}

# sweep SCENARIO MALLOC EXHAUSTED SYSTEM-CALL [PREFIX...]: the numbers say how many faults of each
# kind glibc may mishandle. They are the counts with glibc 2.36, so that a failure of berth's which
# looks like one of glibc's is noticed.
sweep() {
    local fault failed=0
    local -A ceilings=([malloc]=$2 [exhausted]=$3 [EINTR]=0)
    cd -P "$BATS_FILE_TMPDIR" || return
    for fault in ${BERTH_FAULTS:-malloc exhausted ESTALE ENOMEM EINTR}; do
        XDG_CONFIG_HOME=$PWD/config TMPDIR=$(mktemp -d -p "$BATS_TEST_TMPDIR") \
            "${@:5}" ./faults "$1" "$fault" "${ceilings[$fault]:-$4}" >log 2>&1 || failed=1
        sed "s/^/$fault: /" log
        sed -n 's/^glibc at [^:]*: //p' log >>"$BATS_TEST_TMPDIR/glibc"
    done
    # berth cannot mend what glibc mishandles, but it is not kept quiet.
    sort "$BATS_TEST_TMPDIR/glibc" | uniq -c | sed -E 's/^ *([0-9]+)/# inside glibc, \1 times:/' >&3
    return "$failed"
}

@test "faults in a first load" {
    sweep small 1 0 0
}

@test "faults in a load with private, shared and system dependencies" {
    sweep tree 0 0 3
}

@test "faults in a load whose images are on disk" {
        # 12 to 15, as the addresses fall; 15 is every mapping after a module's first.
    sweep tree 0 0 15 ./no_memfd
}

@test "faults in a load from the cache of images" {
    sweep cached 0 0 0
}

@test "faults in a load beside a program" {
    sweep plugin 0 6 3
}

@test "faults in a search of RUNPATH and its hwcaps folders" {
    sweep runpath 0 0 3
}

@test "faults in a load from bytes" {
    sweep bytes 0 0 3
}

@test "faults in a compilation" {
    sweep source 1 0 0
}

@test "faults in a load from the compile cache" {
    sweep compiled 0 0 0
}

@test "faults while a runtime reads its settings and opens a context" {
    sweep settings 0 0 0
}

@test "faults in explain" {
    sweep explain 0 0 3
}

@test "faults in the run of a shared object" {
    sweep run 1 3 3
}

@test "faults in the run of an executable" {
    sweep executable 2 3 3
}

@test "faults in the run of a script" {
    sweep script 2 3 3
}

@test "faults in the start of a process" {
    sweep process 0 0 0
}
