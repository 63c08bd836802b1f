"""An ordinary user, who needs no account on the machine.

The user and their sudo rule exist only in a mount namespace that each command gets for itself.
"""

import os
import pwd
import shutil
import stat

from support import JITLINE, execute

NAME = "jitline-test"
ENTER = """
for file in passwd group shadow sudoers; do mount --bind "$ROOM/etc/$file" "/etc/$file"; done
[ -z "$PACKAGES" ] || mount --bind -o ro "$PACKAGES" "$ROOM/packages"
cd "$HOME"
exec setpriv --reuid "$ID" --regid "$ID" --clear-groups sh -ec "$0"
"""


class User:
    def __init__(self, room):
        taken = {entry.pw_uid for entry in pwd.getpwall()}
        self.id = next(number for number in range(54321, 60000) if number not in taken)
        self.room, self.home = room, room / "home"
        self.path = f"{room}/bin:/usr/bin:/bin"
        for name in ("bin", "etc", "home", "packages"):
            (room / name).mkdir(mode=0o755)
        room.chmod(0o755)
        os.chown(self.home, self.id, self.id)
        # The checkout may be somewhere that only its owner can read.
        shutil.copy(JITLINE, room / "bin/jitline")
        accounts = f"root:x:0:0::/root:/bin/sh\n{NAME}:x:{self.id}:{self.id}::{self.home}:/bin/sh\n"
        (room / "etc/passwd").write_text(accounts)
        (room / "etc/group").write_text(f"root:x:0:\n{NAME}:x:{self.id}:\n")
        (room / "etc/shadow").write_text(f"root:*:19000::::::\n{NAME}:*:19000::::::\n")
        self.allow(f"{NAME} ALL=(root) NOPASSWD: {room}/bin/jitline")

    def allow(self, rule):
        sudoers = self.room / "etc/sudoers"
        defaults = (
            f'env_reset, use_pty, !fqdn, !syslog, secure_path="{self.room}/bin:/usr/bin:/bin"'
        )
        sudoers.write_text(f"Defaults {defaults}\n{rule}\n")
        sudoers.chmod(0o440)

    def shell(self, script, packages="", launch=execute, **options):
        env = {"ROOM": self.room, "HOME": self.home, "ID": self.id, "PACKAGES": packages}
        command = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", ENTER, script]
        return launch(*command, env=env | {"PATH": self.path, "TMPDIR": "/tmp"}, **options)

    def owns_privately(self, name):
        status = (self.home / name).stat()
        return (status.st_uid, stat.S_IMODE(status.st_mode)) == (self.id, 0o600)
