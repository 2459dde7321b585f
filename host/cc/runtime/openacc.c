/* The routines of openacc.h, and the directives that do as they do. */
#include "runtime.h"

#include <stdio.h>

static bool is_of_type(int number, acc_device_t type) {
    if (type == acc_device_nvidia) return strstr(device_at(number)->vendor, "NVIDIA");
    if (type == acc_device_radeon) return strstr(device_at(number)->vendor, "Advanced Micro");
    return type != acc_device_none && type != acc_device_host;
}

/* Ours for the device of `type` that has this `number`. Past the last, that is the host's. */
static int find(acc_device_t type, int number) {
    int at = 0;
    while (at < device_count() && !(is_of_type(at, type) && number-- <= 0)) at++;
    return at;
}

int acc_get_num_devices(acc_device_t type) {
    int found = type == acc_device_host || (type == acc_device_default && !device_count());
    for (int at = 0; at < device_count(); at++) found += is_of_type(at, type);
    return found;
}

acc_device_t acc_get_device_type(void) {
    struct device *device = device_at(*chosen_device());
    return !device ? acc_device_host : device->needs_ptx ? acc_device_nvidia : acc_device_opencl;
}

void acc_set_device_num(int number, acc_device_t type) {
    if (type == acc_device_none || type == acc_device_current) type = acc_get_device_type();
    if (device_count() && number > 0 && number >= acc_get_num_devices(type))
        fail("there is no device %d of that type, only %d", number, acc_get_num_devices(type));
    static bool has_said;
    if (device_count() && !acc_get_num_devices(type) && !has_said)
        has_said = true, fputs("bbprof: running on the host, since there is no device of the type that the program chose\n", stderr);
    *chosen_device() = find(type, number);
}

void acc_set_device_type(acc_device_t type) {
    if (!device_at(*chosen_device()) || !is_of_type(*chosen_device(), type)) acc_set_device_num(0, type);
}

int acc_get_device_num(acc_device_t type) {
    int number = 0;
    for (int at = 0; at < *chosen_device() && *chosen_device() < device_count(); at++) number += is_of_type(at, type);
    return number;
}

static struct device *device_of(int number, acc_device_t type) {
    return device_at(type == acc_device_current ? *chosen_device() : find(type, number));
}

static bool exists(int number, acc_device_t type) {
    return type == acc_device_current || (number >= 0 && number < acc_get_num_devices(type));
}

size_t acc_get_property(int number, acc_device_t type, acc_device_property_t property) {
    struct device *device = device_of(number, type);
    if (!exists(number, type)) return 0;
    if (!device) return property == acc_property_shared_memory_support;
    return property == acc_property_memory ? device->memory : property == acc_property_free_memory ? device->memory - device->used : 0;
}

const char *acc_get_property_string(int number, acc_device_t type, acc_device_property_t property) {
    struct device *device = device_of(number, type);
    if (!exists(number, type) || property < acc_property_name || property > acc_property_driver) return NULL;
    return !device ? "host" : property == acc_property_name ? device->name : property == acc_property_vendor ? device->vendor : device->driver;
}

void acc_init_device(int number, acc_device_t type) {
    acc_set_device_num(number, type);
    if (BEGIN(DEFAULT_DEVICE, SYNCHRONOUS)) __bbprof_end();
}

void acc_init(acc_device_t type) { acc_set_device_type(type), acc_init_device(acc_get_device_num(type), type); }

/* What a construct or a `declare` holds stays, so that the device can be used again. */
void acc_shutdown_device(int number, acc_device_t type) {
    struct device *device = device_of(number, type);
    if (!device || !device->context || !BEGIN(device->number, SYNCHRONOUS)) return;
    for (size_t at = device->present.count; at-- > 0;) {
        struct mapping *mapping = device->present.all[at].owner;
        if (!mapping->structured) dissociate(mapping);
    }
    free_spare(), __bbprof_end();
}

void acc_shutdown(acc_device_t type) {
    for (int number = 0; number < acc_get_num_devices(type); number++) acc_shutdown_device(number, type);
}

void __bbprof_control(char action, int type, int has_number, int number) {
    if (type == acc_device_current) type = acc_get_device_type();
    if (!acc_get_num_devices(type) && action != 'q') return;
    if (action == 'i') has_number ? acc_init_device(number, type) : acc_init(type);
    if (action == 's') has_number ? acc_shutdown_device(number, type) : acc_shutdown(type);
    if (action == 'q') has_number ? acc_set_device_num(number, type) : acc_set_device_type(type);
}

int acc_on_device(acc_device_t type) { return type == acc_device_host || type == acc_device_none; }

void acc_wait_all(void) { __bbprof_wait(SYNCHRONOUS); }
void acc_wait(int queue) { if (queue != SYNCHRONOUS) acc_wait_all(); }
void acc_wait_all_async(int queue) { __bbprof_wait(queue); }
void acc_wait_async(int awaited, int queue) { if (awaited != SYNCHRONOUS) __bbprof_wait(queue); }
int acc_async_test(int queue) { return acc_wait(queue), 1; }
int acc_async_test_all(void) { return acc_wait_all(), 1; }
int acc_get_default_async(void) { return default_queue; }
void acc_set_default_async(int queue) { default_queue = queue == acc_async_default ? 0 : queue == acc_async_noval ? default_queue : queue; }
void __bbprof_default_queue(int queue) { acc_set_default_async(queue); }

int acc_wait_any(int count, int queues[]) {
    for (int at = 0; at < count; at++)
        if (queues[at] != SYNCHRONOUS) return acc_wait_all(), at;
    return -1;
}

/* Waiting is for all devices at once. */
int acc_async_test_device(int queue, int device) { return (void)device, acc_async_test(queue); }
int acc_async_test_all_device(int device) { return (void)device, acc_async_test_all(); }
void acc_wait_device(int queue, int device) { (void)device, acc_wait(queue); }
void acc_wait_all_device(int device) { (void)device, acc_wait_all(); }
int acc_wait_any_device(int count, int queues[], int device) { return (void)device, acc_wait_any(count, queues); }
void acc_wait_all_device_async(int queue, int device) { (void)device, acc_wait_all_async(queue); }
void acc_wait_device_async(int awaited, int queue, int device) { (void)device, acc_wait_async(awaited, queue); }

void *acc_malloc(size_t bytes) {
    if (!bytes) return NULL;
    if (!BEGIN(DEFAULT_DEVICE, SYNCHRONOUS)) return malloc(bytes);
    void *memory = allocate(bytes);
    return __bbprof_end(), memory;
}

void acc_free(void *memory) {
    if (memory && BEGIN(DEFAULT_DEVICE, SYNCHRONOUS)) __bbprof_release(memory), __bbprof_end();
    else free(memory);
}

static void *apply(const char *name, void (*action)(const struct __bbprof_item *, int), int flags, void *host, size_t bytes, int queue) {
    if (!host || !begin_routine(name, DEFAULT_DEVICE, queue)) return host;
    action(&(struct __bbprof_item){.name = "its data", .flags = flags, .object = host, .bytes = bytes}, 1);
    void *copy = mapping_of(host, 0) ? __bbprof_to_device(NULL, host, 0) : NULL;
    return __bbprof_end(), copy;
}

#define ON_DATA(result, name, action, flags)                                                              \
    result name(void *host, size_t bytes) { return (result)apply(__func__, action, flags, host, bytes, SYNCHRONOUS); } \
    void name##_async(void *host, size_t bytes, int queue) { apply(__func__, action, flags, host, bytes, queue); }
ON_DATA(void *, acc_copyin, __bbprof_enter, __bbprof_to)
ON_DATA(void *, acc_create, __bbprof_enter, 0)
ON_DATA(void, acc_copyout, __bbprof_exit, __bbprof_from)
ON_DATA(void, acc_copyout_finalize, __bbprof_exit, __bbprof_from | __bbprof_finalize)
ON_DATA(void, acc_delete, __bbprof_exit, 0)
ON_DATA(void, acc_delete_finalize, __bbprof_exit, __bbprof_finalize)
ON_DATA(void, acc_update_device, __bbprof_update, __bbprof_to | __bbprof_present)
ON_DATA(void, acc_update_self, __bbprof_update, __bbprof_from | __bbprof_present)

#define ON_POINTER(name, action, flags)                                                                   \
    void name(void *pointer) { apply(__func__, action, __bbprof_attach | flags, pointer, 0, SYNCHRONOUS); } \
    void name##_async(void *pointer, int queue) { apply(__func__, action, __bbprof_attach | flags, pointer, 0, queue); }
ON_POINTER(acc_attach, __bbprof_enter, 0)
ON_POINTER(acc_detach, __bbprof_exit, 0)
ON_POINTER(acc_detach_finalize, __bbprof_exit, __bbprof_finalize)

#define COPY(name, direction)                                                                             \
    void name##_async(void *to, void *from, size_t bytes, int queue) {                                    \
        if (BEGIN(DEFAULT_DEVICE, queue)) transfer(to, from, bytes, direction, false), __bbprof_end();    \
        else memmove(to, from, bytes);                                                                    \
    }                                                                                                     \
    void name(void *to, void *from, size_t bytes) { name##_async(to, from, bytes, SYNCHRONOUS); }
COPY(acc_memcpy_to_device, __bbprof_to)
COPY(acc_memcpy_from_device, __bbprof_from)
COPY(acc_memcpy_device, 0)

/* Copies between `between` and the copy that a device has of `host`. */
static void exchange(const char *name, int number, void *host, void *between, size_t bytes, int direction) {
    if (!begin_routine(name, find(acc_get_device_type(), number), SYNCHRONOUS)) {
        direction == __bbprof_to ? memcpy(host, between, bytes) : memcpy(between, host, bytes);
        return;
    }
    struct mapping *mapping = mapping_of(host, bytes);
    if (!mapping || !holds(mapping, host, bytes)) fail("its data is not present on device %d", number);
    if (direction == __bbprof_to) transfer(copy_of(mapping, host), between, bytes, direction, true);
    else transfer(between, copy_of(mapping, host), bytes, direction, true);
    __bbprof_end();
}

void acc_memcpy_d2d(void *to, void *from, size_t bytes, int to_device, int from_device) {
    if (!bytes) return;
    if (!exists(to_device, acc_get_device_type()) || !exists(from_device, acc_get_device_type()))
        fail("acc_memcpy_d2d names a device that there is not");
    void *between = resized(NULL, bytes);
    exchange(__func__, from_device, from, between, bytes, __bbprof_from);
    exchange(__func__, to_device, to, between, bytes, __bbprof_to), free(between);
}

void acc_memcpy_d2d_async(void *to, void *from, size_t bytes, int to_device, int from_device, int queue) {
    (void)queue, acc_memcpy_d2d(to, from, bytes, to_device, from_device);
}

void acc_map_data(void *host, void *device, size_t bytes) {
    if (!bytes || !BEGIN(DEFAULT_DEVICE, acc_async_noval)) return;
    if (mapping_of(host, bytes) || overlapping(&now.device->copies, device, bytes)) fail("that memory is mapped already");
    struct mapping *mapping = associate(host, device, bytes);
    mapping->dynamic = mapping->is_lasting = true;
    __bbprof_end();
}

void acc_unmap_data(void *host) {
    if (!BEGIN(DEFAULT_DEVICE, acc_async_noval)) return;
    struct mapping *mapping = mapping_of(host, 0);
    if (!mapping || mapping->host != host || !mapping->is_lasting) fail("acc_map_data has not mapped that address");
    if (mapping->structured) fail("a data construct still holds that memory");
    dissociate(mapping), __bbprof_end();
}

void *acc_deviceptr(void *host) {
    if (!BEGIN(DEFAULT_DEVICE, acc_async_noval)) return host;
    void *copy = mapping_of(host, 0) ? __bbprof_to_device(NULL, host, 0) : NULL;
    return __bbprof_end(), copy;
}

void *acc_hostptr(void *device) {
    if (!BEGIN(DEFAULT_DEVICE, acc_async_noval)) return device;
    void *host = overlapping(&now.device->copies, device, 0) ? __bbprof_to_host(device) : NULL;
    return __bbprof_end(), host;
}

int acc_is_present(void *host, size_t bytes) {
    if (!BEGIN(DEFAULT_DEVICE, acc_async_noval)) return 1;
    struct mapping *mapping = mapping_of(host, bytes);
    bool is_present = mapping && holds(mapping, host, bytes);
    return __bbprof_end(), is_present;
}
