#include "code/symbols/lender.h"

#include <dwarf.h>

enum {
    MAX_ROWS = 256, /* to look at, each way, in one block */
    MAX_LOOPS = 16,
};

static bool lends(const struct borrower *borrower, const struct block *block, size_t row,
                  uint32_t scope, struct lender *lender)
{
    const struct dwarf_function *function = borrower->function;
    uint64_t start = dwarf_rows_address(&borrower->table, row);
    if (!dwarf_rows_line(&borrower->table, row) || !range_index_find(&function->ranges, start))
        return false;
    const struct range *range =
        range_index_find(&function->ranges, start > block->start ? start : block->start);
    if (!range)
        return false;
    *lender = (struct lender){.row = row};
    uint64_t inner = range->value;
    for (; inner > scope; inner = lender->call->parent)
        lender->call = &function->scopes[inner];
    Dwarf_Attribute line;
    return inner == scope &&
           (!lender->call || dwarf_line_in(dwarf_attr(&lender->call->die, DW_AT_call_line, &line)));
}

/* The nearest to `address`: an earlier one if there is any, as code runs forwards. */
static bool find_in_block(const struct borrower *borrower, const struct block *block,
                          uint64_t address, uint32_t scope, struct lender *lender)
{
    const struct dwarf_rows *table = &borrower->table;
    size_t next = dwarf_rows_up_to(table, address);
    for (size_t row = next; row > 0 && next - row < MAX_ROWS; row--) {
        if (lends(borrower, block, row - 1, scope, lender))
            return true;
        if (dwarf_rows_address(table, row - 1) <= block->start)
            break;
    }
    for (size_t row = next;
         row < table->count && row - next < MAX_ROWS && dwarf_rows_address(table, row) < block->end;
         row++)
        if (lends(borrower, block, row, scope, lender))
            return true;
    return false;
}

static bool find_at_end(const struct borrower *borrower, int32_t index, uint32_t scope,
                        struct lender *lender)
{
    const struct block *block = &borrower->blocks[index];
    return find_in_block(borrower, block, block->end - 1, scope, lender);
}

bool lender_find(const struct borrower *borrower, uint32_t scope, struct lender *lender)
{
    const struct block *block = blocks_find(borrower->blocks, borrower->address);
    if (!block)
        return false;
    if (find_in_block(borrower, block, borrower->address, scope, lender))
        return true;
    int32_t head = block->head;
    for (int i = 0; i < MAX_LOOPS && head != FLOW_NONE; i++, head = borrower->blocks[head].outer)
        if (find_at_end(borrower, borrower->blocks[head].test, scope, lender) ||
            find_at_end(borrower, head, scope, lender))
            return true;
    return false;
}

struct edge_search {
    const struct block *block;
    uint32_t scope;
    bool found;
};

static bool seek_edge(void *context, const struct range *range)
{
    struct edge_search *search = context;
    search->found = range->value == search->scope &&
                    (range->start >= search->block->start || range->end <= search->block->end);
    return !search->found;
}

uint32_t lender_certain_scope(const struct borrower *borrower, uint32_t scope)
{
    const struct dwarf_function *function = borrower->function;
    const struct block *block = blocks_find(borrower->blocks, borrower->address);
    for (; block && scope; scope = function->scopes[scope].parent) {
        struct lender lender;
        struct edge_search search = {block, scope, false};
        range_index_visit(&function->ranges, block->start, block->end, seek_edge, &search);
        if (search.found || lender_find(borrower, scope, &lender))
            return scope;
    }
    return 0;
}
