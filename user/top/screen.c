/*
 *   jitline top   all processes   paused      what is profiled, and how it is shown
 *   0.98 of 2 CPUs in the last 10 s …         the totals of what has been opened
 *   web › python app.py [31] › functions      the way here
 *      CPUs   user    sys   function
 *      …
 *   Enter open   ← back …                     the keys, a search, or a message
 */
#include "top/screen.h"

#include <string.h>

#include "base/columns.h"
#include "base/containers.h"
#include "base/plain_text.h"
#include "top/terminal.h"

#define BOLD(text) "\033[1m" text "\033[0m"
#define DIM(text) "\033[2m" text "\033[0m"

enum {
    ROW_STATUS,
    ROW_TOTALS,
    ROW_PATH,
    ROW_HEADING,
    ROW_FIRST,
};

static const char *const help[] = {
    BOLD("  ↑ ↓ k j") "           move; also PgUp, PgDn, Home and End",
    BOLD("  Enter → l") "         open: container, process, function, lines",
    BOLD("  ← Esc h") "           go back",
    BOLD("  1 2 3") "             all containers, all processes, all functions",
    BOLD("  s") "                 sort by CPU, user, sys, total or name",
    BOLD("  /") "                 search; Esc clears it, and n finds the next line",
    BOLD("  p Space") "           pause the view; sampling goes on",
    BOLD("  t") "                 show the last 10 seconds, minute or 10 minutes",
    BOLD("  w") "                 save the last 10 minutes as a recording",
    BOLD("  q") "                 quit",
    "",
    "  CPUs is how many were kept busy. Percentages are of what you have opened.",
};

/* Takes over `text`. */
static void draw(int row, char *text)
{
    terminal_draw(row, text, false);
    free(text);
}

/* As plain text of at most `limit` columns. */
static char *shortened(const char *text, size_t limit)
{
    char *plain = plain_text(text, strlen(text));
    if (columns_of(plain) <= limit)
        return plain;
    char *cut = xasprintf("%.*s…", (int)columns_prefix(plain, limit ? limit - 1 : 0), plain);
    free(plain);
    return cut;
}

static void draw_status(const struct browser *browser)
{
    static const char *const rankings[] = {"CPU", "user", "sys", "total", "name"};
    const struct feed *feed = &browser->feed;
    unsigned seconds = (unsigned)(feed->window_ns / NS_PER_S);
    char *title = shortened(browser->title, browser->columns / 3);
    draw(ROW_STATUS, xasprintf(BOLD("%s") "   " DIM("%u %s window   by %s") "   \033[1;31m%s",
                               title, seconds < 60 ? seconds : seconds / 60,
                               seconds < 60 ? "s" : "min", rankings[browser->ranking],
                               feed->ended    ? "sampling has ended"
                               : feed->paused ? "paused"
                                              : ""));
    free(title);
}

static void draw_path(const struct browser *browser)
{
    static const char *const levels[] = {"containers", "processes", "functions", "lines"};
    const struct visit *here = &arrlast(browser->visits);
    char *path = xstrdup("");
    for (ptrdiff_t i = 1; i < arrlen(browser->visits); i++) {
        char *name =
            shortened(browser->visits[i].name, browser->columns / arrlenu(browser->visits));
        char *longer = xasprintf("%s%s › ", path, name);
        free(name);
        free(path);
        path = longer;
    }
    char *search = plain_text(here->search, strlen(here->search));
    draw(ROW_PATH, xasprintf("%s" BOLD("%s") "%s%s", path, levels[here->level],
                             *search ? "   /" : "", search));
    free(search);
    free(path);
}

static void draw_sheet(const struct browser *browser)
{
    const struct sheet *sheet = &browser->sheet;
    const struct visit *here = &arrlast(browser->visits);
    if (sheet->heading)
        terminal_draw(ROW_HEADING, sheet->heading, false);
    for (size_t i = 0; i < browser->rows && here->first_shown + i < arrlenu(sheet->rows); i++)
        terminal_draw(ROW_FIRST + (int)i, sheet->rows[here->first_shown + i].text,
                      here->first_shown + i == here->cursor);
    if (arrlen(sheet->rows))
        return;
    terminal_draw(ROW_FIRST,
                  !browser->feed.profile ? "  Waiting for the first samples."
                  : *here->search        ? "  Nothing matches. Esc clears the search."
                                         : "  No samples in this window. Press t for a longer one.",
                  false);
}

static void draw_last_row(const struct browser *browser)
{
    int row = terminal_rows() - 1;
    const char *search = arrlast(browser->visits).search;
    char *plain = plain_text(search, strlen(search));
    if (browser->helping)
        terminal_draw(row, DIM("Any key returns."), false);
    else if (browser->typing)
        draw(row, xasprintf("Search: %s_", plain));
    else if (browser->message)
        draw(row, xasprintf(BOLD("%s"), browser->message));
    else
        terminal_draw(row,
                      DIM("Enter open  ← back  s sort  / search  p pause  t window  w save  "
                          "? help  q quit"),
                      false);
    free(plain);
}

void screen_draw(struct browser *browser)
{
    size_t rows = terminal_rows() > ROW_FIRST ? (size_t)terminal_rows() - ROW_FIRST - 1 : 0;
    size_t columns = (size_t)terminal_columns();
    if (rows != browser->rows || columns != browser->columns) {
        browser->rows = rows;
        browser->columns = columns;
        browser_update(browser);
    }
    terminal_clear();
    draw_status(browser);
    terminal_draw(ROW_TOTALS, browser->sheet.totals ?: "", false);
    if (browser->helping) {
        for (size_t i = 0; i < COUNT_OF(help) && i <= rows; i++)
            terminal_draw(ROW_HEADING + (int)i, help[i], false);
    } else {
        draw_path(browser);
        draw_sheet(browser);
    }
    if (terminal_rows() > ROW_FIRST)
        draw_last_row(browser);
    terminal_show();
}
