#include "top/browser.h"

#include <string.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "top/terminal.h"

static const uint64_t windows_ns[] = {10 * NS_PER_S, 60 * NS_PER_S, FEED_HISTORY_NS};

static void leave_visit(struct browser *browser)
{
    struct visit visit = arrpop(browser->visits);
    free(visit.key);
    free(visit.name);
    free(visit.followed);
}

static void jump_to(struct browser *browser, enum level level)
{
    while (arrlen(browser->visits))
        leave_visit(browser);
    arrput(browser->visits, (struct visit){.level = level});
}

void browser_start(struct browser *browser, enum level level)
{
    browser->feed.window_ns = windows_ns[0];
    jump_to(browser, level);
}

void browser_free(struct browser *browser)
{
    while (arrlen(browser->visits))
        leave_visit(browser);
    arrfree(browser->visits);
    sheet_free(&browser->sheet);
    profile_free(browser->feed.profile);
    free(browser->message);
}

static void keep_cursor_shown(struct browser *browser, struct visit *visit)
{
    size_t count = arrlenu(browser->sheet.rows), rows = browser->rows ?: 1;
    if (visit->cursor >= count)
        visit->cursor = count ? count - 1 : 0;
    if (visit->cursor < visit->first_shown || visit->cursor >= visit->first_shown + rows) {
        bool above = visit->cursor < visit->first_shown;
        size_t margin = !visit->moved ? rows / 2 : above ? 0 : rows - 1;
        visit->first_shown = visit->cursor > margin ? visit->cursor - margin : 0;
    }
    if (visit->first_shown + rows > count)
        visit->first_shown = count > rows ? count - rows : 0;
}

void browser_update(struct browser *browser)
{
    const struct profile *profile = browser->feed.profile;
    sheet_free(&browser->sheet);
    if (!profile)
        return;
    /* A list of one row, "no container", is no place to start. */
    if (!browser->touched && profile->capture.wide)
        browser->visits->level =
            arrlen(profile->containers) > 1 ? LEVEL_CONTAINERS : LEVEL_PROCESSES;
    struct visit *visit = &arrlast(browser->visits);
    struct sheet_request request = {
        .level = visit->level,
        .ranking = browser->ranking,
        .each_process = browser->each_process,
        .mine = browser->mine,
        .search = visit->search,
        .window_ns = browser->feed.window_ns,
        .columns = browser->columns,
    };
    for (ptrdiff_t i = 1; i < arrlen(browser->visits); i++)
        request.chosen[browser->visits[i - 1].level] = browser->visits[i].key;
    browser->sheet = sheet_build(profile, &request);
    if (!visit->moved)
        visit->cursor = browser->sheet.hottest;
    array_each (row, browser->sheet.rows)
        if (visit->followed && row->key && strcmp(row->key, visit->followed) == 0)
            visit->cursor = (size_t)(row - browser->sheet.rows);
    keep_cursor_shown(browser, visit);
}

static void move_by(struct browser *browser, ptrdiff_t rows)
{
    struct visit *visit = &arrlast(browser->visits);
    ptrdiff_t count = arrlen(browser->sheet.rows), cursor = (ptrdiff_t)visit->cursor + rows;
    if (!count)
        return;
    visit->cursor = (size_t)(cursor < 0 ? 0 : cursor >= count ? count - 1 : cursor);
    visit->moved = true;
    free(visit->followed);
    visit->followed = xstrdup(browser->sheet.rows[visit->cursor].key);
    keep_cursor_shown(browser, visit);
}

static void release_cursor(struct visit *visit)
{
    free(visit->followed);
    visit->followed = NULL;
    visit->moved = false;
}

static void open_row(struct browser *browser)
{
    struct visit *visit = &arrlast(browser->visits);
    if (visit->level == LEVEL_LINES || !arrlen(browser->sheet.rows))
        return;
    move_by(browser, 0);
    const struct sheet_row *row = &browser->sheet.rows[visit->cursor];
    struct visit inner = {visit->level + 1, .key = xstrdup(row->key), .name = xstrdup(row->name)};
    arrput(browser->visits, inner);
}

static void go_back(struct browser *browser)
{
    enum level level = arrlast(browser->visits).level;
    if (arrlen(browser->visits) > 1)
        leave_visit(browser);
    else if (level > LEVEL_CONTAINERS)
        jump_to(browser, level - 1);
}

/* Takes over `text`. */
static void say(struct browser *browser, char *text)
{
    free(browser->message);
    browser->message = text ? plain_text(text, strlen(text)) : NULL;
    free(text);
}

/* A table is filtered, but source makes sense only whole: there, a search moves the cursor. */
static void find_line(struct browser *browser, size_t skip)
{
    struct visit *visit = &arrlast(browser->visits);
    size_t count = arrlenu(browser->sheet.rows);
    if (visit->level != LEVEL_LINES || !*visit->search)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t row = (visit->cursor + skip + i) % count;
        if (strcasestr(browser->sheet.rows[row].name, visit->search)) {
            move_by(browser, (ptrdiff_t)row - (ptrdiff_t)visit->cursor);
            return;
        }
    }
    say(browser, xasprintf("No line has '%s'.", visit->search));
}

static void type(struct browser *browser, int key)
{
    struct visit *visit = &arrlast(browser->visits);
    size_t length = strlen(visit->search);
    browser->typing = key != PRESS_ENTER && key != PRESS_ESCAPE;
    if (key == PRESS_ENTER) {
        find_line(browser, 0);
        return;
    }
    if (key == PRESS_ESCAPE)
        length = 0;
    else if (key >= ' ' && key < PRESS_NONE && length + 1 < SEARCH_SIZE)
        visit->search[length++] = (char)key;
    /* A whole UTF-8 character. */
    while (key == PRESS_BACKSPACE && length && (visit->search[--length] & 0xc0) == 0x80)
        ;
    visit->search[length] = '\0';
    if (visit->level != LEVEL_LINES)
        release_cursor(visit);
}

static void save(struct browser *browser)
{
    struct error err;
    uint64_t length;
    if (feed_save(&browser->feed, browser->output, &length, &err) < 0)
        say(browser, xasprintf("Not saved: %s", err.message));
    else
        say(browser, xasprintf("Saved %.0f s. Read it with: jitline report %s",
                               (double)length / NS_PER_S, browser->output));
}

static void next_window(struct feed *feed)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(windows_ns) && windows_ns[i] != feed->window_ns)
        i++;
    feed->window_ns = windows_ns[(i + 1) % COUNT_OF(windows_ns)];
    if (!feed->paused && !feed->ended)
        feed_read(feed);
}

static void toggle_pause(struct feed *feed)
{
    feed->paused = !feed->paused;
    feed_read(feed);
}

/* Returns whether `key` is one that moves the cursor. */
static bool press_to_move(struct browser *browser, int key)
{
    ptrdiff_t page = (ptrdiff_t)browser->rows, all = arrlen(browser->sheet.rows);
    const ptrdiff_t moves[][2] = {
        {PRESS_UP, -1},     {'k', -1},   {PRESS_DOWN, 1},  {'j', 1},   {PRESS_PAGE_UP, -page},
        {PRESS_HOME, -all}, {'g', -all}, {PRESS_END, all}, {'G', all}, {PRESS_PAGE_DOWN, page},
    };
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        if (moves[i][0] == key) {
            move_by(browser, moves[i][1]);
            return true;
        }
    }
    return false;
}

static void press_command(struct browser *browser, int key)
{
    struct visit *visit = &arrlast(browser->visits);
    switch (key) {
    case PRESS_ENTER:
    case PRESS_RIGHT:
    case 'l':
        open_row(browser);
        break;
    case PRESS_ESCAPE:
        if (*visit->search)
            *visit->search = '\0';
        else
            go_back(browser);
        break;
    case PRESS_LEFT:
    case PRESS_BACKSPACE:
    case 'h':
        go_back(browser);
        break;
    case '1':
    case '2':
    case '3':
        jump_to(browser, (enum level)(key - '1'));
        break;
    case 's':
        do
            browser->ranking = (browser->ranking + 1) % RANKING_COUNT;
        while (browser->ranking == RANK_TOTAL && visit->level < LEVEL_FUNCTIONS);
        if (visit->level != LEVEL_LINES)
            release_cursor(visit);
        break;
    case 'e':
        browser->each_process = !browser->each_process;
        if (visit->level == LEVEL_PROCESSES)
            release_cursor(visit);
        break;
    case '/':
        *visit->search = '\0';
        browser->typing = true;
        break;
    case 'n':
        find_line(browser, 1);
        break;
    case 'p':
    case ' ':
        toggle_pause(&browser->feed);
        break;
    case 't':
        next_window(&browser->feed);
        break;
    case 'w':
        save(browser);
        break;
    default:
        browser->helping = key == '?';
    }
}

bool browser_press(struct browser *browser, int key)
{
    if (key == PRESS_OTHER)
        return true;
    browser->touched = true;
    say(browser, NULL);
    if (browser->helping)
        browser->helping = false;
    else if (browser->typing)
        type(browser, key);
    else if (key == 'q')
        return false;
    else if (press_to_move(browser, key))
        return true;
    else
        press_command(browser, key);
    browser_update(browser);
    return true;
}
