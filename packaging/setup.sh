#!/bin/sh
# Installs what building and testing need, on Debian and Ubuntu. Elsewhere it names the packages.
# With --lint, also what `make lint` needs. With --all, also the programs without which some tests
# are skipped; those bring a browser and Slurm's daemons.
set -eu

packages="gcc g++ binutils libc6-dev libdw-dev libelf-dev zlib1g-dev liblzma-dev libbz2-dev
libzstd-dev libjansson-dev libncurses-dev libcmocka-dev python3 python3-pytest python3-pytest-xdist
scdoc libiberty-dev"
linters="clang-format clang-tidy python3-venv"
others="clang libclang-rt-dev valgrind chromium libdevel-nytprof-perl openmpi-bin slurmctld slurmd
slurm-client munge iproute2 zsh bash-completion pkg-config tmux"
lacks_promtool=
case "${1-}" in
"") ;;
--lint) packages="$packages $linters" ;;
--all)
    # Python's own tests come in a package that is named for its version.
    suite=$(apt-cache -n search '^libpython3\.[0-9]+-testsuite$' 2>/dev/null | cut -d' ' -f1)
    packages="$packages $linters $others $suite"
    command -v promtool >/dev/null || lacks_promtool=yes
    ;;
*)
    echo "usage: $0 [--lint | --all]" >&2
    exit 2
    ;;
esac

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    cat <<END
This is not Debian or Ubuntu, so nothing was installed. cuwhy needs a C and a C++ compiler, and the
development packages of elfutils (libdw, libelf), zlib, xz, bzip2, zstd, libiberty, Jansson and ncurses.
Its tests need cmocka and pytest. On Fedora:

    dnf install gcc gcc-c++ elfutils-devel binutils-devel jansson-devel ncurses-devel libcmocka-devel python3-pytest
END
    exit 0
fi

missing=
for package in $packages; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing$lacks_promtool" ] || exit 0

as_root=
if [ "$(id -u)" != 0 ]; then
    if ! command -v sudo >/dev/null; then
        [ -n "$missing" ] || exit 0 # the one test of promtool is skipped
        echo "Packages are missing. As root, run: apt-get install$missing" >&2
        exit 1
    fi
    as_root=sudo
fi
echo "Installing:$missing${lacks_promtool:+ promtool}"
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing

# Before Debian 13, promtool comes with Prometheus, whose package would start a server. So the one
# program is taken out of the package.
[ -n "$lacks_promtool" ] || exit 0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus
dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
$as_root install usr/bin/promtool /usr/local/bin/
