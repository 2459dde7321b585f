/* The device's memory, copies to and from it, and tables of addresses. */
#include "runtime.h"

enum { MOST_STAGED = 1024, MOST_STAGED_BYTES = 64 << 10, MOST_SPARE = 64, MOST_SPARE_BYTES = 256 << 20 };

/* The place of the first stretch that ends after `start`. */
static size_t place(const struct table *table, const char *start) {
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->all[middle].start + table->all[middle].bytes <= start) low = middle + 1;
        else high = middle;
    }
    return low;
}

struct stretch *overlapping(const struct table *table, const volatile void *start, size_t bytes) {
    size_t at = place(table, (const char *)start);
    return at < table->count && table->all[at].start < (const char *)start + bytes + !bytes ? &table->all[at] : NULL;
}

struct stretch *insert(struct table *table, const void *start, size_t bytes, void *owner) {
    if (table->count == table->room)
        table->all = resized(table->all, (table->room = 2 * table->room + 8) * sizeof *table->all);
    size_t at = place(table, start);
    memmove(&table->all[at + 1], &table->all[at], (table->count++ - at) * sizeof *table->all);
    table->all[at] = (struct stretch){(char *)start, bytes, owner};
    return &table->all[at];
}

void erase(struct table *table, const void *start) {
    size_t at = place(table, start);
    memmove(&table->all[at], &table->all[at + 1], (--table->count - at) * sizeof *table->all);
}

/* A driver takes far longer to allocate and to free than to launch. The queue is in order, so reuse need not wait. */
static void *spare_of(size_t bytes) {
    struct table *spare = &now.device->spare;
    for (size_t at = 0; at < spare->count; at++) {
        char *memory = spare->all[at].start;
        if (spare->all[at].bytes == bytes) return erase(spare, memory), memory;
    }
    return NULL;
}

void free_spare(void) {
    struct table *spare = &now.device->spare;
    if (spare->count) check(cl.Finish(now.device->queue), "finish its work");
    while (spare->count) cl.SVMFree(now.device->context, spare->all[--spare->count].start);
}

void *allocate(size_t bytes) {
    struct device *device = now.device;
    bytes += !bytes;
    void *memory = spare_of(bytes) ?: cl.SVMAlloc(device->context, 1, bytes, 0);
    if (!memory) free_spare(), memory = cl.SVMAlloc(device->context, 1, bytes, 0);
    if (memory) insert(&device->allocations, memory, bytes, NULL), device->used += bytes, device->generation++;
    return memory;
}

void __bbprof_release(void *memory) {
    struct device *device = now.device;
    struct stretch *own = overlapping(&device->allocations, memory, 0);
    if (!own || own->start != memory) fail("%p is not memory that the device has allocated", memory);
    insert(&device->spare, memory, own->bytes, NULL);
    device->used -= own->bytes, device->generation++;
    erase(&device->allocations, memory);
}

void *__bbprof_temporary(const volatile void *from, int is_of_device, size_t bytes) {
    void *memory = allocate(bytes);
    if (!memory) fail("%s has no %zu bytes left", now.device->name, bytes);
    if (from) transfer(memory, (const void *)from, bytes, is_of_device ? 0 : __bbprof_to, true);
    return memory;
}

void __bbprof_fetch(void *value, const void *temporary, size_t bytes) { transfer(value, temporary, bytes, 0, true); }

/* The variables of an `async` region may be gone before it runs, so small ones are read at once. */
static const void *stage(const void *host, size_t bytes) {
    struct device *device = now.device;
    if (device->staged.count >= MOST_STAGED) finish();
    if (bytes > MOST_STAGED_BYTES) return host;
    return insert(&device->staged, memcpy(resized(NULL, bytes), host, bytes), bytes, NULL)->start;
}

static void await(char *host, size_t bytes) {
    struct table *awaited = &now.device->awaited;
    char *end = host + bytes;
    for (struct stretch *own; (own = overlapping(awaited, host, end - host)); erase(awaited, own->start)) {
        if (own->start + own->bytes > end) end = own->start + own->bytes;
        if (own->start < host) host = own->start;
    }
    insert(awaited, host, end - host, NULL);
}

void transfer(void *to, const void *from, size_t bytes, int direction, bool waits) {
    if (!bytes || to == from) return;
    /* NVIDIA's driver reads the host's memory when a copy is queued, and not in its turn. */
    if (overlapping(&now.device->awaited, from, bytes)) finish();
    if (!waits && now.queue != SYNCHRONOUS && direction == __bbprof_to) from = stage(from, bytes);
    if (!waits && direction == __bbprof_from) await(to, bytes);
    check(cl.EnqueueSVMMemcpy(now.device->queue, waits, to, from, bytes, 0, NULL, NULL), "copy memory");
    now.device->is_busy = !waits;
    now.to_device += direction == __bbprof_to ? bytes : 0, now.to_host += direction == __bbprof_from ? bytes : 0;
}

void finish(void) {
    struct device *device = now.device;
    if (device->is_busy) check(cl.Finish(device->queue), "finish its work");
    device->is_busy = false, device->awaited.count = 0;
    while (device->staged.count) free(device->staged.all[--device->staged.count].start);
    size_t bytes = 0;
    for (size_t at = 0; at < device->spare.count; at++) bytes += device->spare.all[at].bytes;
    if (device->spare.count > MOST_SPARE || bytes > MOST_SPARE_BYTES) free_spare();
}
