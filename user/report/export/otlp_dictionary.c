#include "report/export/otlp_dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "base/strings.h"
#include "report/export/exports.h"
#include "report/export/sites.h"

enum table {
    MAPPINGS,
    LOCATIONS,
    FUNCTIONS,
    LINKS,
    STRINGS,
    ATTRIBUTES,
    STACKS,
    TABLE_COUNT,
};

/* The virtual machine that calls a stack's JIT code. */
enum machine {
    MACHINE_UNKNOWN,
    MACHINE_JVM,
    MACHINE_DOTNET,
    MACHINE_V8,
};

static const char *const machine_frame_types[] = {"native", "jvm", "dotnet", "v8js"};

struct site_key {
    uint32_t outer, inner; /* frames */
    uint32_t machine;
};

struct otlp_dictionary {
    const struct profile *profile;
    uint32_t *frame_locations;
    uint8_t *bytes;
    struct {
        XXH128_hash_t key; /* of an entry's bytes. Its place in the map is that in the table. */
        bool value;
    } * tables[TABLE_COUNT];
    struct {
        struct site_key key;
        int32_t value;
    } * sites; /* spares packing a location each time that it is met */
};

ProtobufCBinaryData otlp_pack(const ProtobufCMessage *message)
{
    uint8_t *bytes = xcalloc(protobuf_c_message_get_packed_size(message) + 1, 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, bytes), bytes};
}

/* Messages that follow each other read as one, so the dictionary grows by one of a single entry. */
static void append(struct otlp_dictionary *dictionary, enum table table, ProtobufCBinaryData entry)
{
    Otlp__Dictionary one = OTLP__DICTIONARY__INIT;
    one.mappings = one.locations = one.functions = one.links = &entry;
    one.strings = one.attributes = one.stacks = &entry;
    size_t *counts[TABLE_COUNT] = {&one.n_mappings, &one.n_locations, &one.n_functions,
                                   &one.n_links,    &one.n_strings,   &one.n_attributes,
                                   &one.n_stacks};
    *counts[table] = 1;
    size_t size = otlp__dictionary__get_packed_size(&one);
    otlp__dictionary__pack(&one, arraddnptr(dictionary->bytes, size));
}

/* Takes over the entry. */
static int32_t place_of(struct otlp_dictionary *dictionary, enum table table,
                        ProtobufCBinaryData entry)
{
    XXH128_hash_t hash = XXH3_128bits(entry.data, entry.len);
    ptrdiff_t place = hmgeti(dictionary->tables[table], hash);
    if (place < 0) {
        place = hmlen(dictionary->tables[table]);
        hmput(dictionary->tables[table], hash, true);
        append(dictionary, table, entry);
    }
    free(entry.data);
    return (int32_t)place;
}

/* Takes over `plain`. */
static int32_t plain_string(struct otlp_dictionary *dictionary, char *plain)
{
    return place_of(dictionary, STRINGS, (ProtobufCBinaryData){strlen(plain), (uint8_t *)plain});
}

int32_t otlp_string(struct otlp_dictionary *dictionary, const char *bytes)
{
    return plain_string(dictionary, export_text(bytes));
}

int32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key, const char *value)
{
    Otlp__Value text = OTLP__VALUE__INIT;
    text.text = export_text(value);
    Otlp__Attribute message = OTLP__ATTRIBUTE__INIT;
    message.key = otlp_string(dictionary, key);
    message.value = &text;
    int32_t place = place_of(dictionary, ATTRIBUTES, otlp_pack(&message.base));
    free(text.text);
    return place;
}

static int32_t function_place(struct otlp_dictionary *dictionary, const struct frame_row *frame)
{
    const struct profile *profile = dictionary->profile;
    const struct function_row *function = &profile->functions[frame->function].row;
    uint32_t source = frame->source ?: function->source;
    Otlp__Function message = OTLP__FUNCTION__INIT;
    message.name = plain_string(dictionary, export_function_name(function));
    message.file = otlp_string(dictionary, source ? profile->sources[source].path : NULL);
    message.first_line = source == function->source ? function->first_line : 0;
    return place_of(dictionary, FUNCTIONS, otlp_pack(&message.base));
}

static int32_t mapping_place(struct otlp_dictionary *dictionary, uint32_t id, const char *object)
{
    const struct mapping_row *row =
        id ? &dictionary->profile->mappings[id] : &(struct mapping_row){.path = object};
    Otlp__Mapping message = OTLP__MAPPING__INIT;
    message.start = row->address;
    message.limit = row->address + row->size;
    message.offset = row->offset;
    message.file = otlp_string(dictionary, row->path);
    int32_t build_id = 0;
    if (row->build_id)
        build_id = otlp_attribute(dictionary, "process.executable.build_id.gnu", row->build_id);
    message.attributes = &build_id;
    message.n_attributes = build_id != 0;
    return place_of(dictionary, MAPPINGS, otlp_pack(&message.base));
}

/* The innermost that the stack shows outside its frame at `place`. */
static enum machine machine_of(const struct profile *profile, const struct trace *trace,
                               size_t place)
{
    while (place-- > 0) {
        const struct function_row *function = frame_function(profile, trace->frames[place]);
        const char *binary = function->object ? path_name(function->object) : "";
        if (function->kind != KIND_NATIVE)
            continue;
        if (strcmp(binary, "libjvm.so") == 0)
            return MACHINE_JVM;
        if (strcmp(binary, "libcoreclr.so") == 0)
            return MACHINE_DOTNET;
        if (starts_with(function->name, "v8::"))
            return MACHINE_V8;
    }
    return MACHINE_UNKNOWN;
}

/* Numba's code is "native": the conventions have no word for it, and readers may refuse others. */
static const char *frame_type(const struct profile *profile, struct site_key site)
{
    const struct function_row *function = frame_function(profile, site.outer);
    uint32_t source = profile->frames[site.outer].source ?: function->source;
    const char *file = source ? profile->sources[source].path : "";
    switch (function->kind) {
    case KIND_PYTHON:
        return "cpython";
    case KIND_KERNEL:
        return "kernel";
    case KIND_JIT:
        return machine_frame_types[site.machine];
    default:
        return ends_with(file, ".go") ? "go" : ends_with(file, ".rs") ? "rust" : "native";
    }
}

static int32_t location_place(struct otlp_dictionary *dictionary, struct site_key site,
                              const uint32_t *frames, size_t count)
{
    const struct profile *profile = dictionary->profile;
    const struct location_row *row =
        &profile->locations[dictionary->frame_locations[site.outer]].row;
    Otlp__Location message = OTLP__LOCATION__INIT;
    message.mapping =
        mapping_place(dictionary, row->mapping, frame_function(profile, site.outer)->object);
    /* An address outside any binary means nothing elsewhere, and gives away a process's layout. */
    message.address = row->mapping ? row->address : 0;
    int32_t type = otlp_attribute(dictionary, "profile.frame.type", frame_type(profile, site));
    message.attributes = &type;
    message.n_attributes = 1;
    Otlp__Line *lines = xcalloc(count, sizeof(*lines));
    for (size_t i = count; i-- > 0;) {
        const struct frame_row *frame = &profile->frames[frames[i]];
        otlp__line__init(&lines[i]);
        lines[i].function = function_place(dictionary, frame);
        lines[i].number = frame->source ? frame->line : 0;
        arrput(message.lines, &lines[i]);
    }
    message.n_lines = count;
    int32_t place = place_of(dictionary, LOCATIONS, otlp_pack(&message.base));
    arrfree(message.lines);
    free(lines);
    return place;
}

int32_t otlp_stack(struct otlp_dictionary *dictionary, const struct trace *trace)
{
    const struct profile *profile = dictionary->profile;
    Otlp__Stack message = OTLP__STACK__INIT;
    for (size_t end = trace->depth, start; end > 0; end = start) {
        start = site_start(dictionary->frame_locations, trace, end);
        struct site_key site = {trace->frames[start], trace->frames[end - 1], MACHINE_UNKNOWN};
        if (frame_function(profile, site.outer)->kind == KIND_JIT)
            site.machine = machine_of(profile, trace, start);
        int32_t place = hmget(dictionary->sites, site);
        if (!place) {
            place = location_place(dictionary, site, trace->frames + start, end - start);
            hmput(dictionary->sites, site, place);
        }
        arrput(message.locations, place);
    }
    message.n_locations = arrlenu(message.locations);
    int32_t place = place_of(dictionary, STACKS, otlp_pack(&message.base));
    arrfree(message.locations);
    return place;
}

struct otlp_dictionary *otlp_dictionary_new(const struct profile *profile)
{
    struct otlp_dictionary *dictionary = xcalloc(1, sizeof(*dictionary));
    dictionary->profile = profile;
    dictionary->frame_locations = sites_locate_frames(profile);
    /* Each table starts with an empty entry. A link's has ids of full length, all zero. */
    uint8_t zeros[16] = {0};
    Otlp__Link link = OTLP__LINK__INIT;
    link.trace = (ProtobufCBinaryData){16, zeros};
    link.span = (ProtobufCBinaryData){8, zeros};
    for (enum table table = 0; table < TABLE_COUNT; table++)
        place_of(dictionary, table,
                 table == LINKS ? otlp_pack(&link.base) : (ProtobufCBinaryData){0, xcalloc(1, 1)});
    return dictionary;
}

void otlp_dictionary_free(struct otlp_dictionary *dictionary)
{
    for (enum table table = 0; table < TABLE_COUNT; table++)
        hmfree(dictionary->tables[table]);
    hmfree(dictionary->sites);
    arrfree(dictionary->bytes);
    free(dictionary->frame_locations);
    free(dictionary);
}

ProtobufCBinaryData otlp_dictionary_bytes(const struct otlp_dictionary *dictionary)
{
    return (ProtobufCBinaryData){arrlenu(dictionary->bytes), dictionary->bytes};
}
