#!/usr/bin/env bats
# The benchmark works. What it measures is no concern of a test's.

load ../cli/common

@test "a row reports its peer, a ratio and a verdict that the status agrees with" {
    run "$BUILD/bench/bench" --cpu code
    contains "$output" 'dlopen' ' x (' 'must 1.05: '
    lacks "$output" 'reset'
    verdicts=$(grep -o 'must 1.05: [a-zA-Z]*' <<<"$output")
    if [[ $verdicts == *MISSED ]]; then
        equal "$status:${lines[-1]}" '1:Missed or failed: code'
    else
        equal "$status" 0
    fi
}

@test "an unknown row is refused with the list of rows" {
    run -2 "$BUILD/bench/bench" nonsense
    contains "$output" 'run-sqlite' 'nonsense is neither'
}
