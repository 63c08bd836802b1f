#!/bin/sh
# vm.sh DIRECTORY: leaves there Debian's newest 6.1 kernel, and an initramfs for tests/support/vm.py.
set -eu
init=$(realpath "$(dirname "$0")/../tests/support/vm_init.sh")
# In the order of loading: what it takes to mount the host's files.
modules="virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci netfs fscache
    9pnet 9pnet_virtio 9p"

newest() { apt-cache pkgnames linux-image-6.1.0- | grep -E '0-[0-9]+-amd64$' | sort -V | tail -n 1; }
package=$(newest)
[ -n "$package" ] || { echo "apt offers no Debian 6.1 kernel here." >&2; exit 1; }

rm -rf "$1"
mkdir -p "$1/package" "$1/initramfs/modules"
cd "$1"
echo "Unpacking $package into $1"
apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" busybox-static
dpkg-deb -x busybox-static*.deb package
dpkg-deb --fsys-tarfile linux-image*.deb |
    tar -x -C package --wildcards '*/vmlinuz-*' '*/virtio/*' '*/9p/*' '*/netfs/*' '*/fscache/*'

for module in $modules; do
    find package -name "$module.ko" -exec cp {} initramfs/modules \;
    echo "$module" >>initramfs/modules/order
done
cp package/bin/busybox initramfs/busybox
install "$init" initramfs/init
(cd initramfs && find . | ./busybox cpio -o -H newc -R 0:0 2>/dev/null) >initramfs.cpio
cp package/boot/vmlinuz-* vmlinuz
rm -r package initramfs ./*.deb
