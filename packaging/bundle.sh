#!/bin/sh
# Usage: bundle.sh PROGRAM DIRECTORY [LIBRARY...]
# Copies the program into DIRECTORY/bin, and into DIRECTORY/lib every library that it links, but
# for the C library's own. LIBRARY names more, which it loads at run time.
set -eu

program=$1 directory=$2
shift 2
mkdir -p "$directory/bin" "$directory/lib" "$directory/licenses"
install -s -m 755 "$program" "$directory/bin/jitline"

{
    ldd "$program" | awk '$2 == "=>" { print $3 }'
    for name; do "${CC:-cc}" -print-file-name="$name"; done
} | while read -r library; do
    case ${library##*/} in libc.so.* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.*) continue ;; esac
    soname=$(objdump -p "$library" | awk '$1 == "SONAME" { print $2 }')
    install -m 644 "$library" "$directory/lib/$soname"
    package=$(dpkg -S "*/$soname" 2>/dev/null | sed 's/:.*//; q')
    if [ -f "/usr/share/doc/$package/copyright" ]; then
        install -m 644 "/usr/share/doc/$package/copyright" "$directory/licenses/$package"
    fi
done
