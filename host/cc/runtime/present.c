/* The present table: what of the host's memory has a copy, and where. */
#include "runtime.h"

struct mapping *mapping_of(const volatile void *host, size_t bytes) {
    struct stretch *found = overlapping(&now.device->present, host, bytes);
    return found ? found->owner : NULL;
}

static struct mapping *section_of(const volatile void *pointer, size_t bytes) {
    struct table *present = &now.device->present;
    struct mapping *found = mapping_of(pointer, bytes);
    for (size_t at = 0; pointer && !found && at < present->count; at++) {
        struct mapping *mapping = present->all[at].owner;
        if (mapping->base == pointer || mapping->outer == pointer) found = mapping;
    }
    return found;
}

struct mapping *target_of(const volatile void *pointer, size_t bytes) {
    return section_of(pointer, bytes) ?: pointer ? mapping_of((const char *)pointer - 1, 0) : NULL;
}

struct mapping *sibling_of(const char *outer, size_t bytes) {
    struct table *present = &now.device->present;
    struct stretch *own = outer ? overlapping(present, outer, bytes) : NULL;
    for (; own && own < present->all + present->count && own->start < outer + bytes; own++) {
        struct mapping *mapping = own->owner;
        if (mapping->outer == outer && mapping->outer_bytes == bytes) return mapping;
    }
    return NULL;
}

/* As `target_of`, by the device's address. */
static struct mapping *source_of(const volatile void *address) {
    struct table *copies = &now.device->copies;
    struct stretch *found = overlapping(copies, address, 0);
    for (size_t at = 0; address && !found && at < copies->count; at++) {
        struct mapping *mapping = copies->all[at].owner;
        if (copy_of(mapping, mapping->base) == address) found = &copies->all[at];
    }
    return found ? found->owner : NULL;
}

char *base_of(const volatile void *address) {
    struct stretch *found = overlapping(&now.device->allocations, address, 0);
    struct mapping *mapping = found ? NULL : source_of(address);
    if (mapping) found = overlapping(&now.device->allocations, mapping->device, 0);
    return found ? found->start : NULL;
}

void *__bbprof_to_device(const char *name, const volatile void *host, size_t bytes) {
    if (overlapping(&now.device->allocations, host, 0)) return (void *)host;
    struct mapping *mapping = target_of(host, bytes);
    if (!mapping && host && name && !base_of(host))
        fail("`%s` points to data that is not present on the device\n  help: name it in a data clause, as `%s[0:LENGTH]`", name, name);
    return mapping ? copy_of(mapping, host) : (void *)host;
}

int __bbprof_is_known(const volatile void *pointer) { return section_of(pointer, 0) || base_of(pointer); }

void *__bbprof_to_host(const volatile void *address) {
    struct mapping *mapping = source_of(address);
    return mapping ? mapping->host + ((intptr_t)address - (intptr_t)mapping->device) : (void *)address;
}

int __bbprof_are_apart(const volatile void *a, const volatile void *b) {
    void *first = source_of(a), *second = source_of(b);
    if (!first || !second) first = base_of(a) ?: first, second = base_of(b) ?: second;
    return first && second && first != second;
}

struct mapping *associate(void *host, void *device, size_t bytes) {
    struct mapping *mapping = resized(NULL, sizeof *mapping);
    *mapping = (struct mapping){.host = host, .device = device, .bytes = bytes, .base = host, .birth = now.serial};
    insert(&now.device->present, host, bytes, mapping), insert(&now.device->copies, device, bytes, mapping);
    now.device->generation++;
    return mapping;
}

void dissociate(struct mapping *mapping) {
    erase(&now.device->present, mapping->host), erase(&now.device->copies, mapping->device);
    if (mapping->allocation && !sibling_of(mapping->outer, mapping->outer_bytes)) __bbprof_release(mapping->allocation);
    now.device->generation++;
    free(mapping->attached.all), free(mapping);
}

void __bbprof_load(void *value, const volatile void *variable, size_t bytes) {
    struct mapping *mapping = mapping_of(variable, bytes);
    finish();
    if (mapping) transfer(value, copy_of(mapping, variable), bytes, __bbprof_from, true);
    else memcpy(value, (const void *)variable, bytes);
}

void __bbprof_store(const volatile void *variable, const void *value, size_t bytes) {
    struct mapping *mapping = mapping_of(variable, bytes);
    if (mapping) transfer(copy_of(mapping, variable), value, bytes, __bbprof_to, true);
    else memcpy((void *)variable, value, bytes);
}
