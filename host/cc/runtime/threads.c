/* OpenMP on the host: the functions that clang turns its directives into, and those of omp.h for threads.
 * There is one pool. A region inside another has one thread, a league has one team, and a task runs at once. */
#include "runtime.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { MOST_THREADS = 1024, MOST_SHARED = 128, SPINS = 20000 };
/* Schedules, as clang numbers them. */
enum { CHUNKED = 33, STATIC = 34, GUIDED = 36, RUNTIME = 37, AUTO = 38, OF_TEAMS = 91, SCHEDULE_BITS = 0xffff };

struct signal { _Alignas(64) int count; int sleepers; };

struct team {
    int size, limit, arrived, lock;
    void *body, *shared[MOST_SHARED];
    struct signal passed;
    /* The loop whose iterations are handed out. */
    int64_t next, last, chunk;
};

/* A region of the program may call a library that has its loops. */
#define EXPORTED(name) __asm__("__bbprof_" #name)
struct team pool EXPORTED(pool);
struct signal starts[MOST_THREADS] EXPORTED(starts), ends EXPORTED(ends);
int workers EXPORTED(workers) = 1, pool_is_taken EXPORTED(pool_is_taken), wanted_threads EXPORTED(wanted_threads);
int active_levels EXPORTED(active_levels) = 1;
__thread struct member { struct team *team; int number; } self EXPORTED(self);
__thread int serial_depth EXPORTED(serial_depth), thread_limit EXPORTED(thread_limit);
static __thread struct team alone = {.size = 1};
static __thread int requested;

#pragma GCC visibility push(hidden)

static struct team *team(void) { return self.team && !serial_depth ? self.team : &alone; }

static void raise_signal(struct signal *signal) {
    __atomic_add_fetch(&signal->count, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&signal->sleepers, __ATOMIC_SEQ_CST)) syscall(SYS_futex, &signal->count, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* Waits until the count is no longer `seen`. */
static void await_signal(struct signal *signal, int seen) {
    for (int spin = 0; __atomic_load_n(&signal->count, __ATOMIC_SEQ_CST) == seen; spin++) {
        if (spin < SPINS) {
            if (spin % 1024 == 1023) sched_yield();
            continue;
        }
        __atomic_add_fetch(&signal->sleepers, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_futex, &signal->count, FUTEX_WAIT_PRIVATE, seen, NULL);
        __atomic_sub_fetch(&signal->sleepers, 1, __ATOMIC_SEQ_CST);
    }
}

static bool try_lock(int *lock) { return !__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE); }
static void take_lock(int *lock) { while (!try_lock(lock)) sched_yield(); }
static void drop_lock(int *lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }

/* A body ignores the arguments beyond its own. */
static void call(void *body, void **shared) {
#define FOUR(at) shared[at], shared[at + 1], shared[at + 2], shared[at + 3]
#define SIXTEEN(at) FOUR(at), FOUR(at + 4), FOUR(at + 8), FOUR(at + 12)
#define SIXTY_FOUR(at) SIXTEEN(at), SIXTEEN(at + 16), SIXTEEN(at + 32), SIXTEEN(at + 48)
    ((void (*)())body)(&self.number, &self.number, SIXTY_FOUR(0), SIXTY_FOUR(64));
}

static void *work(void *number) {
    self = (struct member){&pool, (intptr_t)number};
    for (int seen = 0;; seen++) {
        await_signal(&starts[self.number], seen);
        thread_limit = pool.limit, call(pool.body, pool.shared);
        raise_signal(&ends);
    }
    return NULL;
}

static void forget_workers(void) { workers = 1, memset(starts, 0, sizeof starts); }

static void run(int size, int count, void *body, va_list arguments) {
    if (count > MOST_SHARED) fail("a parallel region shares %d variables, and at most %d can be", count, MOST_SHARED);
    bool has_pool = size > 1 && active_levels && try_lock(&pool_is_taken);
    struct team own = {.size = 1}, *chosen = has_pool ? &pool : &own;
    for (int at = 0; at < count; at++) chosen->shared[at] = va_arg(arguments, void *);
    if (has_pool && workers == 1) pthread_atfork(NULL, NULL, forget_workers);
    for (pthread_t thread; has_pool && workers < size && workers < MOST_THREADS; workers++)
        if (pthread_create(&thread, NULL, work, (void *)(intptr_t)workers)) break;
    if (has_pool) pool.body = body, pool.limit = thread_limit, pool.size = size < workers ? size : workers;

    struct member outer = self;
    int outer_depth = serial_depth, seen = has_pool ? __atomic_load_n(&ends.count, __ATOMIC_SEQ_CST) : 0;
    self = (struct member){chosen, 0}, serial_depth = 0;
    for (int number = 1; number < chosen->size; number++) raise_signal(&starts[number]);
    call(body, chosen->shared);
    for (int number = 1; number < chosen->size; number++) await_signal(&ends, seen++);
    self = outer, serial_depth = outer_depth;
    if (has_pool) drop_lock(&pool_is_taken);
}

void __kmpc_fork_call(void *place, int count, void *body, ...) {
    va_list arguments;
    int size = requested > 0 ? requested : omp_get_max_threads();
    requested = 0, size = size < omp_get_thread_limit() ? size : omp_get_thread_limit();
    va_start(arguments, body), run(size, count, body, arguments), va_end(arguments);
}

void __kmpc_fork_teams(void *place, int count, void *body, ...) {
    va_list arguments;
    va_start(arguments, body), run(1, count, body, arguments), va_end(arguments);
    thread_limit = 0;
}

/* A region that runs on the host is in no team, wherever its directive is. */
void __bbprof_leave_team(void) { serial_depth++; }
void __bbprof_rejoin_team(void) { serial_depth--; }

void __kmpc_barrier(void *place, int thread) {
    struct team *own = team();
    int seen = __atomic_load_n(&own->passed.count, __ATOMIC_SEQ_CST);
    if (__atomic_add_fetch(&own->arrived, 1, __ATOMIC_SEQ_CST) < own->size) await_signal(&own->passed, seen);
    else own->arrived = 0, raise_signal(&own->passed);
}

/* clang counts each loop up in steps of 1. */
#define LOOPS(suffix, type)                                                                                   \
    void __kmpc_for_static_init_##suffix(void *place, int thread, int schedule, int *is_last, type *lower,    \
                                         type *upper, type *stride, type step, type chunk) {                  \
        schedule &= SCHEDULE_BITS;                                                                            \
        int64_t size = schedule >= OF_TEAMS ? 1 : team()->size, own = size > 1 ? self.number : 0;             \
        int64_t all = (int64_t)*upper - (int64_t)*lower + 1, first = *lower;                                  \
        if (schedule == CHUNKED || schedule == OF_TEAMS) {                                                    \
            *lower += own * chunk, *upper = *lower + chunk - 1, *stride = size * chunk;                       \
            *is_last = (all - 1) / (int64_t)chunk % size == own;                                              \
        } else {                                                                                              \
            int64_t before = own * (all / size) + (own < all % size ? own : all % size);                      \
            int64_t count = all / size + (own < all % size);                                                  \
            *lower = first + before, *upper = first + before + count - 1, *stride = all;                      \
            *is_last = count && before + count == all;                                                        \
        }                                                                                                     \
    }                                                                                                         \
    void __kmpc_dispatch_init_##suffix(void *place, int thread, int schedule, type lower, type upper, type step, type chunk) { \
        struct team *own = team();                                                                            \
        int64_t fair = ((int64_t)upper - (int64_t)lower) / (8 * own->size) + 1;                               \
        schedule &= SCHEDULE_BITS;                                                                            \
        __kmpc_barrier(place, thread);                                                                        \
        if (!omp_get_thread_num()) {                                                                          \
            own->next = lower, own->last = upper;                                                             \
            own->chunk = schedule >= GUIDED && schedule <= AUTO && fair > (int64_t)chunk ? fair : (int64_t)chunk; \
        }                                                                                                     \
        __kmpc_barrier(place, thread);                                                                        \
    }                                                                                                         \
    int __kmpc_dispatch_next_##suffix(void *place, int thread, int *is_last, type *lower, type *upper, type *stride) { \
        struct team *own = team();                                                                            \
        int64_t first = __atomic_fetch_add(&own->next, own->chunk, __ATOMIC_RELAXED);                         \
        if (first > own->last) return 0;                                                                      \
        *is_last = first + own->chunk > own->last;                                                            \
        *lower = first, *upper = *is_last ? own->last : first + own->chunk - 1, *stride = 1;                  \
        return 1;                                                                                             \
    }
LOOPS(4, int32_t)
LOOPS(4u, uint32_t)
LOOPS(8, int64_t)
LOOPS(8u, uint64_t)

int __kmpc_global_thread_num(void *place) { return self.number; }
void __kmpc_push_num_threads(void *place, int thread, int count) { requested = count; }
void __kmpc_push_num_teams(void *place, int thread, int teams, int limit) { thread_limit = limit; }
void __kmpc_push_num_teams_51(void *place, int thread, int fewest, int most, int limit) { thread_limit = limit; }
void __kmpc_serialized_parallel(void *place, int thread) { serial_depth++, requested = 0; }
void __kmpc_end_serialized_parallel(void *place, int thread) { serial_depth--; }
int __kmpc_single(void *place, int thread) { return !omp_get_thread_num(); }
int __kmpc_master(void *place, int thread) { return !omp_get_thread_num(); }
int __kmpc_masked(void *place, int thread, int filter) { return omp_get_thread_num() == filter; }
void __kmpc_critical(void *place, int thread, int *name) { take_lock(name); }
void __kmpc_end_critical(void *place, int thread, int *name) { drop_lock(name); }
void __kmpc_flush(void *place) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
int __kmpc_reduce_nowait(void) { return take_lock(&team()->lock), 1; }
int __kmpc_reduce(void) { return __kmpc_reduce_nowait(); }
void __kmpc_end_reduce_nowait(void) { drop_lock(&team()->lock); }
void __kmpc_end_reduce(void) { __kmpc_end_reduce_nowait(), __kmpc_barrier(NULL, 0); }

struct task { void *shared; int (*body)(int, struct task *); };

struct task *__kmpc_omp_task_alloc(void *place, int thread, int flags, size_t bytes, size_t shared_bytes, void *body) {
    bytes = (bytes + 15) / 16 * 16;
    struct task *task = memset(resized(NULL, bytes + shared_bytes), 0, bytes);
    *task = (struct task){(char *)task + bytes, body};
    return task;
}

void __kmpc_omp_task_complete_if0(void *place, int thread, struct task *task) { free(task); }
int __kmpc_omp_task(void *place, int thread, struct task *task) { return task->body(thread, task), free(task), 0; }

#define ALIAS(name, other) __typeof__(other) __kmpc_##name __attribute__((alias(#other)));
ALIAS(omp_target_task_alloc, __kmpc_omp_task_alloc)
ALIAS(omp_task_with_deps, __kmpc_omp_task)

/* What these ask for holds already. */
#define HOLDS(name) int __kmpc_##name(void) { return 0; }
HOLDS(for_static_fini) HOLDS(dispatch_deinit) HOLDS(end_single) HOLDS(end_master) HOLDS(end_masked)
HOLDS(push_proc_bind) HOLDS(set_thread_limit) HOLDS(omp_task_begin_if0) HOLDS(omp_taskwait) HOLDS(omp_taskyield)
HOLDS(omp_taskwait_deps_51) HOLDS(taskgroup) HOLDS(end_taskgroup)

int omp_get_num_procs(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

int omp_get_max_threads(void) {
    if (wanted_threads <= 0) wanted_threads = number_in("OMP_NUM_THREADS", 0) ?: omp_get_num_procs();
    return wanted_threads;
}

void omp_set_num_threads(int count) { wanted_threads = count; }
int omp_get_num_threads(void) { return team()->size; }
int omp_get_thread_num(void) { return serial_depth ? 0 : self.number; }
int omp_get_thread_limit(void) { return thread_limit > 0 ? thread_limit : MOST_THREADS; }
int omp_in_parallel(void) { return team()->size > 1; }
void omp_set_dynamic(int is_allowed) {}
int omp_get_dynamic(void) { return 0; }
void omp_set_nested(int is_allowed) { active_levels |= is_allowed != 0; }
int omp_get_nested(void) { return 0; }
void omp_set_max_active_levels(int count) { active_levels = count > 0; }
int omp_get_max_active_levels(void) { return active_levels; }
int omp_get_num_teams(void) { return 1; }
int omp_get_team_num(void) { return 0; }
double omp_get_wtime(void) { return 1e-9 * nanoseconds(); }
double omp_get_wtick(void) { return 1e-9; }
void omp_init_lock(omp_lock_t *lock) { lock->is_held = 0; }
void omp_destroy_lock(omp_lock_t *lock) {}
void omp_set_lock(omp_lock_t *lock) { take_lock(&lock->is_held); }
void omp_unset_lock(omp_lock_t *lock) { drop_lock(&lock->is_held); }
int omp_test_lock(omp_lock_t *lock) { return try_lock(&lock->is_held); }
