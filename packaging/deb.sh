#!/bin/sh
# Usage: deb.sh TREE VERSION OUTPUT
# Makes a Debian package of a tree that `make install` filled.
set -eu

tree=$(realpath "$1") version=$2 output=$3
strip "$tree/usr/bin/jitline"
gzip -9nf "$tree"/usr/share/man/man1/*.1

# dpkg-shlibdeps insists on a source package's layout.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/debian" && : >"$scratch/debian/control"
linked=$(cd "$scratch" && dpkg-shlibdeps -O "$tree/usr/bin/jitline" 2>/dev/null | sed 's/^[^=]*=//')
capstone=$(dpkg -S "$(realpath "$("${CC:-cc}" -print-file-name=libcapstone.so)")" | sed 's/:.*//')

mkdir -p "$tree/DEBIAN"
cat >"$tree/DEBIAN/control" <<END
Package: jitline
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The jitline project
Section: devel
Priority: optional
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: $linked, $capstone
Recommends: libncursesw6, libcurl4 | libcurl4t64, sudo
Suggests: python3
Description: sampling profiler that shows the true lines of Numba code
 jitline samples stacks in the kernel with eBPF, names JIT code, and prints
 source annotated line by line with user and sys time.
END
dpkg-deb --root-owner-group --build "$tree" "$output"
