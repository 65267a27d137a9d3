#!/bin/sh
# with-libraries.sh SCRATCH COMMAND...: runs the command where the compiler finds the libraries that
# cuwhy needs. On Debian and Ubuntu, those that are missing are unpacked in SCRATCH, without root.
set -eu

scratch=$1
shift
compiler=${CC:-cc}
for tool in make "${compiler%% *}"; do
    if ! command -v "$tool" >/dev/null; then
        echo "Building cuwhy needs $tool, which is not on the PATH." >&2
        exit 1
    fi
done

has() {
    [ "$($compiler -print-file-name="$1")" != "$1" ]
}

missing=
for pair in jansson:libjansson-dev dw:libdw-dev elf:libelf-dev z:zlib1g-dev lzma:liblzma-dev \
    bz2:libbz2-dev zstd:libzstd-dev iberty:libiberty-dev ncursesw:libncurses-dev; do
    has "lib${pair%:*}.a" || missing="$missing ${pair#*:}"
done
has libstdc++.a || missing="$missing libstdc++-$($compiler -dumpversion)-dev"

if [ -z "$missing" ] || { has libjansson.so && has libdw.so && has libiberty.a &&
    has libncursesw.so && has libstdc++.so; }; then
    exec "$@"
fi
if ! command -v apt-get >/dev/null; then
    echo "Building cuwhy needs the development packages of elfutils, libiberty, Jansson, ncurses and libstdc++." >&2
    exit 1
fi

echo "Fetching, for this build only:$missing"
mkdir -p "$scratch/lists/partial" "$scratch/cache" "$scratch/packages"
(
    cd "$scratch/packages"
    set -- -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache"
    apt-get "$@" update
    # shellcheck disable=SC2086
    apt-get "$@" download $missing
    for package in *.deb; do
        dpkg-deb --extract "$package" .
    done
)
usr=$scratch/packages/usr
target=$($compiler -print-multiarch)
export C_INCLUDE_PATH="$usr/include:$usr/include/$target${C_INCLUDE_PATH:+:$C_INCLUDE_PATH}"
LIBRARY_PATH="$usr/lib/gcc/$target/$($compiler -dumpversion)${LIBRARY_PATH:+:$LIBRARY_PATH}"
export LIBRARY_PATH="$usr/lib/$target:$LIBRARY_PATH"
exec "$@"
