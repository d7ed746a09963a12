#!/usr/bin/env bats
# Each fuzz target, for a fixed number of runs from a fixed seed. `make fuzz` runs them at length.

load ../cli/common

setup_file() {
    MAKEFLAGS='' make -s -C "$ROOT" -j"$(nproc)" BUILD="$BUILD" fuzzers
}

# fuzz NAME RUNS
fuzz() {
    mkdir corpus
    run -0 "$BUILD/fuzz/$1_fuzzer" -seed=1 -runs="$2" corpus "$BUILD/fuzz/seeds/$1/"
    contains "$output" "Done $2 runs"
}

# Otherwise the tests below would depend on a lucky mutation.
@test "the readers accept their seeds" {
    for name in elf rewrite ini ld_cache assembly sites demangle pack; do
        run -0 "$BUILD/fuzz/${name}_fuzzer" -runs=0 "$BUILD/fuzz/seeds/$name/"
        contains "$output" "inputs accepted"
    done
}

@test "fuzzing the ELF reader" {
    fuzz elf 30000
    contains "$output" "inputs accepted"
}

@test "fuzzing the rewriter" {
    fuzz rewrite 10000
    contains "$output" "inputs accepted"
}

@test "fuzzing the ini layer" {
    fuzz ini 3000
    contains "$output" "inputs accepted"
}

@test "fuzzing the command splitter" {
    fuzz words 20000
}

@test "fuzzing the reader of ld.so.cache" {
    fuzz ld_cache 30000
    contains "$output" "inputs accepted"
}

@test "fuzzing the readers of a compiler's output" {
    fuzz make_rule 10000
}

@test "fuzzing the compile cache's entries" {
    fuzz cache_entry 5000
}

@test "fuzzing RUNPATH and its tokens" {
    fuzz origin 20000
}

@test "fuzzing the first line of scripts" {
    fuzz script 5000
}

@test "fuzzing the audit module's rows" {
    fuzz audit 20000
}

@test "fuzzing the keys of the built-in loaders" {
    fuzz loader_keys 10000
}

@test "fuzzing the search for included names" {
    fuzz includes 20000
}

@test "fuzzing the look at a .NET assembly" {
    fuzz assembly 10000
    contains "$output" "inputs accepted"
}

@test "fuzzing the search for system calls" {
    fuzz sites 20000
    contains "$output" "inputs accepted"
}

@test "fuzzing the demangler" {
    fuzz demangle 50000
    contains "$output" "inputs accepted"
}

@test "fuzzing the reader of packs" {
    fuzz pack 5000
    contains "$output" "inputs accepted"
}
