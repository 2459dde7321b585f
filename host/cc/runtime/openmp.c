/* The routines of omp.h that concern devices. */
#include "runtime.h"

int omp_get_num_devices(void) { return device_count(); }
int omp_get_initial_device(void) { return device_count(); }
int omp_get_default_device(void) { return *chosen_device(); }
void omp_set_default_device(int device) { *chosen_device() = device; }
int omp_is_initial_device(void) { return 1; }

void *omp_target_alloc(size_t bytes, int device) {
    if (!bytes) return NULL;
    if (!BEGIN(device, SYNCHRONOUS)) return malloc(bytes);
    void *memory = allocate(bytes);
    return __bbprof_end(), memory;
}

void omp_target_free(void *memory, int device) {
    if (memory && BEGIN(device, SYNCHRONOUS)) __bbprof_release(memory), __bbprof_end();
    else free(memory);
}

void *omp_get_mapped_ptr(const void *host, int device) {
    if (!BEGIN(device, SYNCHRONOUS)) return (void *)host;
    void *copy = mapping_of(host, 0) ? __bbprof_to_device(NULL, host, 0) : NULL;
    return __bbprof_end(), copy;
}

int omp_target_is_present(const void *host, int device) { return omp_get_mapped_ptr(host, device) != NULL; }

int omp_target_memcpy(void *to, const void *from, size_t bytes, size_t to_offset, size_t from_offset, int to_device, int from_device) {
    to = (char *)to + to_offset, from = (const char *)from + from_offset;
    int host = device_count(), direction = from_device == host ? __bbprof_to : to_device == host ? __bbprof_from : 0;
    if (!direction && to_device != from_device) {
        void *between = resized(NULL, bytes);
        omp_target_memcpy(between, from, bytes, 0, 0, host, from_device);
        omp_target_memcpy(to, between, bytes, 0, 0, to_device, host);
        free(between);
    } else if (BEGIN(from_device == host ? to_device : from_device, SYNCHRONOUS)) {
        transfer(to, from, bytes, direction, true), __bbprof_end();
    } else {
        memmove(to, from, bytes);
    }
    return 0;
}

int omp_target_associate_ptr(const void *host, const void *memory, size_t bytes, size_t offset, int device) {
    if (!BEGIN(device, SYNCHRONOUS)) return 0;
    char *copy = (char *)memory + offset;
    bool is_taken = !bytes || mapping_of(host, bytes) || overlapping(&now.device->copies, copy, bytes);
    if (!is_taken) associate((void *)host, copy, bytes)->structured = 1;
    return __bbprof_end(), is_taken;
}

int omp_target_disassociate_ptr(const void *host, int device) {
    if (!BEGIN(device, SYNCHRONOUS)) return 0;
    struct mapping *mapping = mapping_of(host, 0);
    bool is_own = mapping && mapping->host == host && !mapping->allocation && mapping->structured == 1;
    if (is_own) dissociate(mapping);
    return __bbprof_end(), !is_own;
}
