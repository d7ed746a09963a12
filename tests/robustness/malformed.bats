#!/usr/bin/env bats
# One test for each kind of damage that crashed the linker, or berth, before the reader checked it.

load ../cli/common

setup_file() {
    shared_object "$BATS_FILE_TMPDIR/sound.so" damage/module.c -lm -fcf-protection -Wl,-z,ibt
}

setup() {
    enter_sandbox
    cp "$BATS_FILE_TMPDIR/sound.so" .
    cp sound.so bad.so
}

# poke OFFSET WIDTH VALUE
poke() {
    perl -e 'print substr pack("q", $ARGV[0]), 0, $ARGV[1]' -- $(($3)) "$2" |
        dd of=bad.so bs=1 seek=$(($1)) conv=notrunc status=none
}

# section NAME COLUMN: 3 is its address, 4 its offset.
section() {
    readelf -SW sound.so | sed 's/^.*\] //' |
        awk -v name="$1" -v n="$2" '$1 == name { print "0x" $n; found = 1 } END { exit !found }'
}

# entry OFFSET SIZE PATTERN: the offset of the first entry that matches, in the list that comes in.
entry() {
    local line
    # All of the list is read, or its writer might die of SIGPIPE.
    line=$(grep -nE "$3" | sed -n '1s/:.*//p')
    echo $(($1 + (${line:?no entry matches $3} - 1) * $2))
}

segment() {
    readelf -lW sound.so | grep -E '^  [A-Z_]+ +0x' | entry 64 56 "^  $1 "
}

tag() {
    readelf -dW sound.so | grep '^ 0x' | entry "$(section .dynamic 4)" 16 "\($1\)"
}

relocation() {
    readelf -rW sound.so | grep '^0' | entry "$(section .rela.dyn 4)" 24 "$1"
}

symbol() {
    readelf --dyn-syms -W sound.so | grep -E '^ +[0-9]+:' | entry "$(section .dynsym 4)" 24 " $1\$"
}

# is_refused WORDS: and starts afresh.
is_refused() {
    run -126 berth run ./bad.so
    contains "$output" "bad.so" "malformed: $1"
    cp sound.so bad.so
}

@test "the module of these tests is sound" {
    run -42 berth run ./bad.so
}

@test "a relocation that writes over the dynamic section" {
    poke "$(relocation 'R_X86_64_64 .* strlen')" 8 "$(section .dynamic 3) + 8"
    is_refused "a relocation"
}

@test "a relative relocation that names a symbol" {
    poke "$(relocation R_X86_64_RELATIVE) + 12" 4 "1 << 30"
    is_refused "a relocation"
}

@test "a constructor that is not code, or is not relocated" {
    poke "$(relocation R_X86_64_RELATIVE) + 16" 8 "$(section .data 3)"
    is_refused "a relocation"
    poke "$(relocation R_X86_64_RELATIVE)" 8 "$(section .data 3)"
    is_refused "the constructors or destructors"
    poke "$(tag FINI_ARRAY) + 8" 8 "$(section .rodata 3) & ~7"
    is_refused "the constructors or destructors"
}

@test "a resolver that is not code" {
    poke "$(relocation R_X86_64_IRELATIVE) + 16" 8 "$(section .data 3)"
    is_refused "a relocation"
    poke "$(symbol chosen) + 8" 8 "$(section .data 3)"
    is_refused "a symbol's address"
}

@test "an entry point outside the module" {
    poke "$(symbol main) + 8" 8 "1 << 40"
    is_refused "a symbol's address"
    cc -pie -fPIE -o bad.so "$FIXTURES/damage/module.c" -lm
    poke 24 8 8
    is_refused "the entry point"
}

@test "a thread-local relocation of what is not thread-local" {
    poke "$(relocation 'R_X86_64_64 .* strlen') + 8" 4 18
    is_refused "a relocation"
}

@test "a TLS segment that is missing, starts at address 0 or has an odd alignment" {
    poke "$(segment TLS)" 4 0
    is_refused "a symbol's address"
    poke "$(segment TLS) + 16" 8 0
    is_refused "a program header"
    poke "$(segment TLS) + 48" 8 12
    is_refused "a program header"
}

@test "a copy relocation for an import, or the size of a weak one" {
    poke "$(relocation 'R_X86_64_64 .* strlen') + 8" 4 5
    is_refused "a relocation"
    poke "$(relocation 'R_X86_64_64 .* optional') + 8" 4 33
    is_refused "a relocation"
}

@test "notes outside the module, or longer than their segment" {
    poke "$(segment NOTE) + 16" 8 "1 << 40"
    is_refused "a program header"
    poke "$(section .note.gnu.property 4) + 4" 4 "1 << 30"
    is_refused "a program header"
}

@test "RELRO over the code" {
    poke "$(segment GNU_RELRO) + 16" 8 "$(section .text 3)"
    poke "$(segment GNU_RELRO) + 40" 8 4096
    is_refused "a program header"
}

@test "tables that overlap" {
    poke "$(tag STRSZ) + 8" 8 "$(section .gnu.version_r 4) + 2 - $(section .dynstr 4)"
    is_refused "the linker's tables overlap"
}

@test "lazy binding with no GOT to write to" {
    poke "$(tag PLTGOT) + 8" 8 "$(section .text 3)"
    is_refused "a relocation"
}
