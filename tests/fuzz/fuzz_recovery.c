/*
 * What line recovery's helper replies, which is also what its cache holds, proved against a live
 * object that is no more to be trusted.
 *
 *   | message | live object |
 */
#include <string.h>

#include "base/containers.h"
#include "fuzz.h"
#include "recovery/image.h"
#include "recovery/subject.h"

#define SYMBOL "_ZN1m4waveB2v1B3abcEd"

static bool read_input(void *context, void *bytes, size_t size)
{
    struct input taken = take_bytes(context, size);
    memcpy(bytes, taken.bytes, taken.size);
    return taken.size == size;
}

static bool prove(struct subject *subject, struct message *reply)
{
    subject_take_copy(subject, reply->head);
    subject_prove(subject, reply);
    subject_make_portable(subject, reply);
    bool proved = subject_prove(subject, reply);
    array_each (function, subject->lines.functions)
        REQUIRE(function->image < arrlenu(subject->lines.images));
    array_each (image, subject->lines.images)
        use_bytes(image->bytes, image->size);
    return proved;
}

static bool examine(struct input input)
{
    struct message reply;
    if (!message_read(&reply, read_input, &input))
        return false;
    struct module module = {.image = (void *)input.bytes, .image_size = input.size};
    struct subject *subject = subject_new(&module);
    bool proved = subject && prove(subject, &reply);
    if (subject)
        subject_free(subject);
    message_clear(&reply);
    return proved;
}

void fuzz(struct input input)
{
    examine(input);
}

static bool write_seed(void *context, void *bytes, size_t size)
{
    put(context, bytes, size);
    return true;
}

void make_seeds(void)
{
    uint8_t *live = read_sample("bare.o"), *copy = read_sample("lines.o"), *seed = NULL;
    load_sections(live, 0x7f0000000000);
    struct image *image = image_new(live, arrlenu(live));
    json_int_t address = (json_int_t)image_address(image, image_find_function(image, SYMBOL));
    struct message reply = {json_pack("{s:s, s:[[i,i]], s:[i], s:[{s:I, s:i, s:s}]}", "digest", "d",
                                      "sources", 1, 2, "images", (int)arrlen(copy), "functions",
                                      "address", address, "image", 0, "symbol", SYMBOL),
                            copy, arrlenu(copy)};
    REQUIRE(message_write(&reply, write_seed, &seed));
    put(&seed, live, arrlenu(live));
    REQUIRE(examine((struct input){seed, arrlenu(seed)}));
    add_seed(seed, arrlenu(seed));
    json_decref(reply.head);
    image_free(image);
    arrfree(seed);
    arrfree(copy);
    arrfree(live);
}
