#include "capture/memory/balance.h"

#include <sys/param.h>

#include "base/containers.h"

int64_t balance_at_peak(const struct balance *balance, const struct account *account)
{
    return account->peak_number == balance->peak_number ? account->at_peak : account->bytes;
}

void balance_add(struct balance *balance, struct account *account, int64_t bytes)
{
    account->at_peak = balance_at_peak(balance, account);
    account->peak_number = balance->peak_number;
    account->bytes += bytes;
    balance->total += bytes;
    if (!account->has_changed)
        arrput(balance->changed, account);
    account->has_changed = true;
}

void balance_retract_peak(struct balance *balance, struct account *account, int64_t bytes)
{
    int64_t from_peak = MIN(bytes, MIN(account->at_peak, balance->peak_overcount));
    account->at_peak -= from_peak;
    balance->peak_overcount -= from_peak;
}

static void set_peak(struct balance *balance, uint64_t time_ns)
{
    balance->peak = balance_level(balance);
    balance->peak_overcount = balance->overcount;
    balance->peak_ns = time_ns;
    balance->peak_number++;
}

void balance_look(struct balance *balance, uint64_t time_ns)
{
    if (balance_level(balance) > balance->peak)
        set_peak(balance, time_ns);
}

void balance_start_step(struct balance *balance, uint64_t time_ns)
{
    array_each (account, balance->changed)
        (*account)->has_changed = false;
    arrfree(balance->changed);
    set_peak(balance, time_ns);
}
