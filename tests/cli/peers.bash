# Comparing a context with plain dlopen, or with a native start.
# shellcheck disable=SC2154 # bats sets $output

PRELUDE=$(printf '#include <%s.h>\n' dlfcn math pthread signal stdio stdlib string unistd)

# build OUTPUT [FLAG...]: from the standard input, which is C++ if the name has "++". A .so is a
# library with that soname, and anything else a program.
build() {
    local out=$1 compiler=(cc -xc) kind=(-pie)
    shift
    [[ $out != *++* ]] || compiler=(c++ -xc++)
    [[ $out != *.so* ]] || kind=(-shared -fPIC "-Wl,-soname,${out##*/}")
    [[ $out != *.o ]] || kind=(-c)
    { echo "$PRELUDE" && cat; } >"$BATS_TEST_TMPDIR/source"
    "${compiler[@]}" -D_GNU_SOURCE -fno-builtin "${kind[@]}" "$BATS_TEST_TMPDIR/source" -xnone \
        -o "$out" -L. -Wl,--no-as-needed,-rpath,"$PWD" "$@"
}

# steps_host [FLAG...]: builds ./steps, from tests/fixtures/peers/steps.c.
steps_host() {
    host_program steps peers/steps.c -rdynamic -L. -Wl,--no-as-needed,-rpath,"$PWD" "$@"
}

# like_dlopen EXPECTED STEP...: both ways print that, with | between the lines.
like_dlopen() {
    local way
    for way in dlopen berth; do
        run -0 ./steps "$way" "${@:2}"
        equal "$way: ${output//$'\n'/|}" "$way: $1"
    done
}

# in_berth EXPECTED STEP...: for what dlopen does not do.
in_berth() {
    run -0 ./steps berth "${@:2}"
    equal "${output//$'\n'/|}" "$1"
}

# like_native EXPECTED COMMAND...: natively, as a process, in a context, and in one that is unloaded.
like_native() {
    local way
    contains "$(berth explain --context "$2")" "runs in a context"
    for way in "" "berth run" "berth run --context" "berth run --check-unload"; do
        # shellcheck disable=SC2086 # the way is several words, or none
        run -0 $way "${@:2}"
        equal "$way: ${output//$'\n'/|}" "$way: $1"
    done
}
