#!/usr/bin/env bash
# Run the slow checks of slotctl and the packages: stock, guide, release, clone; by default all
set -euo pipefail
source scripts/lib/toolchain.sh
source scripts/lib/boinc.sh

# A rehearsal exposes the stock wrapper's failures.
check_stock() {
    need_boinc_client
    STOCK_WRAPPER=$(need_stock_wrapper)
    export STOCK_WRAPPER
    ./dev build slotctl_test
    build/tests/bin/slotctl_test '[stock]'
}

# The administrator's guide, word for word, against a real server and client.
check_guide() {
    local steps
    steps=$(awk '/^```/ { inside = $0 == "```sh"; next } inside' docs/admin-guide.md)
    need_packages procps
    ./dev build standin
    # shellcheck disable=SC2016
    ./dev server timeout 1800 bash -euxo pipefail -c "$steps"$'\n''bash "$0/tests/slotctl/after_guide.sh" "$0/build/standin"' "$PWD"
}

check_release() {
    ./dev release linux
    (cd build/release && sha256sum --check SHA256SUMS)
    bash tests/slotctl/installation_test.sh --archive build/release/*linux*.tar.gz
    bash tests/slotctl/installation_test.sh --deb build/release/*.deb
}

# The last commit builds and installs from nothing.
check_clone() {
    need_toolchain
    bash tests/slotctl/installation_test.sh --clone "file://$PWD"
}

(($#)) || set -- stock guide release clone
for name; do
    declare -F "check_$name" >/dev/null || { echo "usage: ./dev acceptance [stock] [guide] [release] [clone]" >&2 && exit 2; }
    "check_$name"
    echo "acceptance: $name passed"
done
