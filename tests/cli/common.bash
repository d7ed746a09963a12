# What every bats file loads. Each test runs in an empty folder, with settings and a cache of its own.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets those

bats_require_minimum_version 1.5.0

ROOT=$(realpath "$BATS_TEST_DIRNAME/../..")
BUILD=${BUILD:-$ROOT/build}
FIXTURES=$ROOT/tests/fixtures
# The processor that berth was built for, as bootstrap/arch names it, and what goes with it.
PROCESSOR=$(<"$BUILD/processor")
if [[ $PROCESSOR == x86_64 ]]; then
    LINKER=/lib64/ld-linux-x86-64.so.2 LARGEST_PAGE=4096
else
    LINKER=/lib/ld-linux-aarch64.so.1 LARGEST_PAGE=65536
fi

# only_on_x86_64 REASON
only_on_x86_64() {
    [[ $PROCESSOR == x86_64 ]] || skip "$1"
}

# Bash forgets the status of a pipeline's first commands, and of a $(...) or <(...) among a command's
# arguments, so a crash there would pass for empty output. From here on it fails the test. A
# command may still fail under `run`, before `||`, or in a condition other than ((...)).
keep_every_status() {
    local bats_trap
    eval "bats_trap=($(trap -p ERR))"
    set -o pipefail
    # shellcheck disable=SC2064 # bats' own handler has to be copied now
    trap "${bats_trap[2]}; fail_from_subshell" ERR
    trap 'exit 1' USR2
}

# Only a signal reaches the test's own shell from every kind of subshell.
fail_from_subshell() {
    ((BASH_SUBSHELL > 0)) || return 0
    echo "${BASH_SOURCE[1]}, line ${BASH_LINENO[0]}: status $BATS_ERROR_STATUS in a subshell," \
        "ending with: $BASH_COMMAND" >&4
    kill -USR2 $$
}

enter_sandbox() {
    keep_every_status
    unset BERTH_PATH BERTH_TRACE LD_LIBRARY_PATH NO_COLOR MAKEFLAGS MAKELEVEL
    export PATH=$BUILD/bin:$PATH LC_ALL=C.UTF-8
    export XDG_CONFIG_HOME=$BATS_TEST_TMPDIR/config XDG_CACHE_HOME=$BATS_TEST_TMPDIR/cache
    mkdir -p "$BATS_TEST_TMPDIR/work"
    cd -P "$BATS_TEST_TMPDIR/work" || return
}

setup() {
    enter_sandbox
}

# shared_object OUTPUT SOURCE [FLAG...]: SOURCE is a file here, or under tests/fixtures.
shared_object() {
    local out=$1 source=$2 compiler=cc
    shift 2
    [[ -e $source ]] || source=$FIXTURES/$source
    [[ $source == *.cpp ]] && compiler=c++
    mkdir -p "$(dirname "$out")"
    "$compiler" -shared -fPIC -g -D_GNU_SOURCE -I"$BUILD/include" -o "$out" "$source" "$@"
}

# host_program OUTPUT SOURCE [FLAG...]: the same for a program that links libberth.
host_program() {
    local out=$1 source=$2
    shift 2
    [[ -e $source ]] || source=$FIXTURES/$source
    cc -g -D_GNU_SOURCE -I"$BUILD/include" -o "$out" "$source" "$@" \
        -L"$BUILD/lib" -lberth -Wl,-rpath,"$BUILD/lib"
}

# contains TEXT PART...: every text has the empty part, so that is refused, as is no part at all.
contains() {
    local text=$1 part
    shift
    for part in "${@:-}"; do
        [[ $part && $text == *"$part"* ]] || {
            printf 'expected: %s\nin: %s\n' "${part:-a part that is not empty}" "$text" >&2
            return 1
        }
    done
}

# lacks TEXT PART: empty text lacks everything, so it is refused. Use `equal` to expect it.
lacks() {
    [[ $# == 2 && $1 ]] || {
        echo "lacks takes a text that is not empty, and one part: ${*:2}" >&2
        return 1
    }
    [[ $1 != *"$2"* ]] || {
        printf 'unexpected: %s\nin: %s\n' "$2" "$1" >&2
        return 1
    }
}

# equal ACTUAL EXPECTED
equal() {
    [[ $# == 2 && $1 == "$2" ]] || {
        printf 'expected: %s\nactual:   %s\n' "$2" "$1" >&2
        return 1
    }
}

# eventually COMMAND...: tries for up to 30 seconds.
eventually() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || {
            echo "never came true: $*" >&2
            return 1
        }
        sleep 0.02
    done
}

# signal_job SIGNAL PID: for a background process. Bash collects one as soon as it ends, and its id
# may then be a stranger's; so this fails instead of sending.
signal_job() {
    [[ $'\n'$(jobs -rp)$'\n' == *$'\n'"${2:?}"$'\n'* ]] && kill "-$1" "$2"
}

# kill_running PID: for a teardown. It fails if that background process had ended by itself.
kill_running() {
    local code=0
    signal_job KILL "$1" || true
    wait "$1" 2>/dev/null || code=$?
    equal "the background process has status $code" 'the background process has status 137'
}

# module OUTPUT CODE [FLAG...]: a shared object from a few lines of C.
module() {
    local source=$BATS_TEST_TMPDIR/module.c
    {
        printf '#include <%s.h>\n' berth_app dlfcn signal stdio stdlib string unistd
        printf '%s\n' "$2"
    } >"$source"
    shared_object "$1" "$source" "${@:3}"
}

# ini LINE...: writes ./berth.ini.
ini() {
    printf '%s\n' "$@" >berth.ini
}

# example PAGE NAME: prints the code block of a page whose first line has NAME.
example() {
    awk -v name="$2" '
        /^```/ { inside = !inside; first = 1; if (found) exit; next }
        inside && first { found = index($0, name) > 0; first = 0 }
        found { print }
        END { exit !found }' "$ROOT/$1"
}

# as_plain_user COMMAND...: for checks of permissions, which root would pass. The command sees this
# folder as . and a copy of berth as ./berth.
as_plain_user() {
    cp "$BUILD/bin/berth" berth
    if ((EUID == 0)); then
        chmod o+x "$BATS_RUN_TMPDIR"
        setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
    else
        "$@"
    fi
}
