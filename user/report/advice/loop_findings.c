#include "report/advice/loop_findings.h"

#include <math.h>

#include "base/containers.h"
#include "report/numba/arguments.h"
#include "report/numba/causes.h"

#define LEAST_DISPATCH 0.15 /* of CPU time */

/* One cause on one line, which may be in several loops or signatures. */
struct claim {
    struct cause cause;
    double on_one_thread;
};

static struct claim *add_claim(struct claim *claims, const struct hot_loop *loop,
                               struct cause *cause)
{
    double alone = (double)cause->at_stake * (double)loop->on_one_thread / (double)loop->samples;
    array_each (claim, claims) {
        if (strcmp(claim->cause.code, cause->code) == 0 &&
            place_equals(claim->cause.place, cause->place)) {
            claim->cause.samples += cause->samples;
            claim->cause.at_stake += cause->at_stake;
            claim->on_one_thread += alone;
            return claims;
        }
    }
    arrput(claims, ((struct claim){*cause, alone}));
    cause->words = NULL;
    return claims;
}

static void add_finding(struct finder *finder, const struct claim *claim)
{
    const struct tally *tally = finder->measures->tally;
    const struct cause *cause = &claim->cause;
    double seconds = tally_seconds(tally, cause->samples);
    struct sighting at_stake = {.seconds = tally_seconds(tally, cause->at_stake),
                                .on_one_thread = claim->on_one_thread / tally->profile->capture.hz};
    struct gain saved = finder_saving(finder, at_stake);
    const char *subject = "It";
    if (strcmp(cause->code, "not_parallel") == 0) {
        seconds = at_stake.seconds = finder_function_seconds(finder, cause->place.function);
        at_stake.on_one_thread =
            fmax(at_stake.on_one_thread, 0) * seconds / tally_seconds(tally, cause->at_stake);
        saved =
            (struct gain){finder_saving(finder, at_stake).wall * (1 - 1 / finder->pools.cpus), 0};
        subject = "The function";
    }
    double share = fmin(1, seconds / finder->measures->cpu);
    struct finding finding = {
        .code = cause->code,
        .place = cause->place,
        .share = share,
        .message = xasprintf("%s %s takes %.0f%% of CPU time. %s The program gets", cause->words,
                             subject, 100 * share, cause->remedy),
        .cure = *cause->cure ? xstrdup(cause->cure) : NULL,
        .is_proved = cause->is_proved,
    };
    finder_add(finder, finding, saved);
}

void find_loop_causes(struct finder *finder)
{
    const struct hot_loops *loops = finder->measures->loops;
    struct claim *claims = NULL;
    array_each (loop, loops->all) {
        if (!hot_loop_is_listed(loops, loop))
            break;
        struct cause *causes = loop->is_projects ? causes_of(loops, loop) : NULL;
        array_each (cause, causes)
            if (cause->code)
                claims = add_claim(claims, loop, cause);
        causes_free(causes);
    }
    array_each (claim, claims) {
        if (claim->cause.samples >= LEAST_EVIDENCE_SAMPLES / 2)
            add_finding(finder, claim);
        free(claim->cause.words);
    }
    arrfree(claims);
}

void find_slow_dispatch(struct finder *finder)
{
    static const struct {
        const char *what, *cure;
    } kinds[] = {
        [ARGUMENT_OMITTED] = {"A default argument is left out, so Numba looks it up for each call",
                              "pass every argument"},
        [ARGUMENT_FUNCTION] = {"A function is passed, which Numba types in Python for each call",
                               "call that function by its name inside the compiled one"},
        [ARGUMENT_LIST] = {"A Python list or set is passed, which Numba copies for each call",
                           "pass an array, or a numba.typed.List that is made once"},
    };
    const struct measures *measures = finder->measures;
    struct slow_call *calls = arguments_find_slow(measures->tally->profile, finder->query);
    array_each (call, calls) {
        struct sighting spent = {.seconds = tally_seconds(measures->tally, call->dispatch)};
        double share = spent.seconds / measures->cpu;
        const char *cure = kinds[call->argument].cure;
        if (share < LEAST_DISPATCH)
            continue;
        struct finding finding = {
            .code = "slow_dispatch",
            .place = call->place,
            .share = share,
            .message = xasprintf(
                "%s. Dispatch takes %.0f%% of CPU time. Instead, %s%s:", kinds[call->argument].what,
                100 * share, cure,
                call->dispatch > call->body ? ", or move the loop into Numba" : ""),
            .cure = xstrdup(cure),
        };
        if (call->dispatch > call->body)
            spent.seconds =
                fmax(spent.seconds, finder_function_seconds(finder, call->place.function));
        finder_add(finder, finding, finder_saving(finder, spent));
    }
    arrfree(calls);
}
