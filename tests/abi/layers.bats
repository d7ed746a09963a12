#!/usr/bin/env bats
# The layers of libberth, as docs/architecture.md gives them.

load ../cli/common

check_layers() {
    "$ROOT/tests/abi/layers" "$@"
}

# object PATH DEFINED USED
object() {
    mkdir -p "$(dirname "objects/$1")"
    echo "extern int $3; int *$2 = &$3;" | cc -xc -c - -o "objects/$1"
}

@test "no folder imports from a later one, and no cycle joins more than eight files" {
    # Only the objects of today's sources, since the build folder may have older ones.
    mkdir objects
    while read -r source; do
        install -D "$BUILD/obj/bootstrap/$source.o" "objects/$source.o"
    done < <(find "$ROOT/bootstrap" -name '*.[cS]' -not -path '*/audit/*' \
        \( -not -path '*/arch/*/*' -o -path "*/arch/$PROCESSOR/*" \) -printf '%P\n')
    check_layers objects
}

@test "bootstrap has no loose source" {
    equal "$(find "$ROOT/bootstrap" -maxdepth 1 -type f -printf '%P\n' | LC_ALL=C sort | xargs)" \
        "berth.h berth.hpp berth_app.h libberth.map"
}

@test "only arch/ has assembly or names the processor's registers and relocations" {
    run -1 grep -rlE 'R_(X86_|AARCH)64|__(x86_|aarch)64__|mmintrin|platform/x86|REG_R[A-Z]+|uc_mcontext|__asm__ volatile' \
        "$ROOT"/{bootstrap,config,host,loaders} --exclude-dir=arch
    equal "$(find "$ROOT/bootstrap" -name '*.S' -not -path '*/arch/*')" ""
}

@test "no variable is shared between files" {
    run -0 objdump -t "$BUILD"/obj/bootstrap/*/*.c.o "$BUILD"/obj/bootstrap/*/*/*.c.o
    contains "$output" berth_error
    # Assembly uses these.
    run -1 grep -E ' g .* \.t?(bss|data)(\.rel(\.local)?)?\s.* [a-z_]+$' \
        < <(grep -vE ' (caller_aside|latest_system_call|next_any_call|vector_width)$' <<<"$output")
}

@test "the check notices an import from a later layer, a loose source, a hook's import and a cycle" {
    object base/low.o low high
    object run/high.o high other
    run -1 check_layers objects
    equal "$output" "base/low.o imports high from a later layer, in run/high.o"

    rm -r objects
    object loose.o a b
    run -1 check_layers objects
    equal "$output" "loose.o lies in no layer"

    rm -r objects
    object hooks/a.o a_hooks b_hooks
    object hooks/b.o b_hooks other
    run -1 check_layers objects
    contains "$output" "from a family of hooks"

    rm -r objects
    for i in {0..8}; do
        object "image/$i.o" "v$i" "v$(((i + 1) % 9))"
    done
    run -1 check_layers objects
    contains "$output" "a cycle joins 9 files"
}
