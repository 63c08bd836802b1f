#!/bin/sh
# Finds out which system packages are missing. Packages go by their Debian names.
#
#   packages.sh check PACKAGE...     name the missing ones, and fail
#   packages.sh install PACKAGE...   install the missing ones
#   packages.sh locate TOOL          print the path of a bpftool or perf that works
set -eu
PATH=$PATH:/usr/sbin:/sbin

# Ubuntu's /usr/bin/perf and bpftool are wrappers that refuse to run unless the tools of the running
# kernel are installed, which a container or custom kernel cannot offer. Any version will do for us.
locate() {
    for tool in "$(command -v "$1")" /usr/lib/linux-tools/*/"$1"; do
        if "$tool" version >/dev/null 2>&1; then
            echo "$tool"
            return
        fi
    done
    return 1
}

has_command() { command -v "${1%% *}" >/dev/null; }
# CC and CPPFLAGS may each hold several words.
has_header() { echo "#include <$1>" | ${CC:-cc} ${CPPFLAGS:-} -M -x c - >/dev/null 2>&1; }

# Where clang keeps its runtimes varies, so try one.
links_fuzzer() {
    echo 'int LLVMFuzzerTestOneInput() { return 0; }' |
        ${CLANG:-clang} -fsanitize=fuzzer,address,undefined -x c - -o /dev/null 2>/dev/null
}

# Looks for the thing itself where it can, so that any distribution or a source build will do.
present() {
    case $1 in
    gcc) has_command "${CC:-cc}" ;;
    clang) has_command "${CLANG:-clang}" ;;
    llvm) has_command llvm-strip ;;
    g++) has_command c++ ;;
    nodejs) has_command node ;;
    default-jdk-headless) has_command jcmd ;;
    clang-format | clang-tidy | make | pkg-config | sudo) has_command "$1" ;;
    bpftool) locate "${BPFTOOL:-bpftool}" >/dev/null ;;
    linux-perf) locate perf >/dev/null ;;
    libc6-dev) has_header stdio.h ;;
    libbpf-dev) has_header bpf/libbpf.h ;;
    libcapstone-dev) has_header capstone/capstone.h ;;
    libclang-rt-dev) links_fuzzer ;;
    libdw-dev) has_header elfutils/libdw.h ;;
    libelf-dev) has_header libelf.h ;;
    libiberty-dev) has_header libiberty/demangle.h ;;
    libjansson-dev) has_header jansson.h ;;
    libminizip-dev) has_header minizip/unzip.h ;;
    libseccomp-dev) has_header seccomp.h ;;
    libsqlite3-dev) has_header sqlite3.h ;;
    libstb-dev) has_header stb/stb_ds.h ;;
    zlib1g-dev) has_header zlib.h ;;
    *) ! has_command dpkg-query || dpkg-query -W -f '${Status}\n' "$1" 2>/dev/null | grep -q 'ok installed' ;;
    esac
}

missing() {
    for package; do
        present "$package" || printf ' %s' "$package"
    done
}

offered() { LC_ALL=C apt-cache policy "$1" 2>/dev/null | grep -q 'Candidate: [0-9]'; }

# What this distribution calls the packages.
local_names() {
    for package; do
        case $package in
        bpftool | linux-perf)
            if ! offered "$package" && offered linux-tools-generic; then
                package=linux-tools-generic
            fi
            ;;
        libclang-rt-dev)
            # Older releases have only a name with a version, or keep the runtimes in clang itself.
            if ! offered "$package"; then
                package=libclang-rt-$(${CLANG:-clang} -dumpversion 2>/dev/null | cut -d. -f1)-dev
                offered "$package" || continue
            fi
            ;;
        python3-numba)
            # Some Ubuntu releases lack it. The wheel from PyPI then stands in.
            offered "$package" || continue
            ;;
        esac
        printf ' %s' "$package"
    done
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

check() {
    wanted=$(missing "$@")
    [ -z "$wanted" ] || fail "Cannot build jitline: packages are missing. On Debian or Ubuntu, run" \
        "    sudo apt-get install$(local_names $wanted)" "or 'make demo', which does that for you."
}

install() {
    wanted=$(missing "$@")
    [ -n "$wanted" ] || return 0
    has_command apt-get || fail "Install your distribution's equivalents of:$wanted"
    [ "$(id -u)" = 0 ] || has_command sudo || fail "As root, run: apt-get install$wanted"

    echo "Installing missing packages with apt-get, as root:$wanted"
    # One broken source should not stop us if the others have what we need.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=300 $(local_names $wanted)
}

case ${1:-} in
check | install | locate) "$@" ;;
*) fail "usage: $0 check|install PACKAGE... | locate TOOL" ;;
esac
