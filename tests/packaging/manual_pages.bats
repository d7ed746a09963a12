#!/usr/bin/env bats
# The manual pages, which the build makes from docs/ and the headers.
# shellcheck disable=SC2016 # backquotes are Markdown here

load ../cli/common

MAN=$BUILD/share/man

render() {
    groff -man -ww -Tutf8 -rLL=2000n -P-cbou "$@"
}

# Converts the standard input, after a title and a summary.
convert() {
    { printf '# Title\n\nx does things.\n\n## Part\n\n' && cat; } >page.md
    LC_ALL=C mawk -v page=x.1 -v version=1 -f "$ROOT/host/packaging/manual/markdown.awk" \
        -f "$ROOT/host/packaging/manual/roff.awk" page.md
}

words() {
    grep -oE '[A-Za-z0-9_]+' | tr '[:upper:]' '[:lower:]' | sort -u
}

@test "groff has no warning for any page, on a terminal or on paper" {
    for page in man1/berth.1 man3/libberth.3 man5/berth.ini.5; do
        for device in utf8 ascii ps; do
            run -0 groff -man -ww -z -T"$device" "$MAN/$page"
            equal "$output" ""
        done
    done
}

@test "man finds each page, and can index its summary" {
    for name in berth libberth berth.ini; do
        run -0 lexgrog "$(man -M "$MAN" -w "$name")"
        contains "$output" "\"$name - "
    done
}

@test "mawk and a strictly POSIX gawk make the same pages" {
    for awk in mawk 'gawk --posix'; do
        run -0 make -s -C "$ROOT" BUILD="$PWD/${awk% *}" AWK="$awk" \
            "$PWD/${awk% *}"/share/man/{man1/berth.1,man3/libberth.3,man5/berth.ini.5}
        equal "$output" ""
        diff -r "$MAN" "${awk% *}/share/man"
    done
}

@test "no word of the docs is lost, and no markup is left" {
    for pair in command.md:man1/berth.1 configuration.md:man5/berth.ini.5; do
        render "$MAN/${pair#*:}" >page
        # Left out on purpose: the title, the tables' headings and the targets of links.
        tac "$ROOT/docs/${pair%:*}" | sed -E '$d; /^\|-/,+1d; s/\]\([^)]*\)//g' | words >wanted
        grep -qx berth wanted
        equal "$(words <page | comm -13 - wanted)" ""
        run -1 grep -E '`|\*\*|\]\(|\\f[BR]' page
    done
}

@test "libberth(3) has every line of the headers' declarations and comments" {
    render "$MAN/man3/libberth.3" | tr -d '`/* \n' >page
    sed -E '/^(#(if|endif|include|pragma|define BERTH\w*_H$)|extern "C")/d; s/## //; s/[`/* ]//g; /^$/d' \
        "$BUILD"/include/*.h >lines
    grep -q berth_context_run lines
    text=$(<page)
    while IFS= read -r line; do
        [[ $text == *"$line"* ]] || equal "" "$line"
    done <lines
}

@test "text that means something to roff stays text" {
    lines=('.so /nowhere' "'br" 'a\fBb \" \\ c' '--flag ~ ^ "quoted"' 'é → 😀')
    { printf '%s\n\n' "${lines[@]}" && printf '%s\n' '```' "${lines[@]}" '```'; } | convert >x.1
    render x.1 >page
    for line in "${lines[@]}"; do
        equal "$(grep -cF -- " $line" page)" 2
    done
}

@test "lists, tables, links and markup across lines" {
    convert >x.1 <<'END'
- one **very
  bold** `[a](b)`
1. [`two`](other.md), [ls(1)](ls.md) and [here](#part)

| Key | Unit | Use |
|---|---|---|
| `a\|b` | | c |
END
    run -0 render x.1
    contains "$(tr -s ' \n' ' ' <<<"$output")" "NAME x - does things PART" \
        "• one very bold [a](b) 1. two (other.md), ls(1) and here a|b Unit: Use: c"
    grep -qF '\fBvery bold\fR' x.1
}

@test "a broken table or fence stops the build, with its line" {
    run -1 convert <<<$'| a | b |\n|---|---|\n| c |'
    contains "$output" "page.md:9: the row has another number of cells"
    run -1 convert <<<$'```\ntext'
    contains "$output" "the fence is never closed"
}
