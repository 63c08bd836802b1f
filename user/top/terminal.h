/* The whole screen and the keyboard. ncursesw is loaded here, so no other command pays for it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "report/text/cells.h"

/* Other keys are their bytes. */
enum press {
    PRESS_NONE = 256,
    PRESS_UP,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_ESCAPE,
    PRESS_BACKSPACE,
    PRESS_OTHER, /* or a change of size */
};

/* Finds out whether terminal_open() will work, and leaves the screen alone. */
int terminal_check(struct error *err);
void terminal_open(void);
void terminal_close(void);

int terminal_rows(void);
int terminal_columns(void);

void terminal_clear(void);

/* A highlighted row is so from edge to edge, and shows no styles. */
void terminal_start_row(int row, bool highlighted);

/* Adds to that row. `text` must be safe to print. What does not fit is cut off. */
void terminal_put(enum style style, const char *text);

void terminal_show(void);

/* Does not wait. */
int terminal_read_key(void);
