#!/usr/bin/env bats
# The samples that have no file of their own here.
# shellcheck disable=SC2154 # bats sets $stderr

load common

@test "words agrees with the text tools on a real licence" {
    text=/usr/share/common-licenses/GPL-3
    expected=$(tr -cs '[:alpha:]' '\n' <$text | tr '[:upper:]' '[:lower:]' | grep '.....' | sort | uniq -c |
        sort -k1,1nr -k2 | awk 'NR <= 4 { print $1, $2 }')
    run -0 berth run --check-unload -D limit=4 "$BUILD/samples/words" top $text
    equal "$(awk '{ print $1, $2 }' <<<"$output")" "$expected"
    printf 'Größe—größe, ÉTÉ\n' >text
    equal "$(berth run "$BUILD/samples/words" files text | tr -s ' ')" ' 3 2 text'
    run -1 berth run "$BUILD/samples/words" top absent
    contains "$output" 'absent: No such file'
}

@test "generate loads 100 modules from text, calls each, and shows that they are gone" {
    mkdir -p "$XDG_CONFIG_HOME/berth"
    printf '[loader source]\ncompiler = tcc\n' >"$XDG_CONFIG_HOME/berth/berth.ini"
    run -0 "$BUILD/samples/generate"
    equal "$output" "the squares of 1 to 100 add up to $((100 * 101 * 201 / 6))
modules mapped before the unload: 100
modules mapped after the unload: 0"
}

@test "plot draws each formula, and goes on after one that does not compile" {
    run -1 --separate-stderr berth run --check-unload "$ROOT/samples/plot/plot.c" <<<$'x +\n1/2 * x\nx^2'
    contains "$stderr" 'formula:' 'pow(x, 2)'
    [[ ${lines[0]} =~ ^\ +5\ \|\ +\*+$ ]]
    [[ ${lines[14]} =~ ^\ +-5\ \|\*+\ +$ ]]
    equal "$(tr -cd '*' <<<"$output" | wc -c)" 61
}

@test "the server runs from its folder as source, and stops on SIGTERM" {
    berth run -D port=0 --check-unload "$ROOT/samples/server" >out 3>&- &
    server=$!
    eventually grep -q listening out || signal_job TERM "$server"
    reply=$(curl -s --noproxy '*' "$(grep -o 'http:.*' out)" || true)
    signal_job TERM "$server"
    wait "$server"
    equal "$reply" 'Hello, request 1'
}
