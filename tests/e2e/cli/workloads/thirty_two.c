/* A 32-bit program that needs no 32-bit C library. It spins, and exits with 7. */
static volatile unsigned sink;

__attribute__((noinline)) static void spin_in_32_bits(void)
{
    for (unsigned i = 0; i < 500000000; i++)
        sink += i;
}

void _start(void) // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
    spin_in_32_bits();
    __asm__ volatile("int $0x80" : : "a"(1), "b"(7));
}
