/*
 * A loop whose slow instructions have no line, and lie just after code that never runs. It needs
 * clang, whose assembler keeps line 0.
 */
#include "spend.h"

#define TEXT(number) #number
#define ON_LINE(number) ".loc 1 " TEXT(number) "\n"
#define HERE ON_LINE(__LINE__)
#define DIVIDE ON_LINE(0) "xor %%edx, %%edx; or $-1, %%rax; div %%rsi\n"

WHOLE static void divide(long turns)
{
    __asm__ volatile(HERE "1: test %0, %0; jnz 2f\n"          // always taken
                     HERE "nop\n"                             // @never
                          "2:" DIVIDE "test %0, %0; jnz 3f\n" // a block with no line at all
                     HERE "nop\n"                             // @nor
                          "3:" DIVIDE                         // a block with a line further on
                              HERE "jmp 4f\n"                 // @block
                     HERE "4: dec %0; jnz 1b\n"               // @loop
                     : "+r"(turns)
                     : "S"(7L)
                     : "rax", "rdx");
}

int main(void)
{
    SPEND(0.5, 1)
    {
        divide(100000);
    }
    return 0;
}
