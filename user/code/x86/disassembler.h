/* Capstone, for this directory alone. It is what the decoder of machine/instruction.h holds. */
#pragma once

#include <capstone/capstone.h>

#include "code/machine/instruction.h"

/* The first instruction in `code` with its operands, valid until the decoder's next use; or NULL.
 */
const cs_insn *disassemble(struct instruction_decoder *decoder, const uint8_t *code, size_t size,
                           uint64_t address);
