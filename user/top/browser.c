#include "top/browser.h"

#include <string.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "top/terminal.h"

static const uint64_t windows_ns[] = {10 * NS_PER_S, 60 * NS_PER_S, FEED_HISTORY_NS};

static void leave_place(struct browser *browser)
{
    struct place place = arrpop(browser->places);
    free(place.key);
    free(place.name);
    free(place.followed);
}

static void jump_to(struct browser *browser, enum level level)
{
    while (arrlen(browser->places))
        leave_place(browser);
    arrput(browser->places, (struct place){.level = level});
}

void browser_start(struct browser *browser, enum level level)
{
    browser->feed.window_ns = windows_ns[0];
    jump_to(browser, level);
}

void browser_free(struct browser *browser)
{
    while (arrlen(browser->places))
        leave_place(browser);
    arrfree(browser->places);
    sheet_free(&browser->sheet);
    profile_free(browser->feed.profile);
    free(browser->message);
}

static void keep_cursor_shown(struct browser *browser, struct place *place)
{
    size_t count = arrlenu(browser->sheet.rows), rows = browser->rows ?: 1;
    if (place->cursor >= count)
        place->cursor = count ? count - 1 : 0;
    if (place->cursor < place->first_shown || place->cursor >= place->first_shown + rows) {
        bool above = place->cursor < place->first_shown;
        size_t margin = !place->moved ? rows / 2 : above ? 0 : rows - 1;
        place->first_shown = place->cursor > margin ? place->cursor - margin : 0;
    }
    if (place->first_shown + rows > count)
        place->first_shown = count > rows ? count - rows : 0;
}

void browser_update(struct browser *browser)
{
    const struct profile *profile = browser->feed.profile;
    sheet_free(&browser->sheet);
    if (!profile)
        return;
    /* A list of one row, "no container", is no place to start. */
    if (!browser->touched && profile->capture.wide)
        browser->places->level =
            arrlen(profile->containers) > 1 ? LEVEL_CONTAINERS : LEVEL_PROCESSES;
    struct place *place = &arrlast(browser->places);
    struct sheet_request request = {
        .level = place->level,
        .ranking = browser->ranking,
        .search = place->search,
        .window_ns = browser->feed.window_ns,
        .columns = browser->columns,
    };
    for (ptrdiff_t i = 1; i < arrlen(browser->places); i++)
        request.chosen[browser->places[i - 1].level] = browser->places[i].key;
    browser->sheet = sheet_build(profile, &request);
    if (!place->moved)
        place->cursor = browser->sheet.hottest;
    array_each (row, browser->sheet.rows)
        if (place->followed && row->key && strcmp(row->key, place->followed) == 0)
            place->cursor = (size_t)(row - browser->sheet.rows);
    keep_cursor_shown(browser, place);
}

static void move_by(struct browser *browser, ptrdiff_t rows)
{
    struct place *place = &arrlast(browser->places);
    ptrdiff_t count = arrlen(browser->sheet.rows), cursor = (ptrdiff_t)place->cursor + rows;
    if (!count)
        return;
    place->cursor = (size_t)(cursor < 0 ? 0 : cursor >= count ? count - 1 : cursor);
    place->moved = true;
    free(place->followed);
    place->followed = xstrdup(browser->sheet.rows[place->cursor].key);
    keep_cursor_shown(browser, place);
}

static void release_cursor(struct place *place)
{
    free(place->followed);
    place->followed = NULL;
    place->moved = false;
}

static void open_row(struct browser *browser)
{
    struct place *place = &arrlast(browser->places);
    if (place->level == LEVEL_LINES || !arrlen(browser->sheet.rows))
        return;
    move_by(browser, 0);
    const struct sheet_row *row = &browser->sheet.rows[place->cursor];
    struct place inner = {place->level + 1, .key = xstrdup(row->key), .name = xstrdup(row->name)};
    arrput(browser->places, inner);
}

static void go_back(struct browser *browser)
{
    enum level level = arrlast(browser->places).level;
    if (arrlen(browser->places) > 1)
        leave_place(browser);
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
    struct place *place = &arrlast(browser->places);
    size_t count = arrlenu(browser->sheet.rows);
    if (place->level != LEVEL_LINES || !*place->search)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t row = (place->cursor + skip + i) % count;
        if (strcasestr(browser->sheet.rows[row].name, place->search)) {
            move_by(browser, (ptrdiff_t)row - (ptrdiff_t)place->cursor);
            return;
        }
    }
    say(browser, xasprintf("No line has '%s'.", place->search));
}

static void type(struct browser *browser, int key)
{
    struct place *place = &arrlast(browser->places);
    size_t length = strlen(place->search);
    browser->typing = key != PRESS_ENTER && key != PRESS_ESCAPE;
    if (key == PRESS_ENTER) {
        find_line(browser, 0);
        return;
    }
    if (key == PRESS_ESCAPE)
        length = 0;
    else if (key >= ' ' && key < PRESS_NONE && length + 1 < SEARCH_SIZE)
        place->search[length++] = (char)key;
    /* A whole UTF-8 character. */
    while (key == PRESS_BACKSPACE && length && (place->search[--length] & 0xc0) == 0x80)
        ;
    place->search[length] = '\0';
    if (place->level != LEVEL_LINES)
        release_cursor(place);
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
    struct place *place = &arrlast(browser->places);
    switch (key) {
    case PRESS_ENTER:
    case PRESS_RIGHT:
    case 'l':
        open_row(browser);
        break;
    case PRESS_ESCAPE:
        if (*place->search)
            *place->search = '\0';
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
        while (browser->ranking == RANK_TOTAL && place->level < LEVEL_FUNCTIONS);
        if (place->level != LEVEL_LINES)
            release_cursor(place);
        break;
    case '/':
        *place->search = '\0';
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
