/* Whose line pays for a package's time, and by what name the call is shown. */
#include "recording_fixture.h"

#define EVERYTHING ((struct query){0})
#define PACKAGES "/env/lib/python3.12/site-packages/"

static uint32_t code(enum function_kind kind, const char *path, const char *name, const char *text)
{
    uint32_t source = add_source(path, text);
    struct function_row function = {
        .name = name,
        .kind = kind,
        .role = kind == KIND_NUMBA ? ROLE_NUMBA : ROLE_INTERPRETER,
        .source = source,
    };
    return add_frame(
        (struct frame_row){writer_add_function(writer, &function), source, 1, true, false});
}

static uint32_t python(const char *path, const char *name, const char *text)
{
    return code(KIND_PYTHON, path, name, text);
}

static uint32_t binary(const char *path, const char *name, bool is_runtime)
{
    struct function_row function = {
        .name = name, .kind = KIND_NATIVE, .role = ROLE_NATIVE, .object = path};
    return add_frame((struct frame_row){.function = writer_add_function(writer, &function),
                                        .user = !is_runtime});
}

static uint32_t script(const char *text)
{
    return python("/app/job.py", "__main__.<module>", text);
}

static uint32_t sort_values(void)
{
    return python(PACKAGES "pandas/core/frame.py", "pandas.core.frame.DataFrame.sort_values",
                  "take()\n");
}

/* The function that is charged most. */
static void assert_payer(const char *mine, const char *name)
{
    struct query query = {0};
    if (mine)
        arrput(query.mine, mine);
    const char *functions = strstr(print("json", "", query), "\"functions\": [");
    const char *first = strstr(functions, "\"name\": \"") + strlen("\"name\": \"");
    char *found = xstrndup(first, strcspn(first, "\""));
    assert_string_equal(found, name);
    free(found);
}

static void test_a_package_is_charged_to_the_line_that_calls_it_unless_it_is_mine(void **state)
{
    (void)state;
    SAMPLES(10, SAMPLE_USER, script("df.sort_values('v')\n"), sort_values());
    assert_payer(NULL, "__main__.<module>");
    assert_contains(print("text", "summary", EVERYTHING), "└ 100.0% DataFrame.sort_values");
    static const char *const globs[] = {"pandas",   "pandas.core", "pand?s/core",
                                        "frame.py", "/env/lib/",   PACKAGES "pandas"};
    for (size_t i = 0; i < COUNT_OF(globs); i++)
        assert_payer(globs[i], "pandas.core.frame.DataFrame.sort_values");
    assert_payer("env", "__main__.<module>");
    struct query misspelt = {0};
    arrput(misspelt.mine, "panda");
    assert_contains(print("text", "summary", misspelt), "--mine 'panda' matches no code");
}

static void test_an_editable_install_is_the_projects(void **state)
{
    (void)state;
    SAMPLES(10, SAMPLE_USER, script("run()\n"),
            python("/src/tool/core.py", "tool.core.run", "f()\n"), sort_values());
    assert_payer(NULL, "tool.core.run");
}

static void test_the_package_that_is_run_with_m_is_the_projects(void **state)
{
    (void)state;
    SAMPLES(10, SAMPLE_USER, python(PACKAGES "tool/__main__.py", "__main__.<module>", "main()\n"),
            python(PACKAGES "_tool/core.py", "_tool.core.main", "f()\n"), sort_values());
    assert_payer(NULL, "_tool.core.main");
}

static void test_the_package_of_a_console_script_is_the_projects(void **state)
{
    (void)state;
    SAMPLES(10, SAMPLE_USER, python("/env/bin/tool-cli", "__main__.<module>", "sys.exit(cli())\n"),
            python(PACKAGES "click/core.py", "click.core.Command.main", "invoke()\n"),
            python(PACKAGES "tool/core.py", "tool.core.main", "f()\n"), sort_values());
    assert_payer(NULL, "tool.core.main");
}

static void test_a_script_of_ones_own_in_bin_is_no_console_script(void **state)
{
    (void)state;
    SAMPLES(10, SAMPLE_USER, python("/env/bin/report", "__main__.<module>", "df.sort_values()\n"),
            sort_values());
    assert_payer(NULL, "__main__.<module>");
}

static void test_a_package_is_the_project_only_in_the_process_that_runs_it(void **state)
{
    (void)state;
    uint32_t client = script("work()\n");
    uint32_t work = python(PACKAGES "tool/core.py", "tool.core.work", "f()\n");
    SAMPLES(10, SAMPLE_USER, client, work);
    uint32_t process =
        writer_add_process(writer, &(struct process_row){11, 2, "python -m tool", 0, NULL});
    thread = writer_add_thread(writer, &(struct thread_row){process, 11, "main", NULL});
    SAMPLES(30, SAMPLE_USER, client, work);
    assert_contains(print("text", "summary", EVERYTHING), "work   75.0%");
    assert_contains(printed, "<module>   25.0%");
}

static void test_a_stack_with_none_of_the_projects_code_is_charged_within_the_package(void **state)
{
    (void)state;
    SAMPLES(10, SAMPLE_USER, python(PACKAGES "dask/local.py", "dask.local.run", "f()\n"),
            sort_values());
    assert_payer(NULL, "pandas.core.frame.DataFrame.sort_values");
}

static void test_a_system_library_is_charged_to_the_executable_and_ones_own_is_not(void **state)
{
    (void)state;
    uint32_t main_function = binary("/usr/bin/packer", "main", false);
    SAMPLES(10, SAMPLE_USER, main_function, binary("/usr/lib/libz.so.1", "deflate", false));
    SAMPLES(10, SAMPLE_USER, main_function, binary("/env/lib/liblzma.so.5", "lzma_code", false));
    SAMPLES(15, SAMPLE_USER, main_function, binary("/app/build/libmine.so", "mix", false));
    SAMPLES(1, SAMPLE_USER, sort_values());
    assert_contains(print("text", "summary", EVERYTHING), "main   55.6%");
    assert_payer("liblzma", "mix");
}

static void test_a_packages_numba_code_keeps_its_lines_and_the_caller_is_shown(void **state)
{
    (void)state;
    SAMPLES(10, SAMPLE_USER, script("df.sort_values('v')\n"), sort_values(),
            code(KIND_NUMBA, PACKAGES "pandas/kernels.py", "pandas.kernels.merge", "x = y\n"));
    assert_payer(NULL, "pandas.kernels.merge");
    assert_contains(print("text", "summary", EVERYTHING), " 100.0%            1   x = y");
    assert_contains(printed, "df.sort_values('v')\n");
    assert_contains(printed, "└ 100.0% DataFrame.sort_values → merge");
}

static void test_the_summary_goes_on_into_a_package_that_one_line_hands_most_to(void **state)
{
    (void)state;
    SAMPLES(80, SAMPLE_USER, script("df.sort_values('v')\n"), sort_values(),
            binary(PACKAGES "pandas/_libs/algos.so", "algos.so+0x47bf0", false));
    SAMPLES(20, SAMPLE_USER, script("df.sort_values('v')\n"));
    assert_contains(print("text", "summary", EVERYTHING),
                    "Inside the packages that job.py:1 calls   80.0%");
    assert_contains(printed, "  80.0%            1   take()");
}

static void test_a_call_is_shown_by_its_public_name(void **state)
{
    (void)state;
    const char *random = PACKAGES "numpy/random/mtrand.so";
    SAMPLES(40, SAMPLE_USER, python("/app/a.py", "a.f", "x = np.random.rand(n) * 2\n"),
            binary(random, "__Pyx_CyFunction_CallAsMethod", true),
            binary(random, "numpy.random.mtrand.RandomState.rand [python wrapper]", true));
    SAMPLES(30, SAMPLE_USER, python("/app/b.py", "b.f", "x = df.s.str.zfill(5)\n"),
            python(PACKAGES "pandas/a.py", "pandas.a.forbid.<locals>.wrapper", "f()\n"),
            python(PACKAGES "pandas/a.py", "pandas.a.StringMethods.zfill", "f()\n"));
    SAMPLES(20, SAMPLE_USER, python("/app/c.py", "c.f", "x = pd.read_csv(path)\n"),
            python(PACKAGES "pandas/io/readers.py", "pandas.io.readers.read_csv", "f()\n"));
    SAMPLES(6, SAMPLE_USER, python("/app/d.py", "d.f", "x = fast.fold(a)\n"),
            binary(PACKAGES "fast/_core.abi3.so", "_core.abi3.so+0x1200", false));
    SAMPLES(4, SAMPLE_USER, python("/app/e.py", "e.f", "x = f(a) + b\n"),
            binary(PACKAGES "fast/_core.abi3.so", "_core.abi3.so+0x1200", false));
    assert_contains(print("text", "lines", EVERYTHING), "└ 40.0% np.random.rand\n");
    assert_contains(printed, "└ 30.0% StringMethods.zfill ");
    assert_contains(printed, "└ 20.0% pd.read_csv ");
    assert_contains(printed, "└ 6.0% fast.fold\n");
    assert_contains(printed, "└ 4.0% fast._core\n");
}

static void test_recursion_beneath_a_line_is_one_row(void **state)
{
    (void)state;
    uint32_t line = script("copy.deepcopy(x)\n");
    uint32_t outer = library("copy.deepcopy", KIND_PYTHON, ROLE_INTERPRETER);
    uint32_t inner = library("copy._deepcopy_list", KIND_PYTHON, ROLE_INTERPRETER);
    SAMPLES(60, SAMPLE_USER, line, outer, inner, outer, inner, outer, inner);
    SAMPLES(40, SAMPLE_USER, line, outer, inner, outer);
    assert_contains(print("text", "lines", EVERYTHING),
                    "└ 100.0% copy.deepcopy\n"
                    "                         └ 60.0% copy._deepcopy_list\n");
    assert_null(strstr(strstr(printed, "_deepcopy_list"), "└"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORDING_TEST(test_a_package_is_charged_to_the_line_that_calls_it_unless_it_is_mine),
        RECORDING_TEST(test_an_editable_install_is_the_projects),
        RECORDING_TEST(test_the_package_that_is_run_with_m_is_the_projects),
        RECORDING_TEST(test_the_package_of_a_console_script_is_the_projects),
        RECORDING_TEST(test_a_script_of_ones_own_in_bin_is_no_console_script),
        RECORDING_TEST(test_a_package_is_the_project_only_in_the_process_that_runs_it),
        RECORDING_TEST(test_a_stack_with_none_of_the_projects_code_is_charged_within_the_package),
        RECORDING_TEST(test_a_system_library_is_charged_to_the_executable_and_ones_own_is_not),
        RECORDING_TEST(test_a_packages_numba_code_keeps_its_lines_and_the_caller_is_shown),
        RECORDING_TEST(test_the_summary_goes_on_into_a_package_that_one_line_hands_most_to),
        RECORDING_TEST(test_a_call_is_shown_by_its_public_name),
        RECORDING_TEST(test_recursion_beneath_a_line_is_one_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
