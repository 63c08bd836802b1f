/* A symbol, then after a NUL its name in DWARF: as Numba's, Cython's, C++'s, a path, a glob. */
#include <string.h>

#include "base/containers.h"
#include "base/glob.h"
#include "base/plain_text.h"
#include "capture/recovery/proof.h"
#include "code/numba/classify.h"
#include "code/numba/names.h"
#include "code/symbols/cython.h"
#include "code/symbols/demangle.h"
#include "fuzz.h"

static void use_and_free(char *text)
{
    use_text(text);
    free(text);
}

static void use_name(struct numba_name *name)
{
    char *text = numba_name_format(name);
    numba_name_clear(name);
    if (numba_name_parse_perf_map(text, name))
        numba_name_clear(name);
    free(text);
}

static bool has_function(void *context, const char *name)
{
    return strcmp(name, context) == 0;
}

void fuzz(struct input input)
{
    char *plain = plain_text((const char *)input.bytes, input.size);
    for (const char *at = plain; *at; at++)
        REQUIRE((unsigned char)*at >= ' ' && *at != 0x7f);
    free(plain);

    char *symbol = take_text(&input), *other = take_text(&input), *signature;
    struct numba_name name;
    if (numba_name_parse(symbol, *other ? other : NULL, &name))
        use_name(&name);
    if (numba_name_parse_perf_map(symbol, &name))
        use_name(&name);
    use_and_free(proof_lasting_name(symbol));
    use_and_free(cython_name(symbol, &(struct symbol_asker){has_function, other}));
    cython_is_helper(symbol);
    use_and_free(demangle(symbol, &signature));
    use_and_free(signature);
    classify_source_is_user(other);
    classify_native(other, symbol, false);
    classify_python(other, symbol);
    glob_matches(symbol, other);
    free(other);
    free(symbol);
}

#define TAGS "B2v1B8c8tJTIcFE"
#define F "_ZN8__main__1f" TAGS
#define SEED(text) add_seed(text, sizeof(text) - 1)

void make_seeds(void)
{
    SEED(F "5ArrayIhLi2E1C7mutable7alignedEd5ArrayIfLi0E1F8readonly7alignedE");
    SEED(F "8UniTupleIxLi2EE5TupleIbvE6RecordILi663EE12unicode_type\0f");
    SEED(F "23Literal_5bint_5d_283_2930list_28int64_29_3civ_3dNone_3e");
    SEED(F "N21omitted_28default_3d16_25_29E");
    SEED("_ZN1m15gr_c3_b6_c3_9fe12_3clocals_3e12_3clambda_3e" TAGS "x");
    SEED("__gufunc__._ZN13_3cdynamic_3e36__numba_parfor_gufunc_0x7f0123456789" TAGS "x\0" F "d");
    SEED("_ZN13_3cdynamic_3e22__numba_array_expr_0x7" TAGS "d");
    SEED("_ZN7cpython11__mp_main__1f" TAGS "d");
    SEED("cfunc." F "d");
    SEED("_ZN5numba6called2np5roundB2v0E\0np.round");
    SEED("NRT_decref\0/usr/lib/x86_64-linux-gnu/libm.so.6");
    SEED("halftone.dither [python wrapper](uint8[:, ::1])");
    SEED("numba.core.dispatcher.Dispatcher.compile\0/v/site-packages/numba/core/dispatcher.py");
    SEED("__pyx_pw_3pkg_3mod_5load_x\0__pyx_pf_3pkg_3mod_4load_x");
    SEED("__pyx_pf_3mod_4load_x.isra.0\0__pyx_pw_3mod_5load_x");
    SEED("__pyx_fuse_0_1__pyx_f_3mod_add");
    SEED("__pyx_pymod_exec_mod");
    SEED("_ZNK2ns1A3getIiEET_PFviES1_.cold@plt");
    SEED("_ZN4core3fmt5write17h0123456789abcdefE");
    SEED("*[![:alpha:]a-\xc3\xb6]?\\*\0x1\xc3\xb6*");
    SEED("_RNvCs1234_4core5write\0\xe2\x80\xae\xf0\x9f\x99\x82\x1b[2J");
}
