/*
 * Which account holds each range of one process's addresses. Ranges do not overlap, and every
 * change to their bytes is passed on to the balance.
 */
#pragma once

#include "capture/memory/balance.h"

enum range_kind {
    RANGE_SAMPLE,  /* a page that stands for many */
    RANGE_MAPPING, /* one large allocation, which is unmapped when it is freed */
    RANGE_IN_HEAP, /* likewise, but the allocator may reuse it unseen */
    RANGE_FREED,
};

/* What a range's owner was seen to write: see fingerprint_of(). */
struct witness {
    uint64_t address, fingerprint; /* the second is 0 if there is none */
    bool differs;                  /* by the last probe */
};

struct range {
    uint64_t start, end;
    uint64_t reach; /* its resident bytes are taken to lie evenly between `start` and here */
    int64_t bytes;
    struct account *account;
    enum range_kind kind;
    bool is_shared;
    bool is_only_read; /* so its faults bring the kernel's page of zeros, which is not resident */
    bool is_overwritten;
    struct witness witness;
    int64_t correction; /* that probing has found, and that is yet to be made */
};

/* Set `balance`, and zero the rest. */
struct ranges {
    struct balance *balance;
    void *tree;
    int64_t shared_bytes;
};

/* Leaves the accounts as they are. */
void ranges_clear(struct ranges *ranges);

/* Any one that overlaps `start` to `end`, or NULL. */
struct range *ranges_find(const struct ranges *ranges, uint64_t start, uint64_t end);

/* Nothing may be there yet. */
struct range *ranges_add(struct ranges *ranges, struct range range);

void ranges_charge(struct ranges *ranges, struct range *range, int64_t bytes);

void ranges_set_overwritten(struct range *range, bool is_overwritten);

/* Removes and frees it. */
void ranges_drop(struct ranges *ranges, struct range *range);

/*
 * Removes everything from `start` to `end`, and returns the bytes that were there. What is left of
 * an allocation goes to `heir` as freed, unless that is NULL.
 */
int64_t ranges_cut(struct ranges *ranges, uint64_t start, uint64_t end, struct account *heir);

/* In order of address, as an stb_ds array for the caller to free. */
struct range **ranges_list(const struct ranges *ranges);
