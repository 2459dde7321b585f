/* The start and the end of each directive, its errors, and what a profiler is told of it. */
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

struct directive now;
__thread int default_queue;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (**declarations)(void);
static size_t declaration_count;
/* Whether any directive has left work for later. */
static bool has_queued;

/* The argument of `bbprof_offload_v1`, which `bbprof run` defines. */
struct event {
    const struct __bbprof_site *site;
    int effect;
    uint64_t named_bytes, launches, to_device, to_host, total_ns, kernel_ns;
    const char *why_host;
};

static void (*tell)(const struct event *);
static bool is_timed;

static void find_profiler(void) {
    int (*times)(void);
    *(void **)&tell = dlsym(RTLD_DEFAULT, "bbprof_offload_v1");
    *(void **)&times = dlsym(RTLD_DEFAULT, "bbprof_offload_is_timed_v1");
    is_timed = times && times();
    dlerror();
}

static uint64_t clock_if_profiled(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_profiler);
    return tell ? nanoseconds() : 0;
}

uint64_t nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

long number_in(const char *variable, long otherwise) {
    const char *text = getenv(variable);
    if (!text || *text < '0' || *text > '9') return otherwise;
    long number = 0;
    for (; *text >= '0' && *text <= '9' && number < 1 << 20; text++) number = 10 * number + *text - '0';
    return number;
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(NULL);
    if (now.site && now.site->line) fprintf(stderr, "%s:%d: ", now.site->file, now.site->line);
    else fprintf(stderr, "%s: ", now.site ? now.site->file : "bbprof");
    fputs("error: ", stderr), vfprintf(stderr, format, arguments), fputc('\n', stderr);
    /* A handler at exit may run directives, and would wait for the lock. */
    _Exit(1);
}

void __bbprof_abort(long line) {
    fflush(NULL);
    fprintf(stderr, "%s:%ld: error: an assertion failed on the device, or it called `abort`\n", now.site->file, line);
    abort();
}

void check(int status, const char *action) {
    if (status) fail("%s could not %s (OpenCL error %d)", now.device->name, action, status);
}

void *resized(void *memory, size_t bytes) {
    memory = realloc(memory, bytes + !bytes);
    if (!memory) fail("the host has no %zu bytes left", bytes);
    return memory;
}

void __bbprof_declare(void (*declaration)(void)) {
    declarations = resized(declarations, (declaration_count + 1) * sizeof *declarations);
    declarations[declaration_count++] = declaration;
}

/* A driver may crash if the process ends under a running kernel. */
static void finish_all(void) {
    for (int number = 0; number < device_count(); number++)
        if (device_at(number)->is_busy) cl.Finish(device_at(number)->queue);
}

int __bbprof_begin(const struct __bbprof_site *site, int condition, int number, int queue) {
    static unsigned long serial;
    uint64_t start = condition ? clock_if_profiled() : 0;
    struct device *device = condition ? device_at(number == DEFAULT_DEVICE ? *chosen_device() : number) : NULL;
    if (!device) {
        /* The host's version of a region takes its place in the queue. */
        if (site && site->kernels) __bbprof_wait(SYNCHRONOUS);
        return 0;
    }
    if (queue == DEFAULT_QUEUE) queue = default_queue;
    pthread_mutex_lock(&lock);
    now = (struct directive){.site = site, .device = device, .queue = SYNCHRONOUS, .serial = ++serial};
    if (!device->context) {
        open_device(device);
        if (is_timed) tell(&(struct event){.site = site, .effect = START, .total_ns = nanoseconds() - start});
    }
    if (queue != SYNCHRONOUS && !has_queued) has_queued = true, atexit(finish_all);
    while (device->declared < declaration_count) now.serial = ++serial, declarations[device->declared++]();
    now.serial = ++serial, now.effect = site->kernels ? REGION : UPDATE;
    now.is_timed = is_timed, now.queue = is_timed ? SYNCHRONOUS : queue, now.total_ns = clock_if_profiled();
    return 1;
}

bool begin_routine(const char *name, int device, int queue) {
    static __thread struct __bbprof_site site;
    site.file = name, site.is_openacc = *name == 'a';
    return __bbprof_begin(&site, 1, device, queue);
}

void __bbprof_end(void) {
    if (now.queue == SYNCHRONOUS) finish();
    else check(cl.Flush(now.device->queue), "start its work");
    if (tell && (now.effect != UPDATE || now.to_device || now.to_host))
        tell(&(struct event){now.site, now.site->kernels ? REGION : now.effect, now.named_bytes, now.launches,
                             now.to_device, now.to_host, nanoseconds() - now.total_ns, now.kernel_ns, NULL});
    now.site = NULL;
    pthread_mutex_unlock(&lock);
}

/* All queues are one, in order, so only the host ever has to wait. */
void __bbprof_wait(int queue) {
    if (!has_queued || (queue == DEFAULT_QUEUE ? default_queue : queue) != SYNCHRONOUS) return;
    for (int number = 0; number < device_count(); number++)
        if (device_at(number)->is_busy && BEGIN(number, SYNCHRONOUS)) __bbprof_end();
}

void __bbprof_leave(struct __bbprof_data *data) {
    if (__bbprof_begin(data->site, data->site != NULL, data->device, data->queue)) __bbprof_close(data), __bbprof_end();
}

long __bbprof_host_begins(void) { return clock_if_profiled(); }

void __bbprof_host_ends(const struct __bbprof_site *site, long start) {
    if (tell) tell(&(struct event){.site = site, .total_ns = nanoseconds() - start, .why_host = why_host()});
}
