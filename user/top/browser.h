/* Where the user is in `top`, and what each key does. screen.h draws it. */
#pragma once

#include "top/feed.h"
#include "top/sheet.h"

enum {
    SEARCH_SIZE = 80
};

/* A level, with the rows that led to it. */
struct visit {
    enum level level;
    char *key, *name; /* of the row that was opened in the visit before; NULL in the first */
    char *followed;   /* the key of the row under the cursor, once the user has moved it */
    bool moved;
    size_t cursor, first_shown;
    char search[SEARCH_SIZE];
};

/* Fill in the first four and the feed's directory, then call browser_start(). */
struct browser {
    const char *title;
    const char *output; /* where a recording is saved */
    const char **mine;  /* see query.h */
    struct feed feed;

    struct visit *visits; /* an stb_ds array; the last is shown */
    struct sheet sheet;
    enum ranking ranking;
    bool each_process;
    size_t rows, columns; /* of the sheet on the screen */
    bool touched;         /* a key has been pressed */
    bool typing, helping;
    char *message; /* plain text, until the next key; or NULL */
};

void browser_start(struct browser *browser, enum level level);
void browser_free(struct browser *browser);

/* Builds the sheet again, after the feed or the size has changed. */
void browser_update(struct browser *browser);

/* Takes a key from terminal_read_key(). Returns false to quit. */
bool browser_press(struct browser *browser, int key);
