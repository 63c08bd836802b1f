#!/busybox sh
# The first process of the machine that vm.py boots. The host's files become its root, read-only.
# It then runs each script that is named on its second serial port, and answers with the status.
set -e
/busybox mkdir -p /bin /host
/busybox --install -s /bin
for module in $(cat /modules/order); do insmod "/modules/$module.ko"; done

mount -t 9p -o ro,trans=virtio,msize=512000,cache=loose root /host
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t cgroup2 cgroup /host/sys/fs/cgroup
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run
mkdir -m 1777 /host/dev/shm /host/run/tmp /host/run/shared
mount -t 9p -o trans=virtio,msize=512000 shared /host/run/shared

export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run/tmp HOME=/run/tmp
exec /busybox switch_root /host /bin/sh -c '
    exec </dev/ttyS1 >/dev/ttyS1
    stty raw -echo
    echo ready
    while read -r job; do
        (cd "$(mktemp -d)" && chmod 777 . && sh -e "$job/script") </dev/null >"$job/out" 2>"$job/err"
        echo $?
    done'
