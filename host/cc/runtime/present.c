/* The present table: what of the host's memory has a copy, its two reference counts, and attached pointers. */
#include "runtime.h"

/* Compiled code may rely on addresses up to this alignment. */
enum { ALIGNMENT = 16 };

/* A contiguous part of an item. `holder` is the pointer that leads to it, if one does. */
struct piece {
    const char *name;
    int flags;
    char *host;
    size_t bytes;
    char *base, **holder;
    struct mapping *mapping;
    bool has_attached;
};

struct pieces { struct piece *all; size_t count, room; };

static void add(struct pieces *pieces, struct piece piece) {
    if (pieces->count == pieces->room)
        pieces->all = resized(pieces->all, (pieces->room = 2 * pieces->room + 8) * sizeof piece);
    pieces->all[pieces->count++] = piece;
    now.named_bytes += piece.bytes;
}

/* Adds the section of `object` from one of its dimensions on. Unless `is_exact`, gaps between rows are part of it. */
static void add_section(struct pieces *pieces, const struct __bbprof_item *item, int level, char *object, bool is_exact) {
    const struct __bbprof_dimension *own = &item->dimensions[level], *end = item->dimensions + item->rank, *inner;
    if (own->length < 0) fail("the section of `%s` has a length of %ld", item->name, own->length);
    char **holder = own->is_pointer ? (char **)object : NULL, *base = holder ? *holder : object;
    struct piece piece = {item->name, item->flags, base + own->lower * own->stride, own->length * own->stride, base, holder, NULL, false};
    bool has_pointers = false, has_gaps = false;
    for (inner = own + 1; inner < end; inner++) {
        has_pointers |= inner->is_pointer;
        has_gaps |= inner->length * inner->stride != inner[-1].stride;
    }
    bool has_rows = has_pointers || (has_gaps && is_exact);
    if (!base && piece.bytes && !(piece.flags & (__bbprof_optional | __bbprof_implicit))) fail("`%s` is a null pointer", item->name);
    if (has_rows) piece.flags &= ~__bbprof_from;
    else if (has_gaps && piece.flags & __bbprof_from) piece.flags |= __bbprof_to;
    if (!(has_rows && is_exact)) add(pieces, piece);
    for (long row = 0; has_rows && base && row < own->length; row++)
        add_section(pieces, item, level + 1, piece.host + row * own->stride, is_exact);
}

static int larger_first(const void *a, const void *b) {
    size_t first = ((const struct piece *)a)->bytes, second = ((const struct piece *)b)->bytes;
    return (first < second) - (first > second);
}

static struct pieces pieces_of(const struct __bbprof_item *items, int count, bool is_exact) {
    struct pieces pieces = {0};
    for (const struct __bbprof_item *item = items; item < items + count; item++) {
        char *object = (char *)item->object;
        bool is_pointer = item->flags & __bbprof_attach;
        if (item->rank) add_section(&pieces, item, 0, object, is_exact);
        else add(&pieces, (struct piece){item->name, item->flags, object, is_pointer ? 0 : item->bytes, object,
                                         is_pointer ? (char **)object : NULL, NULL, false});
    }
    if (pieces.count) qsort(pieces.all, pieces.count, sizeof *pieces.all, larger_first);
    return pieces;
}

struct mapping *mapping_of(const volatile void *host, size_t bytes) {
    struct stretch *found = overlapping(&now.device->present, host, bytes);
    return found ? found->owner : NULL;
}

static bool holds(const struct mapping *mapping, const char *host, size_t bytes) {
    return mapping->host <= host && host + bytes <= mapping->host + mapping->bytes;
}

static char *copy_of(const struct mapping *mapping, const volatile void *host) {
    return mapping->device + ((intptr_t)host - (intptr_t)mapping->host);
}

/* A pointer may lie before its section, or just after it. */
static struct mapping *target_of(const volatile void *pointer, size_t bytes) {
    struct table *present = &now.device->present;
    struct mapping *found = mapping_of(pointer, bytes);
    for (size_t at = 0; pointer && !found && at < present->count; at++)
        if (((struct mapping *)present->all[at].owner)->base == pointer) found = present->all[at].owner;
    return found || !pointer ? found : mapping_of((const char *)pointer - 1, 0);
}

/* The same, by the device's address. */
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
    if (mapping->allocation) __bbprof_release(mapping->allocation);
    now.device->generation++;
    free(mapping->attached.all), free(mapping);
}

/* Attached pointers keep their values on both sides. */
static void copy(const struct mapping *mapping, char *host, size_t bytes, int direction) {
    for (char *end = host + bytes; host < end;) {
        struct stretch *pointer = overlapping(&mapping->attached, host, end - host);
        size_t part = !pointer ? end - host : pointer->start > host ? pointer->start - host : 0;
        if (direction == __bbprof_to) transfer(copy_of(mapping, host), host, part, direction, false);
        else transfer(host, copy_of(mapping, host), part, direction, false);
        host = pointer ? pointer->start + pointer->bytes : end;
    }
}

static bool attach(const struct piece *piece) {
    struct mapping *parent = mapping_of(piece->holder, 0), *target = piece->mapping;
    if (!parent) return false;
    char *value = *piece->holder, *slot = copy_of(parent, piece->holder), *held;
    struct stretch *known = overlapping(&parent->attached, piece->holder, 0);
    if (piece->flags & __bbprof_implicit) {
        if (known) return false;
        transfer(&held, slot, sizeof held, 0, true);
        if (held != value) return false;
        if (piece->flags & __bbprof_present) __bbprof_to_device(piece->name, value, 0);
    }
    if (!target && !(target = target_of(value, 0))) return false;
    if (!known) known = insert(&parent->attached, piece->holder, sizeof value, NULL);
    known->owner = (void *)((intptr_t)known->owner + 1);
    held = copy_of(target, value);
    transfer(slot, &held, sizeof held, 0, true);
    return true;
}

static void detach(const struct piece *piece) {
    struct mapping *parent = mapping_of(piece->holder, 0);
    struct stretch *known = parent ? overlapping(&parent->attached, piece->holder, 0) : NULL;
    if (!known || (!(piece->flags & __bbprof_finalize) && (known->owner = (void *)((intptr_t)known->owner - 1)))) return;
    erase(&parent->attached, piece->holder);
    transfer(copy_of(parent, piece->holder), piece->holder, sizeof(char *), 0, true);
}

/* The mapping that has all of `piece`. It is an error if one has just a part. */
static struct mapping *find(const struct piece *piece) {
    struct mapping *mapping = mapping_of(piece->host, piece->bytes);
    bool takes_part = (piece->flags & (__bbprof_implicit | __bbprof_whole)) == __bbprof_implicit;
    if (mapping && !holds(mapping, piece->host, piece->bytes) && !takes_part)
        fail("`%s` has %zu bytes, and is only partly present on the device\n  help: name all of it in the outermost data clause", piece->name, piece->bytes);
    if (!mapping && piece->bytes && (piece->flags & (__bbprof_present | __bbprof_optional)) == __bbprof_present)
        fail("`%s` is not present on the device", piece->name);
    return mapping;
}

static struct mapping *create(const struct piece *piece, bool may_share) {
    size_t skip = (uintptr_t)piece->host % ALIGNMENT;
    bool shares = may_share && piece->flags & __bbprof_shareable && now.device->shares_memory;
    char *allocation = shares ? NULL : allocate(skip + piece->bytes);
    if (!shares && !allocation) fail("%s has no %zu bytes left for `%s`", now.device->name, piece->bytes, piece->name);
    struct mapping *mapping = associate(piece->host, shares ? piece->host : allocation + skip, piece->bytes);
    mapping->allocation = allocation, mapping->base = piece->base;
    return mapping;
}

/* An empty section is a reference in OpenMP, and none in OpenACC. */
static bool is_counted(const struct piece *piece) {
    return !(piece->flags & __bbprof_attach) && (piece->bytes || !now.site->is_openacc);
}

static void hold(struct pieces pieces, bool is_structured) {
    for (struct piece *piece = pieces.all; piece < pieces.all + pieces.count; piece++) {
        bool is_no_data = piece->flags & __bbprof_implicit && (!piece->host || base_of(piece->host));
        if (piece->flags & __bbprof_attach || is_no_data) continue;
        struct mapping *mapping = find(piece);
        if (!mapping && (!piece->bytes || piece->flags & __bbprof_optional)) continue;
        piece->mapping = mapping = mapping ?: create(piece, now.queue == SYNCHRONOUS);
        if (is_structured) mapping->structured++;
        else mapping->dynamic += is_counted(piece);
        if (!holds(mapping, piece->host, piece->bytes)) piece->flags &= ~(__bbprof_to | __bbprof_from);
        bool is_new = mapping->birth == now.serial;
        if (piece->flags & __bbprof_to && (is_new || piece->flags & __bbprof_always)) {
            copy(mapping, piece->host, piece->bytes, __bbprof_to);
        } else if (piece->flags & __bbprof_zero && is_new) {
            void *zeros = memset(resized(NULL, piece->bytes), 0, piece->bytes);
            transfer(copy_of(mapping, piece->host), zeros, piece->bytes, 0, true), free(zeros);
        }
    }
    /* Those that no clause names come last, and leave the others alone. */
    for (int implicit = 0; implicit <= __bbprof_implicit; implicit += __bbprof_implicit)
        for (struct piece *piece = pieces.all; piece < pieces.all + pieces.count; piece++)
            if (piece->holder && (piece->flags & __bbprof_implicit) == implicit) piece->has_attached = attach(piece);
}

/* The counts of the pieces' mappings have been lowered. */
static void drop(struct pieces pieces) {
    struct piece *piece, *end = pieces.all + pieces.count;
    for (piece = pieces.all; piece < end; piece++)
        if (piece->has_attached) detach(piece);
    for (piece = pieces.all; piece < end; piece++) {
        struct mapping *mapping = piece->mapping;
        if (mapping && piece->flags & __bbprof_from && (piece->flags & __bbprof_always || !(mapping->structured + mapping->dynamic)))
            copy(mapping, piece->host, piece->bytes, __bbprof_from);
    }
    for (piece = pieces.all; piece < end; piece++) {
        struct mapping *mapping = piece->mapping ? mapping_of(piece->host, piece->bytes) : NULL;
        if (mapping && !(mapping->structured + mapping->dynamic)) dissociate(mapping);
    }
    free(pieces.all);
}

void __bbprof_open(struct __bbprof_data *data, const struct __bbprof_item *items, int count) {
    struct pieces pieces = pieces_of(items, count, false);
    hold(pieces, true);
    *data = (struct __bbprof_data){now.site, pieces.all, pieces.count, now.device->number, now.queue};
    now.effect = OPEN;
}

void __bbprof_close(struct __bbprof_data *data) {
    struct pieces pieces = {data->pieces, data->count, 0};
    for (size_t at = 0; at < pieces.count; at++)
        if (pieces.all[at].mapping) pieces.all[at].mapping->structured--;
    drop(pieces);
    now.effect = CLOSE;
}

void __bbprof_enter(const struct __bbprof_item *items, int count) {
    struct pieces pieces = pieces_of(items, count, false);
    hold(pieces, false), free(pieces.all);
    now.effect = ENTER;
}

void __bbprof_exit(const struct __bbprof_item *items, int count) {
    struct pieces pieces = pieces_of(items, count, false);
    for (struct piece *piece = pieces.all; piece < pieces.all + pieces.count; piece++) {
        struct mapping *mapping = piece->mapping = is_counted(piece) ? find(piece) : NULL;
        if (mapping && mapping->dynamic > mapping->is_lasting)
            mapping->dynamic = piece->flags & __bbprof_finalize ? mapping->is_lasting : mapping->dynamic - 1;
        piece->has_attached = piece->holder;
    }
    drop(pieces);
    now.effect = EXIT;
}

void __bbprof_update(const struct __bbprof_item *items, int count) {
    for (int at = 0; at < count; at++) {
        struct pieces pieces = pieces_of(items + at, 1, true);
        for (struct piece *piece = pieces.all; piece < pieces.all + pieces.count; piece++)
            if ((piece->mapping = find(piece)))
                copy(piece->mapping, piece->host, piece->bytes, piece->flags & (__bbprof_to | __bbprof_from));
        free(pieces.all);
    }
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
