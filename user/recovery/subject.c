#include "recovery/subject.h"

#include <inttypes.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/containers.h"
#include "numba/names.h"
#include "recovery/helper.h"
#include "recovery/proof.h"
#include "symbols/crash_guard.h"
#include "symbols/jit_image.h"

#define MOST_FUNCTIONS 4096
#define MOST_IMAGES 64
#define MOST_SOURCES 4096
#define LONGEST_REASON 400

static const char *const differences[] = {
    [DIFFERENCE_NAME] = "it compiled again under another name or signature",
    [DIFFERENCE_CODE] = "it compiled again to different code; a global that it uses may have "
                        "changed since it was compiled",
    [DIFFERENCE_CALLEE] = "it compiled again with calls to different functions; a global that it "
                          "uses may have changed since it was compiled",
    [DIFFERENCE_CONSTANT] = "it compiled again with different constants; a global that it uses "
                            "may have changed since it was compiled",
};

static char *user_name(const char *symbol)
{
    struct numba_name name;
    if (!numba_name_parse(symbol, NULL, &name))
        return NULL;
    char *text = numba_name_may_hold_user_code(&name) ? numba_name_format(&name) : NULL;
    numba_name_clear(&name);
    return text;
}

static int by_start(const void *a, const void *b)
{
    const struct subject_function *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

struct subject *subject_new(struct module *module)
{
    struct subject *subject = xcalloc(1, sizeof(*subject));
    struct image *image = image_new(module->image, module->image_size);
    bool has_user_code = false;
    for (size_t i = 0; image && !image->has_lines && i < arrlenu(image->symbols); i++) {
        const struct image_symbol *symbol = &image->symbols[i];
        if (!symbol->is_function || arrlen(subject->functions) == MOST_FUNCTIONS)
            continue;
        struct subject_function function = {image_address(image, symbol), symbol->size,
                                            .name = user_name(symbol->name)};
        has_user_code |= function.name != NULL;
        arrput(subject->functions, function);
    }
    image_free(image);
    if (!has_user_code) {
        subject_free(subject);
        return NULL;
    }
    qsort(subject->functions, arrlenu(subject->functions), sizeof(*subject->functions), by_start);
    subject->module = module_use(module);
    subject->met_ns = monotonic_ns();
    return subject;
}

static void forget_proofs(struct subject *subject)
{
    array_each (image, subject->lines.images)
        free(image->bytes);
    arrfree(subject->lines.images);
    arrfree(subject->lines.functions);
    array_each (function, subject->functions) {
        function->recovered = false;
        function->reason = differences[DIFFERENCE_CODE]; /* if the helper finds no equal */
    }
}

void subject_free(struct subject *subject)
{
    forget_proofs(subject);
    array_each (function, subject->functions)
        free(function->name);
    arrfree(subject->functions);
    arrfree(subject->lines.sources);
    module_release(subject->module);
    free(subject->reason);
    free(subject);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct subject_function *function = item;
    return address < function->start ? -1 : address - function->start >= function->size;
}

struct subject_function *subject_function_at(const struct subject *subject, uint64_t address)
{
    return bsearch(&address, subject->functions, arrlenu(subject->functions),
                   sizeof(*subject->functions), compare_address);
}

void subject_set_reason(struct subject *subject, const char *reason)
{
    free(subject->reason);
    subject->reason = reason ? xstrndup(reason, LONGEST_REASON) : NULL;
}

/* The code alone is not enough: a comment moves every line and changes no byte. */
static void make_key(struct subject *subject, const char *digest)
{
    size_t size;
    const char *package = helper_package(&size);
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, package, size);
    XXH3_128bits_update(&state, digest, strlen(digest));
    struct image *image = image_new(subject->module->image, subject->module->image_size);
    for (size_t i = 0; image && i < arrlenu(image->sections); i++) {
        array_each (index, image->sections[i].symbols) {
            const struct image_symbol *symbol = &image->symbols[*index];
            char *name = symbol->is_function ? user_name(symbol->name) : NULL;
            if (name)
                XXH3_128bits_update(&state, image->sections[i].bytes + symbol->offset,
                                    symbol->size);
            free(name);
        }
    }
    image_free(image);
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    snprintf(subject->key, sizeof(subject->key), "%016" PRIx64 "%016" PRIx64, (uint64_t)hash.high64,
             (uint64_t)hash.low64);
}

bool subject_take_copy(struct subject *subject, const json_t *answer)
{
    const char *digest = json_string_value(json_object_get(answer, "digest"));
    const char *reason = json_string_value(json_object_get(answer, "reason"));
    const json_t *sources = json_object_get(answer, "sources");
    subject_set_reason(subject, digest ? NULL : reason ? reason : "it could not be copied");
    if (!digest)
        return false;
    arrfree(subject->lines.sources);
    for (size_t i = 0; i < json_array_size(sources) && i < MOST_SOURCES; i++) {
        const json_t *pair = json_array_get(sources, i);
        struct source_checksum source = {(uint32_t)json_integer_value(json_array_get(pair, 0)),
                                         json_integer_value(json_array_get(pair, 1))};
        arrput(subject->lines.sources, source);
    }
    make_key(subject, digest);
    return true;
}

static uint64_t number(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

void subject_make_portable(const struct subject *subject, struct message *reply)
{
    const json_t *functions = json_object_get(reply->head, "functions");
    for (size_t i = 0; i < json_array_size(functions); i++) {
        json_t *function = json_array_get(functions, i);
        uint64_t offset = number(function, "address") - subject->functions[0].start;
        json_object_set_new(function, "offset", json_integer((json_int_t)offset));
    }
}

static bool relocate(const struct recovered_image *image)
{
    struct crash crash = {0};
    CRASH_GUARD(&crash, false);
    image_assign_addresses(image->bytes, image->size);
    return jit_image_relocate(image->bytes, image->size, NULL) == 0;
}

/* Returns the parsed images, in which a NULL stands for one that is damaged. */
static struct image **take_images(struct subject *subject, const struct message *reply)
{
    const json_t *sizes = json_object_get(reply->head, "images");
    struct image **images = NULL;
    for (size_t i = 0, start = 0; i < json_array_size(sizes) && i < MOST_IMAGES; i++) {
        size_t size = (size_t)json_integer_value(json_array_get(sizes, i));
        if (!size || size > reply->size - start)
            break;
        struct recovered_image kept = {xmemdup(reply->data + start, size), size};
        start += size;
        arrput(images, relocate(&kept) ? image_new(kept.bytes, size) : NULL);
        arrput(subject->lines.images, kept);
    }
    return images;
}

static const struct image_symbol *function_starting_at(const struct image *image, uint64_t address)
{
    array_each (symbol, image->symbols)
        if (symbol->is_function && image_address(image, symbol) == address)
            return symbol;
    return NULL;
}

static bool prove_function(struct subject *subject, const struct image *live, struct image **images,
                           const json_t *claim)
{
    uint64_t start = subject->functions[0].start + number(claim, "offset");
    uint64_t index = number(claim, "image");
    const char *name = json_string_value(json_object_get(claim, "symbol"));
    struct subject_function *function = subject_function_at(subject, start);
    const struct image *image = index < arrlenu(images) ? images[index] : NULL;
    const struct image_symbol *copy = image && name ? image_find_function(image, name) : NULL;
    const struct image_symbol *original = function_starting_at(live, start);
    if (!function || function->recovered || !copy || !original)
        return false;
    enum difference difference = proof_compare(live, original, image, copy);
    function->reason = differences[difference];
    if (!difference && !image->has_lines)
        function->reason = "this version of Numba made no line table for it";
    if (function->reason)
        return !function->name;
    function->recovered = true;
    struct recovered_function found = {start, original->size, index, image_address(image, copy)};
    arrput(subject->lines.functions, found);
    return true;
}

bool subject_prove(struct subject *subject, const struct message *reply)
{
    forget_proofs(subject);
    subject_set_reason(subject, json_string_value(json_object_get(reply->head, "reason")));
    struct image *live = image_new(subject->module->image, subject->module->image_size);
    struct image **images = take_images(subject, reply);
    const json_t *claims = json_object_get(reply->head, "functions");
    bool all = true;
    for (size_t i = 0; live && i < json_array_size(claims) && i < arrlenu(subject->functions); i++)
        all &= prove_function(subject, live, images, json_array_get(claims, i));
    array_each (image, images)
        image_free(*image);
    arrfree(images);
    image_free(live);

    bool some = false;
    array_each (function, subject->functions)
        some |= function->recovered && function->name;
    return all && some;
}
