#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/containers.h"
#include "report/programs/names.h"

static void test_a_program_is_its_executable_or_its_script(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {"/usr/lib/gcc/x86_64-linux-gnu/12/cc1 -quiet a.c", "cc1"},
        {"cc1", "cc1"},
        {"-bash", "bash"},
        {"build/2to3 x", "2to3"},
        {"postgres: app shop [local] UPDATE", "postgres"},
        {"/usr/lib/postgresql/15/bin/postgres -D data", "postgres"},
        {"ray::Trainer.step", "ray"},
        {"gunicorn: worker [app:app]", "gunicorn"},
        {"/venv/bin/python3.12 /venv/bin/gunicorn app.py", "gunicorn"},
        {"python3 -u -X dev ./jobs/load.py --day 3", "python jobs/load.py"},
        {"python /srv/bin/tool.py", "python /srv/bin/tool.py"},
        {"python /My Work/a b.py c.py", "python /My Work/a b.py"},
        {"python /opt/run /tests/a.py", "python /opt/run"},
        {"/venv/bin/python -m pytest tests", "python -m pytest"},
        {"python -c ***", "python -c"},
        {"python -c print(1)", "python -c"},
        {"python -cprint(1)", "python -c"},
        {"python -B [multiprocessing worker]", "python [multiprocessing worker]"},
        {"python -c from multiprocessing.spawn import spawn_main; spawn_main(pipe_handle=7)",
         "python [multiprocessing worker]"},
        {"python3", "python3"},
        {"/bin/sh -c cc -c a.c", "sh -c"},
        {"java -Xmx1g -jar shop.jar 80", "java -jar shop.jar"},
        {"kworker/u4:2-events", "kworker"},
        {"ksoftirqd/1", "ksoftirqd"},
        {"/usr/bin/jitline record -a", "jitline"},
        {"jitline-broker", "jitline"},
        {"signal-witness      python app.py", "jitline"},
        {"/usr/bin/python3 [jitline helper]", "jitline"},
        {"/", "/"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *name = program_name(names[i][0]);
        assert_string_equal(name, names[i][1]);
        free(name);
    }
}

static void test_a_title_loses_what_is_true_for_a_moment(void **state)
{
    (void)state;
    static const char *const labels[][2] = {
        {"postgres: app shop [local] UPDATE", "postgres: app shop"},
        {"postgres: app shop localhost(5021) idle in transaction", "postgres: app shop"},
        {"postgres: 15/main: checkpointer ", "postgres: 15/main: checkpointer"},
        {"nginx: worker process", "nginx: worker process"},
        {"postgres: checkpointer performing shutdown checkpoint", "postgres: checkpointer"},
        {"/venv/bin/python /srv/app.py 1", "python /srv/app.py 1"},
        {"sshd: me@pts/0", "sshd"},
        {"ray::Trainer.step", "ray"},
        {"redis-server 127.0.0.1:6379", "redis-server 127.0.0.1:6379"},
        {"./serve --on ::1", "./serve --on ::1"},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        char *label = process_label(&(struct process_row){.command = labels[i][0]});
        assert_string_equal(label, labels[i][1]);
        free(label);
    }
}

static void test_a_title_is_shown_only_for_the_role_that_it_tells(void **state)
{
    (void)state;
    static const char *const labels[][2] = {
        {"gunicorn: worker [app:app]", "gunicorn: worker"},
        {"job 37 of 100", "python app.py"},
        {"app: idle", "python app.py"},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        char *label =
            process_label(&(struct process_row){.command = "python app.py", .title = labels[i][0]});
        assert_string_equal(label, labels[i][1]);
        free(label);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_program_is_its_executable_or_its_script),
        cmocka_unit_test(test_a_title_loses_what_is_true_for_a_moment),
        cmocka_unit_test(test_a_title_is_shown_only_for_the_role_that_it_tells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
