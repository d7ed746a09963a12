#!/usr/bin/env bats
# The manual pages, which the build makes from docs/ and the headers.
# shellcheck disable=SC2016 # backquotes are Markdown here

load ../cli/common

MAN=$BUILD/share/man
PAGES=(command.md:man1/berth.1 embedding.md:man3/libberth.3 configuration.md:man5/berth.ini.5
    loaders.md:man7/berth-loaders.7 packs.md:man7/berth-pack.7)

render() {
    groff -t -man -Tutf8 -rLL=2000n -rHY=0 -P-cbou "$@"
}

words() {
    grep -oE '[A-Za-z0-9_]+' | tr '[:upper:]' '[:lower:]' | sort -u
}

@test "man finds each page, shows it without a warning, and can index its summary" {
    for name in berth libberth berth.ini berth-loaders berth-pack; do
        run -0 lexgrog "$(man -M "$MAN" -w "$name")"
        contains "$output" "\"$name - "
        equal "$(MANWIDTH=100 man -M "$MAN" --warnings "$name" 2>&1 >/dev/null)" ''
    done
}

@test "no word of the docs is lost, and no markup is left" {
    for pair in "${PAGES[@]}"; do
        render "$MAN/${pair#*:}" >page
        # Left out on purpose: the title, the languages of code and the targets of links.
        sed -E '1d; /^```/d; s/\]\([^)]*\)//g' "$ROOT/docs/${pair%:*}" | words >wanted
        grep -qx berth wanted
        equal "$(words <page | comm -13 - wanted)" ""
        run -1 grep -E '```|\]\([a-z]*\.md|\\f[BR]' page
    done
}

@test "libberth(3) has every function of the library" {
    render "$MAN/man3/libberth.3" | words >page
    nm -D --defined-only "$BUILD/lib/libberth.so" | grep -o 'berth_[a-z_]*' | sort -u >functions
    grep -q berth_context_run functions
    equal "$(comm -13 page functions)" ''
}

@test "a plain make does without the converter" {
    mkdir tools
    ln -s /usr/bin/* tools
    rm tools/lowdown
    PATH=$PWD/tools run -0 make -n -C "$ROOT" BUILD="$PWD/build" all
    contains "$output" bin/berth
    lacks "$output" man-page
}
