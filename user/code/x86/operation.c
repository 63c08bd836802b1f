/*
 * Vector instructions have regular names, so the text says more than Capstone's tables do. Those
 * that Capstone 4 cannot spell, mostly AVX-512, are read from their encoding.
 */
#include "code/machine/operation.h"

#include <stdio.h>

#include "base/containers.h"
#include "base/strings.h"

enum {
    EVEX = 0x62,
    EVEX_LEAST_LENGTH = 6,
    LONGEST_INSTRUCTION = 15
};

/* `prefixes` has a space after each. */
static bool starts_with_any(const char *name, const char *prefixes)
{
    for (size_t length; (length = strcspn(prefixes, " ")) > 0; prefixes += length + 1)
        if (strncmp(name, prefixes, length) == 0)
            return true;
    return false;
}

static void read_memory_use(struct operation *operation, const char *name, const char *operands)
{
    const char *memory = strchr(operands, '['), *comma = strchr(operands, ',');
    if (!memory || starts_with_any(name, "lea nop prefetch "))
        return;
    operation->local = starts_with(memory, "[rsp") || starts_with(memory, "[rip");
    bool first = !comma || memory < comma;
    bool only_stores = starts_with_any(name, "mov kmov set st pop fst fist fnst pextr extract pmov "
                                             "maskmov pmaskmov scatter pscatter compress "
                                             "pcompress cvtps2ph ");
    bool only_loads = starts_with_any(name, "test push call jmp div idiv mul imul ld f ") ||
                      strcmp(name, "cmp") == 0 || strcmp(name, "bt") == 0;
    operation->stores = first && (only_stores || !only_loads);
    operation->loads = !first || !only_stores || strchr(memory + 1, '[');
}

static uint16_t widest_register(const char *operands)
{
    return strstr(operands, "zmm")   ? 512
           : strstr(operands, "ymm") ? 256
           : strstr(operands, "xmm") ? 128
                                     : 0;
}

static uint8_t integer_bits(char suffix)
{
    return suffix == 'b' ? 8 : suffix == 'w' ? 16 : suffix == 'd' ? 32 : suffix == 'q' ? 64 : 0;
}

/* Scalar code also moves, clears, masks and shuffles whole registers, so those prove nothing. */
static void read_vector_use(struct operation *operation, const char *name, const char *operands)
{
    uint16_t bits = widest_register(operands);
    if (!bits)
        return;
    bool integer = name[0] == 'p';
    if (starts_with_any(name, "movap movup movdq movnt lddqu maskmov pmaskmov ")) {
        if (strstr(operands, "mmword") && !operation->local)
            operation->vector_bits = bits;
    } else if (starts_with_any(name, "mov and or xor blend shuf unpck perm insert extract "
                                     "broadcast pand por pxor pblend pshuf punpck pinsr pextr "
                                     "pbroadcast pternlog palignr ")) {
        return;
    } else if (!integer && (ends_with(name, "ss") || ends_with(name, "sd") || strstr(name, "ss2") ||
                            strstr(name, "sd2"))) {
        operation->scalar_float = true;
    } else {
        operation->vector_bits = bits;
        operation->element_is_float = !integer && (ends_with(name, "ps") || ends_with(name, "pd"));
        if (operation->element_is_float)
            operation->element_bits = ends_with(name, "ps") ? 32 : 64;
        else if (integer)
            operation->element_bits = integer_bits(name[strlen(name) - 1]);
    }
}

/* A JIT's code is kept unlinked, which is the only way that a 64-bit constant comes to be 0. */
static char *join(const char *mnemonic, const char *operands)
{
    if (strcmp(mnemonic, "movabs") == 0 && ends_with(operands, ", 0"))
        return xasprintf("%s %.*s<address>", mnemonic, (int)strlen(operands) - 1, operands);
    return xasprintf("%s%s%s", mnemonic, *operands ? " " : "", operands);
}

static struct operation read_text(const char *mnemonic, const char *operands)
{
    struct operation operation = {.text = join(mnemonic, operands)};
    const char *space = strrchr(mnemonic, ' '); /* after lock, rep or notrack */
    const char *name = space ? space + 1 : mnemonic;
    name += name[0] == 'v';
    operation.calls = strcmp(name, "call") == 0;
    operation.divides = starts_with_any(name, "div idiv fdiv fidiv fprem ");
    operation.takes_root = starts_with_any(name, "sqrt fsqrt ");
    /* An exchange with memory is locked without saying so. */
    operation.atomic = starts_with(mnemonic, "lock ") || strcmp(mnemonic, "xchg") == 0;
    read_memory_use(&operation, name, operands);
    read_vector_use(&operation, name, operands);
    return operation;
}

static bool is_one_of(uint8_t opcode, const char *opcodes)
{
    return opcode && strchr(opcodes, opcode);
}

/* 62, then map, then type prefix, then length and rounding, then the opcode and ModRM. */
static void read_evex(struct operation *operation, const uint8_t *code)
{
    int map = code[1] & 7, prefix = code[2] & 3, length = code[3] >> 5 & 3;
    uint8_t opcode = code[4];
    bool in_memory = code[5] >> 6 != 3, rounds = (code[3] & 0x10) && !in_memory;
    bool scalar, stores;
    if (map == 1 || map == 5) {
        scalar = (prefix >= 2 && !is_one_of(opcode, "\x12\x16\x5b\x6f\x70\x7a\x7f\xe6")) ||
                 is_one_of(opcode, "\x2e\x2f\x6e\x7e\xc4\xc5\xd6");
        stores = is_one_of(opcode, "\x11\x13\x17\x29\x2b\x7f\xd6\xe7") ||
                 (opcode == 0x7e && prefix == 1);
        operation->divides = opcode == 0x5e;
        operation->takes_root = opcode == 0x51;
    } else if (map == 3) {
        scalar = is_one_of(opcode, "\x0a\x0b\x14\x15\x16\x17\x20\x21\x22\x27\x51\x55\x57\x67");
        stores = is_one_of(opcode, "\x14\x15\x16\x17\x19\x1b\x1d\x39\x3b");
    } else {
        scalar = is_one_of(opcode, "\x2d\x43\x4d\x4f\x99\x9b\x9d\x9f\xa9\xab\xad\xaf\xb9\xbb\xbd"
                                   "\xbf");
        stores = is_one_of(opcode, "\x63\x8a\x8b\xa0\xa1\xa2\xa3") ||
                 (prefix == 2 && opcode < 0x36 && (opcode & 0xf) <= 5);
    }
    operation->scalar_float = scalar;
    operation->vector_bits = scalar ? 0 : rounds || length >= 2 ? 512 : (uint16_t)(128 << length);
    operation->stores = in_memory && stores;
    operation->loads = in_memory && !stores;
}

static struct operation read_encoding(const uint8_t *code, size_t size)
{
    struct operation operation = {0};
    char bytes[3 * LONGEST_INSTRUCTION + 1] = "";
    for (size_t i = 0; i < size && i < LONGEST_INSTRUCTION; i++)
        snprintf(bytes + 3 * i, sizeof(bytes) - 3 * i, " %02x", code[i]);
    bool evex = size >= EVEX_LEAST_LENGTH && code[0] == EVEX;
    if (evex)
        read_evex(&operation, code);
    operation.text = xasprintf("(%s:%s)", evex ? "AVX-512" : "bytes", bytes);
    return operation;
}

/* Capstone 4 takes the index of some AVX-512 addresses for a vector register. */
static bool is_misspelt(const char *mnemonic, const char *operands)
{
    const char *memory = strchr(operands, '[');
    const char *vector = memory ? strstr(memory, "mm") : NULL;
    return vector && vector < strchr(memory, ']') && !strstr(mnemonic, "gather") &&
           !strstr(mnemonic, "scatter");
}

struct operation operation_read(struct instruction_decoder *decoder, const uint8_t *code,
                                size_t size, uint64_t address)
{
    const char *mnemonic, *operands;
    if (instruction_spell(decoder, code, size, address, &mnemonic, &operands) &&
        !is_misspelt(mnemonic, operands))
        return read_text(mnemonic, operands);
    return read_encoding(code, size);
}
