/* A server whose three workers write what they are doing over their command line. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char *title;
static size_t room;

static void work_as(const char *text, clock_t until)
{
    while (clock() < until) {
        if (strcmp(title, text) != 0)
            strncpy(title, text, room);
    }
}

int main(int count, char **words)
{
    title = words[0];
    room = (size_t)(strchr(words[count - 1], '\0') - title);
    if (puts("ready") < 0 || fflush(stdout) || getchar() == EOF)
        return 1;
    work_as("titled: master", CLOCKS_PER_SEC / 10);
    for (int i = 0; i < 3; i++) {
        if (fork())
            continue;
        for (int step = 1; step <= 20; step++)
            work_as(step % 2 ? "titled: worker SELECT" : "titled: worker UPDATE",
                    step * CLOCKS_PER_SEC / 100);
        return 0;
    }
    while (wait(NULL) > 0)
        ;
    return 0;
}
