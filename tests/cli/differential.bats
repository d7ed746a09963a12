#!/usr/bin/env bats
# Debian's programs give the native stdout, stderr, status and files, whichever way they run.
# bats file_tags=kernel

load common
load native
load ../fixtures/executables/cases

setup_file() {
    executable outcome outcome.c
    executable workers workers.cpp -pthread
    mkdir "$BATS_FILE_TMPDIR/data"
    (cd "$BATS_FILE_TMPDIR/data" && make_data)
}

setup() {
    enter_native_sandbox
    # shellcheck disable=SC2034 # record reads it
    INPUT=$BATS_FILE_TMPDIR/data/words
}

# Like record, in a fresh copy of the data, which becomes part of the record.
record_with_files() {
    rm -rf "${BATS_TEST_TMPDIR:?}/$1"
    cp -a "$BATS_FILE_TMPDIR/data" "$BATS_TEST_TMPDIR/data"
    cd "$BATS_TEST_TMPDIR/data" || return
    record "$@"
    cd "$BATS_TEST_TMPDIR/work" || return
    mv "$BATS_TEST_TMPDIR/data" "$BATS_TEST_TMPDIR/$1"
}

# runs_as WAY COMMAND...: the way is taken from the trace of a real run. A plain one is a process,
# and WAY is that under a [context] key.
runs_as() {
    local way=$1
    shift
    record_with_files berth berth run --trace "$@"
    grep -aq "^berth: trace .*load: $1 runs as a process" "$BATS_TEST_TMPDIR/berth/stderr"
    record_with_files berth berth run --trace -c "$PWD/berth.ini" "$@"
    grep -aq "^berth: trace .*load: $1 runs $way" "$BATS_TEST_TMPDIR/berth/stderr" || {
        echo "does not run $way: $*"
        return 1
    }
}

# compare WAY COMMAND...: an emulated machine is slow, so it takes one process and one context.
compare() {
    local way=$1
    shift
    record_with_files native "$@"
    record_with_files berth berth run --process -L "$BATS_TEST_TMPDIR/work" "$@"
    same_records --process "$@"
    if [[ -z ${BERTH_EMULATED:-} ]]; then
        record_with_files berth berth run "$@"
        same_records "$@"
        ini '[context]' 'snapshot = auto'
        runs_as "$way" "$@"
        record_with_files berth berth run -c "$PWD/berth.ini" "$@"
        same_records "$@"
    fi
    record_with_files berth berth run --check-unload "$@"
}

context() {
    compare 'in a context' "$@"
    same_records --check-unload "$@"
}

process() {
    compare 'as a process' "$@"
    contains "$(cat "$BATS_TEST_TMPDIR"/berth/{stderr,end})" 'needs a context' 'exit 125'
}

@test "coreutils" {
    coreutils_cases
}

@test "text tools" {
    text_cases
}

@test "compressors, jq, sqlite3 and git" {
    data_cases
}

@test "shells, perl with XS, lua with lpeg, python and threaded C++" {
    language_cases
}

@test "the cases cover more than 60 programs in a context" {
    local count
    count=$(awk '$1 == "context" { print $2 }' "$FIXTURES/executables/cases.bash" | sort -u | wc -l)
    ((count > 60))
}
