/* What the parts of the runtime share. All but threads.c run under one lock.
 * A program and its libraries each link parts, and export their `__bbprof_` names, so that one copy serves all.
 * The standards' names are hidden, since a library of another compiler has them from its own runtime. */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "interface.h"

#pragma GCC visibility push(hidden)
#include <omp.h>
#include <openacc.h>
#pragma GCC visibility pop

enum { MOST_DEVICES = 16, DEFAULT_DEVICE = -1, DEFAULT_QUEUE = -1, SYNCHRONOUS = -2 };

/* The functions of OpenCL, with any of its handles as a plain pointer. */
#define OPENCL(F)                                                                                   \
    F(int, GetPlatformIDs, unsigned, void **, unsigned *)                                           \
    F(int, GetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *)                           \
    F(int, GetDeviceInfo, void *, unsigned, size_t, void *, size_t *)                               \
    F(void *, CreateContext, void *, unsigned, void **, void *, void *, int *)                      \
    F(void *, CreateCommandQueueWithProperties, void *, void *, void *, int *)                      \
    F(void *, CreateProgramWithIL, void *, const void *, size_t, int *)                             \
    F(void *, CreateProgramWithBinary, void *, unsigned, void **, size_t *, const char **, int *, int *) \
    F(int, BuildProgram, void *, unsigned, void **, const char *, void *, void *)                   \
    F(int, GetProgramBuildInfo, void *, void *, unsigned, size_t, void *, size_t *)                 \
    F(void *, CreateKernel, void *, const char *, int *)                                            \
    F(int, GetKernelWorkGroupInfo, void *, void *, unsigned, size_t, void *, size_t *)              \
    F(int, SetKernelArg, void *, unsigned, size_t, const void *)                                    \
    F(int, SetKernelArgSVMPointer, void *, unsigned, const void *)                                  \
    F(int, SetKernelExecInfo, void *, unsigned, size_t, const void *)                               \
    F(int, EnqueueNDRangeKernel, void *, void *, unsigned, size_t *, size_t *, size_t *, unsigned, void *, void *) \
    F(void *, SVMAlloc, void *, uint64_t, size_t, unsigned)                                         \
    F(void, SVMFree, void *, void *)                                                                \
    F(int, EnqueueSVMMemcpy, void *, unsigned, void *, const void *, size_t, unsigned, void *, void *) \
    F(int, Flush, void *)                                                                           \
    F(int, Finish, void *)

#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
extern struct opencl { OPENCL(MEMBER) } __bbprof_cl;
#define cl __bbprof_cl

/* Stretches of memory that do not overlap, in order. */
struct stretch { char *start; size_t bytes; void *owner; };
struct table { struct stretch *all; size_t count, room; };

/* Memory of the host with its copy. */
struct mapping {
    char *host, *device;
    size_t bytes;
    /* The pointer whose section it is, and what to free. */
    char *base, *allocation;
    /* The struct that it is a member of. The allocation has room for all of that, and its members share it. */
    char *outer;
    size_t outer_bytes;
    long structured, dynamic;
    /* Whether acc_map_data made it, so that only acc_unmap_data ends it. */
    bool is_lasting;
    /* See __bbprof_mirrored. */
    bool is_mirrored;
    /* The directive that made it, and the last turn in which OpenMP changed its count. */
    unsigned long birth, turn;
    /* Its pointers that are attached, each with a count as its owner. */
    struct table attached;
};

struct device {
    int number;
    void *id, *context, *queue;
    char name[256], vendor[256], driver[256];
    bool is_cpu, shares_memory, needs_ptx, is_busy;
    size_t units, memory, used;
    /* Mappings by their host addresses and by their device addresses, and all allocations. */
    struct table present, copies, allocations;
    /* Allocations that were released, and can be used again. */
    struct table spare;
    /* Until the queue is empty: the host's copies of what is still to be sent, and its memory that is still to come back. */
    struct table staged, awaited;
    /* This grows when any of those change. */
    unsigned long generation;
    size_t declared;
    char *scratch;
    size_t scratch_bytes;
};

/* The directive that holds the lock. */
extern struct directive {
    const struct __bbprof_site *site;
    struct device *device;
    int queue;
    unsigned long serial;
    /* For a profiler: what it does to resident data, and what it has cost. */
    int effect;
    uint64_t named_bytes, launches, to_device, to_host, total_ns, kernel_ns;
    bool is_timed;
} __bbprof_now;
#define now __bbprof_now

enum { REGION, OPEN, CLOSE, ENTER, EXIT, UPDATE, START };

/* A program's own names cannot clash with these. */
#define fail __bbprof_fail
#define check __bbprof_check
#define resized __bbprof_resized
#define nanoseconds __bbprof_nanoseconds
#define number_in __bbprof_number_in
#define device_count __bbprof_device_count
#define device_at __bbprof_device_at
#define chosen_device __bbprof_chosen_device
#define why_host __bbprof_why_host
#define open_device __bbprof_open_device
#define program_of __bbprof_program_of
#define overlapping __bbprof_overlapping
#define insert __bbprof_insert
#define erase __bbprof_erase
#define allocate __bbprof_allocate
#define free_spare __bbprof_free_spare
#define transfer __bbprof_transfer
#define finish __bbprof_finish
#define mapping_of __bbprof_mapping_of
#define target_of __bbprof_target_of
#define sibling_of __bbprof_sibling_of
#define default_queue __bbprof_default
#define associate __bbprof_associate
#define dissociate __bbprof_dissociate
#define base_of __bbprof_base_of
#define begin_routine __bbprof_begin_routine

/* directive.c */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void check(int status, const char *action);
void *resized(void *memory, size_t bytes);
uint64_t nanoseconds(void);
long number_in(const char *variable, long otherwise);
extern __thread int default_queue;
/* As __bbprof_begin, for the library routine of that name. */
#define BEGIN(device, queue) begin_routine(__func__, device, queue)
bool begin_routine(const char *name, int device, int queue);

/* devices.c. The number after the last device's is the host's. */
int device_count(void);
struct device *device_at(int number);
int *chosen_device(void);
const char *why_host(void);
void open_device(struct device *);
void *program_of(struct __bbprof_image *);

/* memory.c */
struct stretch *overlapping(const struct table *, const volatile void *start, size_t bytes);
struct stretch *insert(struct table *, const void *start, size_t bytes, void *owner);
void erase(struct table *, const void *start);
void *allocate(size_t bytes);
void free_spare(void);
/* `direction` is __bbprof_to, __bbprof_from or neither. */
void transfer(void *to, const void *from, size_t bytes, int direction, bool waits);
void finish(void);

/* present.c */
struct mapping *mapping_of(const volatile void *host, size_t bytes);
/* The mapping that a pointer belongs to. It may lie before its section, or just after it. */
struct mapping *target_of(const volatile void *pointer, size_t bytes);
/* A mapping whose allocation has room for the struct at `outer`. */
struct mapping *sibling_of(const char *outer, size_t bytes);
struct mapping *associate(void *host, void *device, size_t bytes);
void dissociate(struct mapping *);
/* The allocation that a kernel reaches through this address, if there is one. */
char *base_of(const volatile void *address);

static inline bool holds(const struct mapping *mapping, const char *host, size_t bytes) {
    return mapping->host <= host && host + bytes <= mapping->host + mapping->bytes;
}

static inline char *copy_of(const struct mapping *mapping, const volatile void *host) {
    return mapping->device + ((intptr_t)host - (intptr_t)mapping->host);
}
