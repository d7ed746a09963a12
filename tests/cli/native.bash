# Comparing a run under berth with the native one.

# In setup_file: executable NAME SOURCE [FLAG...] builds a program that is then in PATH.
executable() {
    local name=$1 source=$FIXTURES/executables/$2 compiler=cc
    shift 2
    [[ $source == *.cpp ]] && compiler=c++
    mkdir -p "$BATS_FILE_TMPDIR/bin"
    "$compiler" -D_GNU_SOURCE -fPIE -pie -o "$BATS_FILE_TMPDIR/bin/$name" "$source" "$@"
}

# Debian's programs come first, and nothing of the user's is read.
enter_native_sandbox() {
    enter_sandbox
    BIN=$BATS_FILE_TMPDIR/bin
    export PATH=$BUILD/bin:$BIN:/usr/bin:/bin HOME=$BATS_TEST_TMPDIR
    export GIT_CEILING_DIRECTORIES=$BATS_TEST_TMPDIR
    BERTH_VERSION=$(berth --version)
    export BERTH_VERSION=${BERTH_VERSION#berth } # the one variable that berth adds
    ulimit -c 0
}

# record NAME COMMAND...: keeps its output and its end in the folder $BATS_TEST_TMPDIR/NAME.
record() {
    local out=$BATS_TEST_TMPDIR/$1
    shift
    [[ -d $out ]] || mkdir "$out"
    outcome "$out/end" "$@" >"$out/stdout" 2>"$out/stderr" <"${INPUT:-/dev/null}"
}

same_records() {
    diff -ru --no-dereference "$BATS_TEST_TMPDIR/native" "$BATS_TEST_TMPDIR/berth" >&2 || {
        echo "differs from the native run: $*" >&2
        return 1
    }
}

# as_native OPTIONS COMMAND...: `berth run OPTIONS COMMAND...` does what COMMAND does.
as_native() {
    local options
    read -ra options <<<"$1"
    shift
    record native "$@"
    record berth berth run "${options[@]}" "$@"
    same_records "${options[@]}" "$@"
}

# every_way COMMAND...: plainly, in a context, in one that is unloaded, and with a search path.
every_way() {
    runs_as context "$1"
    as_native '' "$@"
    as_native --context "$@"
    as_native --check-unload "$@"
    as_native "--process -L $BATS_TEST_TMPDIR" "$@"
}

# runs_as context|process PROGRAM: where a context is preferred.
runs_as() {
    local way='in a context'
    [[ $1 == process ]] && way='as a process'
    contains "$(berth explain --check-unload "$2" 2>&1 || true)" "runs $way"
}

# What the native run has printed, and how it ended.
native_output() {
    cat "$BATS_TEST_TMPDIR"/native/{stdout,stderr,end}
}
