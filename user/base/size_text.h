/* Bytes as people read them. */
#pragma once

#include <stdio.h>

struct size_text {
    char text[32];
};

/* Such as "512 kB", "2.4 MB" or "16 GB". */
static inline struct size_text size_text(double bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    struct size_text result;
    double amount = bytes / 1000;
    size_t unit = 0;
    for (; amount >= 999.5 && unit + 1 < sizeof(units) / sizeof(*units); unit++)
        amount /= 1000;
    snprintf(result.text, sizeof(result.text), "%.*f %s", amount < 9.95 && unit > 0, amount,
             units[unit]);
    return result;
}
