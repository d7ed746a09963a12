#!/usr/bin/env bats
# What make test-debian13 refuses, before it fetches or mounts anything.

load ../cli/common

@test "it needs root, and leaves a folder alone that is not its own" {
    mkdir -p mine/berth
    touch mine/berth/precious
    if ((EUID == 0)); then
        unshare --mount true || skip "this system allows no mount namespace"
    fi
    run -1 "$ROOT/tests/packaging/debian-root" mine none.tar.gz test
    if ((EUID == 0)); then
        contains "$output" "neither empty nor a root"
    else
        contains "$output" "need root"
    fi
    equal "$(find mine -mindepth 1 -printf '%P ')" "berth berth/precious "
}
