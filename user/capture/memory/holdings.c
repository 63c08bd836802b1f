#include "capture/memory/holdings.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"

#define DOUBTED_TURNOVER 2
#define DOUBTED_PART 4
#define MOST_EMPTY_FLUSHES 20 /* a line that allocates now and then keeps its number */

struct holder {
    struct account account; /* first, so that the two convert */
    struct holding_row told;
    struct batch_sample sample;
    struct site *sites;
    unsigned empty_flushes;
};

struct change {
    const struct holder *holder;
    struct holding_row row;
};

struct holdings {
    struct ledger *ledger;
    struct holder nobody[NOBODY_COUNT];
    struct {
        uint64_t key;
        struct holder *value;
    } * by_stack;
    uint32_t next_number;
    bool restates;
    struct batch_footprint *steps;
    struct change *changes;
};

struct holdings *holdings_new(struct ledger *ledger, uint64_t count_step)
{
    struct holdings *holdings = xcalloc(1, sizeof(*holdings));
    struct account *accounts[NOBODY_COUNT];
    for (; holdings->next_number < NOBODY_COUNT; holdings->next_number++) {
        struct holder *holder = &holdings->nobody[holdings->next_number];
        holder->told.holder = holdings->next_number;
        accounts[holdings->next_number] = &holder->account;
    }
    holdings->ledger = ledger;
    holdings->restates = true;
    ledger_start(ledger, accounts, count_step);
    return holdings;
}

static void holder_free(struct holder *holder)
{
    array_each (site, holder->sites)
        module_release(site->module);
    arrfree(holder->sites);
    free(holder);
}

void holdings_free(struct holdings *holdings)
{
    ledger_clear(holdings->ledger);
    map_each (entry, holdings->by_stack)
        holder_free(entry->value);
    hmfree(holdings->by_stack);
    arrfree(holdings->steps);
    arrfree(holdings->changes);
    free(holdings);
}

struct account *holdings_account(struct holdings *holdings, const struct batch_sample *sample,
                                 const struct site *sites, bool is_in_heap)
{
    uint64_t key = XXH3_64bits_withSeed(sites, sample->user_sites * sizeof(*sites),
                                        2 * (uint64_t)sample->tid + is_in_heap);
    struct holder *holder = hmget(holdings->by_stack, key);
    if (!holder) {
        holder = xcalloc(1, sizeof(*holder));
        holder->told = (struct holding_row){.holder = holdings->next_number++,
                                            .tenure = is_in_heap ? TENURE_IN_HEAP : TENURE_SURE};
        arrsetlen(holder->sites, sample->user_sites);
        for (size_t i = 0; i < sample->user_sites; i++)
            holder->sites[i] = (struct site){module_use(sites[i].module), sites[i].address};
        hmput(holdings->by_stack, key, holder);
    }
    holder->sample = *sample;
    holder->empty_flushes = 0;
    return &holder->account;
}

static enum tenure tenure_in_heap(const struct account *account)
{
    bool is_doubted = account->released > DOUBTED_TURNOVER * account->bytes ||
                      account->overwritten * DOUBTED_PART > account->bytes;
    return is_doubted ? TENURE_DOUBTED : TENURE_IN_HEAP;
}

static void tell(struct holdings *holdings, struct holder *holder)
{
    struct holding_row row = holder->told;
    if (holdings->restates)
        holder->told.bytes = holder->told.allocated_bytes = 0;
    row.bytes = (uint64_t)holder->account.bytes;
    row.allocated_bytes = (uint64_t)holder->account.allocated;
    row.peak_bytes = (uint64_t)balance_at_peak(&holdings->ledger->balance, &holder->account);
    if (row.tenure != TENURE_SURE)
        row.tenure = tenure_in_heap(&holder->account);
    if (row.bytes != holder->told.bytes || (row.bytes && row.tenure != holder->told.tenure) ||
        row.peak_bytes != row.bytes || row.allocated_bytes != holder->told.allocated_bytes)
        arrput(holdings->changes, ((struct change){holder, row}));
    holder->told = row;
}

void holdings_end_step(struct holdings *holdings, uint64_t time_ns, enum process_fate fate)
{
    struct balance *balance = &holdings->ledger->balance;
    size_t first = arrlenu(holdings->changes);
    if (holdings->restates) {
        for (size_t i = 0; i < NOBODY_COUNT; i++)
            tell(holdings, &holdings->nobody[i]);
        map_each (entry, holdings->by_stack)
            tell(holdings, entry->value);
    } else {
        array_each (account, balance->changed)
            tell(holdings, (struct holder *)*account);
    }
    struct footprint_row row = {
        .ns = time_ns,
        .peak_ns = balance->peak_ns,
        .bytes = (uint64_t)balance_level(balance),
        .peak_bytes = (uint64_t)balance->peak,
        .overcount = (uint64_t)balance->overcount,
        .peak_overcount = (uint64_t)balance->peak_overcount,
        .shared_bytes = (uint64_t)holdings->ledger->shared_bytes,
        .is_whole = holdings->restates,
        .fate = fate,
    };
    arrput(holdings->steps, ((struct batch_footprint){row, arrlenu(holdings->changes) - first}));
    holdings->restates = false;
    balance_start_step(balance, time_ns);
}

void holdings_restate(struct holdings *holdings)
{
    holdings->restates = true;
}

static void add_holding(struct batch *batch, const struct change *change,
                        const struct batch_sample *main_thread)
{
    const struct holder *holder = change->holder;
    struct batch_sample sample = holder->sites ? holder->sample : *main_thread;
    sample.kind = SAMPLE_HELD;
    sample.first_site = arrlenu(batch->sites);
    array_each (site, holder->sites)
        arrput(batch->sites, *site);
    arrput(batch->samples, sample);
    arrput(batch->holdings, change->row);
}

static void forget_empty(struct holdings *holdings)
{
    if (arrlen(holdings->ledger->releases)) /* one may be moving an empty allocation */
        return;
    for (ptrdiff_t i = hmlen(holdings->by_stack) - 1; i >= 0; i--) {
        struct holder *holder = holdings->by_stack[i].value;
        bool is_empty = !holder->account.bytes && !holder->account.allocated;
        holder->empty_flushes = is_empty ? holder->empty_flushes + 1 : 0;
        if (holder->empty_flushes <= MOST_EMPTY_FLUSHES)
            continue;
        (void)hmdel(holdings->by_stack, holdings->by_stack[i].key);
        holder_free(holder);
    }
}

void holdings_flush(struct holdings *holdings, const struct batch_sample *main_thread,
                    struct batch *batch)
{
    array_each (step, holdings->steps) {
        step->row.process = main_thread->process;
        arrput(batch->footprints, *step);
    }
    array_each (change, holdings->changes)
        add_holding(batch, change, main_thread);
    arrfree(holdings->steps);
    arrfree(holdings->changes);
    forget_empty(holdings);
}
