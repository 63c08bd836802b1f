/*
 * Stacks as a recording stores them. Deep stacks repeat long runs of each other's locations, so
 * they are kept in blocks and deflated together. Inflated, a block is a run of LEB128 numbers: for
 * each stack its depth, then its locations, root first.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Appends a stack to the growing array `block`. */
void stack_block_add(uint8_t **block, const uint32_t *locations, size_t count);

/* Appends the numbers in a stored block to the growing array `numbers`. False if it is damaged. */
bool stack_block_unpack(const uint8_t *data, size_t size, uint32_t **numbers);
