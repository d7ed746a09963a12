#!/usr/bin/env bats
# The examples that the README and the guides show.

load common

# save PAGE NAME...: the files that the page shows.
save() {
    for name in "${@:2}"; do
        code=$(example "$1" "$name")
        echo "$code" >"$name"
    done
}

# Types the page's console blocks, and compares what appears with what they show.
replay() {
    awk '/^```/ { inside = $0 == "```console"; next } inside' "$ROOT/$1" >../shown
    grep -q '^\$ ' ../shown
    sed -n 's/^\$ //p' ../shown | while IFS= read -r command; do
        echo "\$ $command"
        bash -eo pipefail -c "$command" </dev/null 2>&1 || echo "failed with status $?"
    done | diff ../shown -
}

# bats test_tags=kernel
@test "the README" {
    ln -s "$ROOT/samples" samples
    ln -s "$BUILD" build
    save README.md berth.ini vendor.c
    replay README.md
}

@test "writing programs" {
    save docs/programs.md hello.c greet.c
    replay docs/programs.md
}

@test "packs" {
    replay docs/packs.md
}

@test "writing loaders" {
    save docs/loaders.md variant.c berth.ini
    CPATH=$BUILD/include replay docs/loaders.md
    example docs/loaders.md '[loader store]' >berth.ini
    cp "$BUILD/samples/store.so" .
    for version in 9 10; do
        module packages/geo/1.$version/libgeo.so.1 "int main(void) { return $version; }"
    done
    run -9 berth run libgeo.so.1
}

@test "the shell's session" {
    ln -s "$ROOT/samples" samples
    example docs/command.md 'berth> ' >session
    run -0 berth shell < <(sed -n 's/^berth> //p' session)
    equal "$output" "$(grep -v '^berth> ' session)"
}

@test "the examples of berth.ini are valid" {
    for first_line in '[app]' '[loader vendor]' '[loader source]'; do
        example docs/configuration.md "$first_line" >berth.ini
        contains "$(berth config)" "$first_line"
    done
}

@test "the manual and --help have the same options" {
    equal "$(grep '^| `-' "$ROOT/docs/command.md" | cut -d'|' -f2 | grep -oE -- '--[a-z-]+' | sort)" \
        "$(for command in run explain config shell pack; do berth $command --help; done |
            grep -E '^ +-' | grep -oE -- '--[a-z-]+' | sort -u)"
}
