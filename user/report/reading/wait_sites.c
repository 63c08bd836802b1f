#include "report/reading/wait_sites.h"

#include <fnmatch.h>

#include "base/containers.h"

enum {
    /* An event loop is this near to the call that polls. Further out, its callbacks may wait too.
     */
    NEAREST_CALLERS = 4,
    /* A thread's first function, and one that it calls. */
    ROOT_CALLERS = 2,
};

/* `globs` are separated by spaces. */
struct site_rule {
    const char *globs;
    enum awaited awaited;
    enum {
        DECIDES,
        UNLESS_CALLERS_KNOW,
        IF_POLLING, /* as against a callback of the loop, which may well block in a read */
    } force;
};

static const struct site_rule python_rules[] = {
    {"selectors.*", AWAITED_REQUESTS, UNLESS_CALLERS_KNOW},
    {"threading.*wait threading.*wait_for threading.*acquire", AWAITED_CONDITION,
     UNLESS_CALLERS_KNOW},
    {"queue.*get multiprocessing.queues.*get", AWAITED_QUEUE, UNLESS_CALLERS_KNOW},
    {"multiprocessing.connection.*recv* multiprocessing.connection.*poll "
     "multiprocessing.connection.wait socket.*readinto ssl.*read ssl.*recv*",
     AWAITED_PLAIN, UNLESS_CALLERS_KNOW},
    {"*.synchronize.*__enter__", AWAITED_SHARED_LOCK, UNLESS_CALLERS_KNOW},

    {"threading.*join threading.*_wait_for_tstate_lock threading._shutdown queue.*put queue.*join "
     "concurrent.futures._base.* multiprocessing.pool.*wait multiprocessing.pool.*next "
     "multiprocessing.popen_* subprocess.* joblib.parallel.*retrieve* dask.local.queue_get",
     AWAITED_COLLEAGUE, DECIDES},
    {"*resource_tracker.main multiprocessing.forkserver.main multiprocessing.pool.worker "
     "multiprocessing.pool.*_handle_* multiprocessing.pool.*_wait_for_updates "
     "*process*._process_worker *process*.*wait_result_broken_or_wakeup "
     "concurrent.futures.thread._worker concurrent.futures.thread.*_worker billiard.*",
     AWAITED_JOBS, DECIDES},
    {"asyncio.*_run_once gevent.hub.* eventlet.hubs.* twisted.internet.*doPoll trio._core.* "
     "gunicorn.arbiter.* zmq.sugar.poll.*",
     AWAITED_REQUESTS, DECIDES},
    {"socket.*accept multiprocessing.connection.*accept socketserver.*serve_forever "
     "socketserver.*handle_request http.server.*handle_one_request",
     AWAITED_CONNECTIONS, DECIDES},
};

/* The C library's. Its names vary by version, and some are missing where it is stripped. */
static const struct site_rule system_rules[] = {
    {"*epoll_wait* *epoll_pwait* select __select pselect __pselect *_pselect6", AWAITED_REQUESTS,
     UNLESS_CALLERS_KNOW},
    {"poll __poll ppoll __ppoll __GI___poll __GI_ppoll", AWAITED_EVENTS, UNLESS_CALLERS_KNOW},
    {"accept accept4 __libc_accept", AWAITED_CONNECTIONS, DECIDES},
    {"pause __libc_pause *sigsuspend *sigwait *sigwaitinfo *sigtimedwait", AWAITED_JOBS, DECIDES},
    {"*pthread_join *pthread_*join_* wait3 wait4 __wait4 __GI___wait4 waitid __waitid waitpid "
     "std::thread::join",
     AWAITED_COLLEAGUE, DECIDES},
    {"*pthread_cond_*wait* std::condition_variable::*", AWAITED_NATIVE_CONDITION,
     UNLESS_CALLERS_KNOW},
    {"*pthread_mutex_*lock* *pthread_rwlock_*lock* *lll_lock_wait* *lll_mutex_lock*", AWAITED_MUTEX,
     UNLESS_CALLERS_KNOW},
    {"flock __flock *fcntl* lockf* semop semtimedop __semtimedop", AWAITED_SHARED_LOCK, DECIDES},
};

/* Programs' and libraries' own. */
static const struct site_rule native_rules[] = {
    {"uv__io_poll uv_run ev_run event_base_loop aeProcessEvents aeMain ngx_epoll_process_events "
     "ngx_process_events_and_timers g_main_context_iterate* "
     "g_main_loop_run sd_event_wait Java_sun_nio_ch_EPoll* "
     "tokio::runtime::io::* boost::asio::detail::*_reactor::run",
     AWAITED_REQUESTS, IF_POLLING},
    /* PostgreSQL waits for everything in one function, so only its callers tell. */
    {"secure_read PostmasterMain ServerLoop CheckpointerMain *WriterMain *LauncherMain "
     "StartAutoVacLauncher "
     "PgArchiverMain SysLoggerMain",
     AWAITED_REQUESTS, IF_POLLING},
    {"runtime.netpoll", AWAITED_REQUESTS, DECIDES},
    {"runtime.mPark runtime.stopm runtime.sysmon runtime.notesleep runtime.notetsleep*",
     AWAITED_JOBS, DECIDES},
    {"CallJavaMainInNewThread ContinueInNewThread* JLI_Launch", AWAITED_COLLEAGUE, DECIDES},
    {"ObjectMonitor::enter* ObjectMonitor::EnterI* std::sys::*Mutex::lock_contended", AWAITED_MUTEX,
     DECIDES},
};

/* Whatever polls in these is an event loop, even if they are stripped. */
static const char event_libraries[] = "*/uvloop/* */gevent/* */libuv* */libev.* */libevent*";

static bool is_among(const char *globs, const char *name)
{
    char glob[64];
    for (size_t length; (length = strcspn(globs, " ")); globs += length + (globs[length] != 0)) {
        *(char *)mempcpy(glob, globs, length < sizeof(glob) ? length : 0) = '\0';
        if (fnmatch(glob, name, 0) == 0)
            return true;
    }
    return false;
}

static const struct site_rule *find_rule(const struct function_row *function)
{
    bool is_python = function->kind == KIND_PYTHON, is_system = function->role == ROLE_SUPPORT;
    const struct site_rule *rules = is_python   ? python_rules
                                    : is_system ? system_rules
                                                : native_rules;
    size_t count = is_python   ? COUNT_OF(python_rules)
                   : is_system ? COUNT_OF(system_rules)
                               : COUNT_OF(native_rules);
    for (size_t i = 0; i < count; i++)
        if (is_among(rules[i].globs, function->name))
            return &rules[i];
    return NULL;
}

struct wait_sites {
    const struct profile *profile;
    struct {
        uint32_t key; /* a function */
        const struct site_rule *value;
    } * rules;
};

struct wait_sites *wait_sites_new(const struct profile *profile)
{
    return xmemdup(&(struct wait_sites){.profile = profile}, sizeof(struct wait_sites));
}

void wait_sites_free(struct wait_sites *sites)
{
    hmfree(sites->rules);
    free(sites);
}

static const struct site_rule *rule_for(struct wait_sites *sites, uint32_t frame)
{
    uint32_t id = sites->profile->frames[frame].function;
    if (hmgeti(sites->rules, id) < 0)
        hmput(sites->rules, id, find_rule(&sites->profile->functions[id].row));
    return hmget(sites->rules, id);
}

static bool polls(enum awaited awaited)
{
    return awaited == AWAITED_REQUESTS || awaited == AWAITED_EVENTS;
}

enum awaited awaited_on(struct wait_sites *sites, const uint32_t *frames, size_t depth)
{
    enum awaited found = AWAITED_PLAIN;
    size_t callers = 0; /* in native code other than the runtimes' */
    while (depth-- > 0) {
        const struct function_row *function = frame_function(sites->profile, frames[depth]);
        bool is_python = function->kind == KIND_PYTHON;
        bool is_caller = !is_python && function->role == ROLE_NATIVE;
        callers += is_caller;
        if (is_caller && callers > NEAREST_CALLERS)
            continue;
        if (is_caller && polls(found) && function->object &&
            is_among(event_libraries, function->object))
            return AWAITED_REQUESTS;
        const struct site_rule *rule = rule_for(sites, frames[depth]);
        if (rule && rule->force == IF_POLLING && !polls(found))
            continue;
        if (rule && rule->force != UNLESS_CALLERS_KNOW)
            return rule->awaited;
        if (rule)
            found = rule->awaited;
        /* Python polls one socket that has a timeout, and so do clients such as libpq. */
        else if (is_python)
            return found == AWAITED_EVENTS || (found == AWAITED_REQUESTS && callers) ? AWAITED_PLAIN
                                                                                     : found;
    }
    return found == AWAITED_REQUESTS && callers > ROOT_CALLERS ? AWAITED_EVENTS : found;
}
