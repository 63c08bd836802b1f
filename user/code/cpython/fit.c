/*
 * From 3.11, each instruction has the columns of the text that it came from, so each can be held
 * against its own word. Before that, the code's names and numbers must be somewhere in its lines.
 */
#include "code/cpython/fit.h"

#include <ctype.h>

#include "base/containers.h"
#include "base/strings.h"
#include "code/cpython/line_table.h"
#include "source/outline.h"

#define MOST_DECORATOR_LINES 1000
#define LONGEST_LITERAL 64
#define FIRST_INSTRUMENTED 233 /* a debugger's opcodes, which hide the ones that they replace */

struct slice {
    const char *start;
    size_t size;
};

struct judge {
    const struct cpython_body *body;
    const struct cpython_version *version;
    const struct source_lines *text;
    struct {
        uint32_t key; /* a digest, of a name or a constant */
        bool value;
    } * known;
};

static struct slice line_at(const struct source_lines *text, int64_t number)
{
    struct slice line = {0};
    if (number > 0 && number <= UINT32_MAX)
        line.start = source_lines_get(text, (uint32_t)number, &line.size);
    return line;
}

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

static size_t word_length(struct slice text)
{
    size_t length = 0;
    while (length < text.size && is_in_word(text.start[length]))
        length++;
    return length;
}

/* Python normalises other names, and adds the class's to those that start with two underscores. */
static bool is_plain_name(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!is_in_word(text.start[i]) || text.start[i] & 0x80)
            return false;
    return text.size && !isdigit((unsigned char)*text.start) &&
           !memmem(text.start, text.size, "__", 2);
}

/* Passes white space, and then `word` if that comes next. */
static bool take_word(struct slice *text, const char *word)
{
    if (!text->start)
        return false;
    for (; text->size && isspace((unsigned char)*text->start); text->size--)
        text->start++;
    size_t length = is_in_word(*word) ? word_length(*text) : text->size > 0;
    if (!length || length != strlen(word) || memcmp(text->start, word, length) != 0)
        return false;
    *text = (struct slice){text->start + length, text->size - length};
    return true;
}

/* Whether the function or class starts at that line. True for a name such as <lambda>. */
static bool is_defined_at(const struct source_lines *text, const char *name, uint32_t first_line)
{
    for (const char *at = name; *at; at++)
        if (!is_in_word(*at) || *at & 0x80)
            return true;
    struct slice first = line_at(text, first_line);
    uint32_t count = take_word(&first, "@") ? MOST_DECORATOR_LINES : 1;
    for (uint32_t i = 0; i < count; i++) {
        struct slice line = line_at(text, first_line + i);
        take_word(&line, "async");
        if ((take_word(&line, "def") || take_word(&line, "class")) && take_word(&line, name))
            return true;
    }
    return false;
}

static uint32_t digest_of(struct slice text)
{
    return cpython_digest_ascii(text.start, text.size);
}

/* If `text` is one number, gives its digest, and `*small` if it is a whole number, or else -2. */
static bool read_number(struct slice text, bool is_negative, uint32_t *digest, int64_t *small)
{
    char digits[LONGEST_LITERAL + 1] = "", *end = digits;
    for (size_t i = 0; i < text.size && i < LONGEST_LITERAL; i++)
        if (text.start[i] != '_')
            *end++ = text.start[i];
    if (text.size > LONGEST_LITERAL || !text.size || *text.start == '_' ||
        !isdigit((unsigned char)digits[digits[0] == '.']))
        return false;
    const char *marks = "xXoObB", *mark = digits[1] ? strchr(marks, digits[1]) : NULL;
    int base = !mark || digits[0] != '0' ? 10 : mark < marks + 2 ? 16 : mark < marks + 4 ? 8 : 2;
    char *whole_end, *float_end;
    uint64_t whole = strtoull(digits + (base == 10 ? 0 : 2), &whole_end, base);
    double real = strtod(digits, &float_end);
    bool is_whole = whole_end == end;
    *small = is_whole && whole <= INT32_MAX ? (is_negative ? -1 : 1) * (int64_t)whole : -2;
    *digest = is_whole ? cpython_digest_integer(whole, is_negative)
                       : cpython_digest_float(is_negative ? -real : real);
    return is_whole ? whole != UINT64_MAX : base == 10 && float_end == end;
}

/* The same for a number with its sign, or a string of ASCII with no prefix and no escapes. */
static bool read_literal(struct slice text, uint32_t *digest, int64_t *small)
{
    bool is_negative = *text.start == '-';
    if (*text.start != '"' && *text.start != '\'')
        return read_number((struct slice){text.start + is_negative, text.size - is_negative},
                           is_negative, digest, small);
    for (size_t i = 1; i < text.size; i++)
        if (text.start[i] & 0x80 || text.start[i] == '\\' ||
            (text.start[i] == *text.start) != (i == text.size - 1))
            return false;
    *small = -2;
    *digest = text.size > 2 ? cpython_digest_ascii(text.start + 1, text.size - 2) : 0;
    return text.size > 2 && !isspace((unsigned char)text.start[1]); /* docstrings get trimmed */
}

/* Whether one of the span's instructions loads that literal, or none of them loads anything. */
static bool loads(const struct judge *judge, const struct code_span *span, uint32_t digest,
                  int64_t small)
{
    const struct cpython_body *body = judge->body;
    unsigned minor = judge->version->minor;
    if (minor >= 15 && small == -1) /* it is one of the interpreter's own constants */
        return true;
    for (size_t at = span->start; at < span->end && 2 * at + 1 < arrlenu(body->instructions);
         at++) {
        uint8_t opcode = body->instructions[2 * at], argument = body->instructions[2 * at + 1];
        if (opcode == judge->version->details.no_operation || opcode >= FIRST_INSTRUMENTED ||
            (minor >= 14 && argument == small))
            return true;
        for (size_t i = argument; i < arrlenu(body->constants); i += 256)
            if (body->constants[i].digest == digest)
                return true;
    }
    return false;
}

static bool is_keyword(struct slice word)
{
    static const char *const keywords[] = {"None",     "True",   "False", "pass",  "break",
                                           "continue", "return", "raise", "yield", "_"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (take_word(&word, keywords[i]))
            return true;
    return false;
}

static bool splits_a_word(struct slice line, int64_t column)
{
    return column > 0 && (size_t)column < line.size && is_in_word(line.start[column - 1]) &&
           is_in_word(line.start[column]);
}

/* From 3.12, the pieces of an f-string have spans of their own, which may hold any text. */
static bool may_be_in_string(const struct code_span *span, struct slice first, struct slice last)
{
    if (!span->column || (size_t)span->column > first.size || (size_t)span->end_column > last.size)
        return false;
    char before = first.start[span->column - 1];
    char after = (size_t)span->end_column < last.size ? last.start[span->end_column] : '\n';
    return before == '}' || before == '"' || before == '\'' || after == '{' ||
           (before == ':' && after == '}');
}

/* Whether the span starts and ends between words. Gives its text, if that is on one line. */
static bool is_in_place(const struct judge *judge, const struct code_span *span, struct slice *text)
{
    struct slice first = line_at(judge->text, span->line),
                 last = line_at(judge->text, span->last_line);
    *text = (struct slice){0};
    if (span->line <= 0)
        return true;
    if (!first.start || !last.start)
        return false;
    bool is_one_line = span->line == span->last_line;
    if (span->column < 0 || span->end_column < 0 ||
        (is_one_line && span->end_column <= span->column) || may_be_in_string(span, first, last))
        return true;
    if ((size_t)span->column >= first.size || (size_t)span->end_column > last.size ||
        splits_a_word(first, span->column) || splits_a_word(last, span->end_column))
        return false;
    if (is_one_line)
        *text =
            (struct slice){first.start + span->column, (size_t)(span->end_column - span->column)};
    return true;
}

/* An annotation may become part of a constant, and `assert 0` loads nothing. */
static bool may_not_be_evaluated(struct slice line, const char *start)
{
    static const char *const signs[] = {":", "->", "assert"};
    while (start > line.start && isspace((unsigned char)start[-1]))
        start--;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        size_t length = strlen(signs[i]);
        if ((size_t)(start - line.start) >= length && memcmp(start - length, signs[i], length) == 0)
            return true;
    }
    return false;
}

static bool fits_by_columns(struct judge *judge)
{
    const struct cpython_body *body = judge->body;
    struct code_span *spans =
        line_table_spans(body->table, arrlenu(body->table), (int32_t)body->first_line);
    struct {
        const char *key; /* where a literal starts: a jump may have been given its place too */
        bool value;
    } *loaded = NULL;
    /* A generator expression is handed what it iterates over, and is given that text's place. */
    const char *iterated = NULL;
    bool fits = true, is_handed_one = body->locals && strcmp(body->locals[0], ".0") == 0;
    for (size_t i = 0; fits && i < arrlenu(spans); i++) {
        const struct code_span *span = &spans[i];
        struct slice text;
        uint32_t digest;
        int64_t small;
        fits = is_in_place(judge, span, &text);
        if (!text.size || !body->is_whole)
            continue;
        bool is_literal = read_literal(text, &digest, &small);
        if (is_handed_one && !iterated && (is_literal || is_plain_name(text)))
            iterated = text.start;
        if (text.start == iterated ||
            may_not_be_evaluated(line_at(judge->text, span->line), text.start))
            continue;
        if (is_literal) {
            bool is_loaded = hmget(loaded, text.start) || loads(judge, span, digest, small);
            hmput(loaded, text.start, is_loaded);
        } else if (is_plain_name(text) && !is_keyword(text)) {
            fits = hmget(judge->known, digest_of(text));
        }
    }
    map_each (literal, loaded)
        fits &= literal->value;
    hmfree(loaded);
    arrfree(spans);
    return fits;
}

/* A number may have a point, and a sign in its exponent. */
static size_t token_length(struct slice text)
{
    bool is_number = isdigit((unsigned char)text.start[text.size > 1 && *text.start == '.']);
    if (!is_number)
        return word_length(text);
    bool is_decimal = text.size < 2 || tolower((unsigned char)text.start[1]) != 'x';
    size_t length = 1;
    while (length < text.size &&
           (is_in_word(text.start[length]) || text.start[length] == '.' ||
            (is_decimal && tolower((unsigned char)text.start[length - 1]) == 'e' &&
             (text.start[length] == '-' || text.start[length] == '+'))))
        length++;
    return length;
}

/* Learns the words and numbers of some lines. False if the compiler may have made up numbers. */
static bool learn_words(struct judge *judge, uint32_t first, uint32_t last)
{
    bool is_as_written = true, after_constant = false;
    for (uint32_t number = first; number <= last && number >= first; number++) {
        struct slice line = line_at(judge->text, number);
        for (size_t length; line.size; line.start += length, line.size -= length) {
            struct slice token = {line.start, token_length(line)};
            length = token.size ? token.size : 1;
            bool is_number = token.size && !is_plain_name(token) && *token.start != '_';
            uint32_t digest;
            int64_t small;
            for (int sign = 0; sign < 2 && read_number(token, sign, &digest, &small); sign++)
                hmput(judge->known, digest, true);
            if (token.size)
                hmput(judge->known, digest_of(token), true);
            is_as_written &= !(is_number && after_constant) && *line.start != '~' &&
                             !(is_number && !read_number(token, false, &digest, &small)) &&
                             !take_word(&token, "import") && !take_word(&token, "case");
            if (token.size || strchr(",:=]", *line.start))
                after_constant = is_number;
            after_constant |= *line.start == '"' || *line.start == '\''; /* as in b"a"[0] */
        }
    }
    return is_as_written;
}

static bool fits_by_words(struct judge *judge)
{
    const struct cpython_body *body = judge->body;
    uint32_t first = body->first_line, last = first;
    struct line_run *runs = line_table_decode(judge->version->minor, body->table,
                                              arrlenu(body->table), (int32_t)body->first_line);
    array_each (run, runs) {
        first = run->line && run->line < first ? run->line : first;
        last = run->line > last ? run->line : last;
    }
    arrfree(runs);
    if (last > 1 && last > source_lines_count(judge->text))
        return false;
    /* The last statement may go on for many lines that have no instruction of their own. */
    uint8_t *classes = outline_function(judge->text, true, body->first_line);
    uint32_t end = body->first_line + (uint32_t)arrlen(classes) - 1;
    last = arrlen(classes) < 2 ? source_lines_count(judge->text) : end > last ? end : last;
    arrfree(classes);

    bool fits = true, is_as_written = learn_words(judge, first, last);
    array_each (name, body->names) {
        struct slice word = {*name, strlen(*name)};
        if (**name == '@') /* pytest has rewritten its assertions */
            return true;
        fits &= !is_plain_name(word) || hmget(judge->known, digest_of(word));
    }
    array_each (constant, body->constants)
        fits &= !is_as_written || !constant->is_number || hmget(judge->known, constant->digest);
    return fits;
}

bool cpython_fits(const struct cpython_body *body, const struct cpython_version *version,
                  const struct source_lines *text)
{
    struct judge judge = {body, version, text, NULL};
    if (!is_defined_at(text, body->name, body->first_line))
        return false;
    if (version->minor >= 11) {
        array_each (name, body->names)
            hmput(judge.known, cpython_digest_ascii(*name, strlen(*name)), true);
        array_each (name, body->locals)
            hmput(judge.known, cpython_digest_ascii(*name, strlen(*name)), true);
        array_each (constant, body->constants) /* an annotation may be kept as a string */
            hmput(judge.known, constant->digest, true);
    }
    bool fits = version->minor >= 11 ? fits_by_columns(&judge) : fits_by_words(&judge);
    hmfree(judge.known);
    return fits;
}
