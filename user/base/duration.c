#include "base/duration.h"

#include <stdlib.h>
#include <string.h>

#include "base/containers.h"

bool duration_parse(const char *text, uint64_t *ns)
{
    static const struct {
        const char *suffix;
        double ns;
    } units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};

    char *end;
    double number = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(end, units[i].suffix) == 0 && number * units[i].ns < (double)INT64_MAX) {
            *ns = (uint64_t)(number * units[i].ns);
            return true;
        }
    }
    return false;
}
