/* What a recording keeps of a command line. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/containers.h"
#include "process/command_line.h"

struct example {
    const char *given; /* with | between its words */
    const char *kept;  /* NULL if it is all */
};

static void check(const struct example *examples, size_t count, enum arguments arguments)
{
    for (size_t i = 0; i < count; i++) {
        char *words = xstrdup(examples[i].given), *whole = xstrdup(words);
        size_t size = strlen(words);
        for (size_t at = 0; at < size; at++) {
            if (words[at] == '|') {
                words[at] = '\0';
                whole[at] = ' ';
            }
        }
        char *line = command_line_of_file(words, size + 1, arguments);
        assert_string_equal(line, examples[i].kept ? examples[i].kept : whole);
        free(line);
        free(whole);
        free(words);
    }
}

static void test_masking_hides_credentials_however_they_are_given(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"app|--password|hunter 2|--port|80", "app --password *** --port 80"},
        {"app|--db-pass=a b;c|-v", "app --db-pass=*** -v"},
        {"app|-apiKey|x|--client_secret|y|--token|--z",
         "app -apiKey *** --client_secret *** --token ***"},
        {"env|PGPASSWORD=x|AWS_SECRET_ACCESS_KEY=y|MYSQL_PWD=z|A=1|app",
         "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** MYSQL_PWD=*** A=1 app"},
        {"java|-Dspring.datasource.password=x|-jar|a.jar",
         "java -Dspring.datasource.password=*** -jar a.jar"},
        {"app|postgres://bob:p@ss/w#rd@db:5432/main", "app postgres://bob:***@db:5432/main"},
        {"app|--broker=redis://:x@cache/0", "app --broker=redis://:***@cache/0"},
        {"app|amqp://@queue", "app amqp://@queue"},
        {"git|clone|https://t0ken@example.com/a", "git clone https://***@example.com/a"},
        {"app|bob:x@tcp(db)/main", "app bob:***@tcp(db)/main"},
        {"app|jdbc:mysql://bob:x@db/main", "app jdbc:***@db/main"},
        {"app|https://example.com/?a=1&access_token=x",
         "app https://example.com/?a=1&access_token=***"},
        {"app|host=db password=x", "app host=db password=***"},
        {"app|{\"user\": \"bob\", \"password\": \"x\"}",
         "app {\"user\": \"bob\", \"password\": ***"},
        {"curl|-H|Authorization: Bearer x|-u|bob:x", "curl -H Authorization: *** -u ***"},
        {"sudo|mysql|-px|main", "sudo mysql -p*** main"},
        {"worker --token x --name y", "worker --token ***"},
        {"python3.11|-u|-c|k='x'|1", "python3.11 -u -c *** 1"},
        {"python|-Bcprint(1)", "python -Bc***"},
        {"env|python|-X|dev|-Ic|x", "env python -X dev -Ic ***"},
        {"/bin/bash|-lc|x", "/bin/bash -lc ***"},
        {"bash|-ce|x", "bash -ce ***"},
        {"node|--eval=x", "node --eval=***"},
        {"su|bob|-c|app x", "su bob -c ***"},
        {"python|-c|from multiprocessing.spawn import spawn_main; "
         "spawn_main(pipe_handle=7)|--multiprocessing-fork",
         "python [multiprocessing worker]"},
    };
    check(examples, COUNT_OF(examples), ARGUMENTS_MASKED);
}

static void test_masking_keeps_what_is_no_credential(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"python|train.py|--max-tokens|512|--author=bob|--passes|3|--keyboard|us", NULL},
        {"python|-m|app|-c|app.conf|--no-password|input.csv", NULL},
        {"gcc|-c|secret.c||-o|token.o", NULL},
        {"app|https://example.com:8443/a|bob@example.com|localhost:80", NULL},
        {"nginx: worker process", NULL},
    };
    check(examples, COUNT_OF(examples), ARGUMENTS_MASKED);
    check(&(struct example){"python|-c|x|--password=y", NULL}, 1, ARGUMENTS_ALL);
}

static void test_none_keeps_the_program_and_its_script_or_module(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"/my bin/app|serve|x", "/my bin/app"},
        {"/usr/bin/python3|-u|-W|ignore|app.py|x", "/usr/bin/python3 app.py"},
        {"python|-um|pkg.app|x", "python -um pkg.app"},
        {"python|-mapp|x", "python -mapp"},
        {"python|-c|x|y", "python -c"},
        {"python|-cx", "python"},
        {"python|-|x", "python -"},
        {"sh|-s|x", "sh -s"},
        {"node|--token|x|app.js", "node"},
        {"java|-Xmx1g|-cp|lib|org.app.Main|x", "java org.app.Main"},
        {"java|-jar|app.jar|x", "java -jar app.jar"},
        {"postgres: bob main 10.0.0.1(5000) SELECT|||", "postgres"},
        {"python|-B|-c|from multiprocessing.resource_tracker import main;main(5)",
         "python [resource tracker]"},
    };
    check(examples, COUNT_OF(examples), ARGUMENTS_NONE);
}

static void test_a_long_line_is_masked_before_it_is_cut(void **state)
{
    (void)state;
    char *url = xasprintf("%0*d x://bob:hunter2%0*d@db", LONGEST_COMMAND - 20, 0, 100, 0);
    char *line = command_line_of_words((char *[]){url, url, NULL}, ARGUMENTS_MASKED);
    assert_int_equal(strlen(line), LONGEST_COMMAND);
    assert_null(strstr(line, "hunter"));
    free(line);
    free(url);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_masking_hides_credentials_however_they_are_given),
        cmocka_unit_test(test_masking_keeps_what_is_no_credential),
        cmocka_unit_test(test_none_keeps_the_program_and_its_script_or_module),
        cmocka_unit_test(test_a_long_line_is_masked_before_it_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
