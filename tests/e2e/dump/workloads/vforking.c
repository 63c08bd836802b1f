/* Waits where no signal but SIGKILL reaches it: for a child of vfork() that never executes. */
#include <unistd.h>

int main(void)
{
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (vfork() == 0)
        _exit(write(STDOUT_FILENO, "ready\n", 6) > 0 && pause());
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    return 0;
}
