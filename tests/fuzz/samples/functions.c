/* Compiled in several ways into seeds, and never run. */
double sin(double);
void consume(void *memory);

static const double low[] = {1, 2}, high[] = {3, 4};
static const double *const rows[] = {low, high};

static inline double scaled(double x, int row)
{
    return x * 2.7 + rows[row & 1][row >> 1 & 1];
}

double wave(double x, int count) __asm__("_ZN1m4waveB2v1B3abcEd");

double wave(double x, int count)
{
    for (int i = 0; i < count; i++)
        x = sin(scaled(x, i));
    return x;
}

void grow(int size)
{
    char room[size];
    consume(room);
}

int choose(int which)
{
    int kept[4];
    consume(kept);
    switch (which) {
    case 0:
        return kept[0] + 1;
    case 1:
        return kept[1] * 3;
    case 2:
        return kept[2] / 5;
    case 3:
        return -kept[3];
    default:
        return 0;
    }
}
