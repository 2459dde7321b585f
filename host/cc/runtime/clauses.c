/* What data clauses do: reference counts, copies, and attached pointers. */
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
    /* The struct that it is a member of. */
    char *outer;
    size_t outer_bytes;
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

/* The piece at `host`, which lies in the memory of the item's own object. */
static struct piece direct_piece(const struct __bbprof_item *item, char *host, size_t bytes) {
    char **holder = (char **)item->holder;
    return (struct piece){.name = item->name, .flags = item->flags, .host = host, .bytes = bytes,
                          .base = holder ? *holder : (char *)item->object, .holder = now.site->is_openacc ? NULL : holder,
                          .outer = (char *)item->outer, .outer_bytes = item->outer_bytes};
}

/* Adds the section of `object` from one of its dimensions on. Unless `is_exact`, gaps between rows are part of it. */
static void add_section(struct pieces *pieces, const struct __bbprof_item *item, int level, char *object, bool is_exact) {
    const struct __bbprof_dimension *own = &item->dimensions[level], *end = item->dimensions + item->rank, *inner;
    if (own->length < 0) fail("the section of `%s` has a length of %ld", item->name, own->length);
    char *base = own->is_pointer ? *(char **)object : object;
    if (!base) return;
    struct piece piece = direct_piece(item, base + own->lower * own->stride, own->length * own->stride);
    if (own->is_pointer || level) piece.base = base, piece.holder = own->is_pointer ? (char **)object : NULL, piece.outer = NULL;
    bool has_pointers = false, has_gaps = false;
    for (inner = own + 1; inner < end; inner++) {
        has_pointers |= inner->is_pointer;
        has_gaps |= inner->length * inner->stride != inner[-1].stride;
    }
    bool has_rows = has_pointers || (has_gaps && is_exact);
    if (has_rows) piece.flags &= ~__bbprof_from;
    else if (has_gaps && piece.flags & __bbprof_from) piece.flags |= __bbprof_to;
    if (!(has_rows && is_exact)) add(pieces, piece);
    for (long row = 0; has_rows && row < own->length; row++)
        add_section(pieces, item, level + 1, piece.host + row * own->stride, is_exact);
}

static int larger_first(const void *a, const void *b) {
    size_t first = ((const struct piece *)a)->bytes, second = ((const struct piece *)b)->bytes;
    return (first < second) - (first > second);
}

static bool is_partly_present(const volatile void *host, size_t bytes) {
    struct mapping *mapping = mapping_of(host, bytes);
    return mapping && !holds(mapping, (const char *)host, bytes);
}

static struct pieces pieces_of(const struct __bbprof_item *items, int count, bool is_exact) {
    struct pieces pieces = {0};
    for (const struct __bbprof_item *item = items; item < items + count; item++) {
        char *object = (char *)item->object;
        if (item->flags & __bbprof_instead && !is_partly_present(item->outer, item->outer_bytes)) continue;
        if (item->flags & __bbprof_divisible &&
            is_partly_present(item->rank ? *(char **)object : object, item->rank ? item->dimensions->stride : item->bytes))
            continue;
        if (item->rank) add_section(&pieces, item, 0, object, is_exact);
        else if (item->flags & __bbprof_attach) add(&pieces, (struct piece){.name = item->name, .flags = item->flags, .host = object, .holder = (char **)object});
        else add(&pieces, direct_piece(item, object, item->bytes));
    }
    if (pieces.count) qsort(pieces.all, pieces.count, sizeof *pieces.all, larger_first);
    return pieces;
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
    char *wanted = copy_of(target, value);
    if (known) transfer(&held, slot, sizeof held, 0, true);
    bool is_same = known && held == wanted;
    known = known ?: insert(&parent->attached, piece->holder, sizeof value, NULL);
    known->owner = (void *)(is_same ? (intptr_t)known->owner + 1 : 1);
    if (!is_same) transfer(slot, &wanted, sizeof wanted, 0, true);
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
    bool is_bare = piece->flags & __bbprof_bare;
    bool takes_part = is_bare || (piece->flags & (__bbprof_implicit | __bbprof_whole)) == __bbprof_implicit;
    if (mapping && !holds(mapping, piece->host, piece->bytes) && !takes_part)
        fail("`%s` has %zu bytes, and is only partly present on the device\n  help: name all of it in the outermost data clause", piece->name, piece->bytes);
    if (!mapping && is_bare && (__bbprof_is_known(piece->host) || mapping_of(piece->holder, 0))) return NULL;
    if (!mapping && piece->bytes && (piece->flags & (__bbprof_present | __bbprof_optional)) == __bbprof_present)
        fail("`%s` is not present on the device", piece->name);
    return mapping;
}

/* A member lies where it would in a copy of its struct, so that others can join it. */
static struct mapping *create(const struct piece *piece, bool may_share) {
    bool is_member = piece->outer && piece->outer <= piece->host && piece->host + piece->bytes <= piece->outer + piece->outer_bytes;
    char *start = is_member ? piece->outer : piece->host;
    size_t bytes = is_member ? piece->outer_bytes : piece->bytes, skip = (uintptr_t)start % ALIGNMENT;
    struct mapping *sibling = is_member ? sibling_of(start, bytes) : NULL;
    bool shares = may_share && piece->flags & __bbprof_shareable && now.device->shares_memory;
    char *allocation = shares ? NULL : sibling ? sibling->allocation : allocate(skip + bytes);
    if (!shares && !allocation) fail("%s has no %zu bytes left for `%s`", now.device->name, bytes, piece->name);
    struct mapping *mapping = associate(piece->host, shares ? piece->host : allocation + skip + (piece->host - start), piece->bytes);
    mapping->allocation = allocation, mapping->base = piece->base, mapping->is_mirrored = piece->flags & __bbprof_mirrored;
    if (is_member) mapping->outer = start, mapping->outer_bytes = bytes;
    return mapping;
}

/* A kernel finds all members of a struct from one address. */
static void check_place(const struct piece *piece) {
    struct mapping *first = piece->mapping && piece->outer ? mapping_of(piece->outer, piece->outer_bytes) : NULL;
    if (first && copy_of(first, piece->host) != copy_of(piece->mapping, piece->host))
        fail("`%s` and another member of its struct are in different memory on the device\n  help: make the struct present first, or name its members in data clauses", piece->name);
}

/* OpenMP counts a mapping once for all items of one entry or exit. */
static unsigned long turn;

static bool takes_turn(struct mapping *mapping) {
    bool is_first = now.site->is_openacc || mapping->turn != turn;
    return mapping->turn = turn, is_first;
}

static void lower_dynamic_count(const struct piece *piece) {
    struct mapping *mapping = piece->mapping;
    if (mapping && mapping->dynamic > mapping->is_lasting)
        mapping->dynamic = piece->flags & __bbprof_finalize ? mapping->is_lasting : mapping->dynamic - takes_turn(mapping);
}

/* An empty section is a reference in OpenMP, and none in OpenACC. */
static bool is_counted(const struct piece *piece) {
    return !(piece->flags & __bbprof_attach) && (piece->bytes || !now.site->is_openacc);
}

static void hold(struct pieces pieces, bool is_structured) {
    turn++;
    for (struct piece *piece = pieces.all; piece < pieces.all + pieces.count; piece++) {
        bool is_no_data = piece->flags & __bbprof_implicit && (!piece->host || base_of(piece->host));
        if (piece->flags & __bbprof_attach || is_no_data) continue;
        struct mapping *mapping = find(piece);
        if (!mapping && (!piece->bytes || piece->flags & (__bbprof_optional | __bbprof_bare))) continue;
        piece->mapping = mapping = mapping ?: create(piece, now.queue == SYNCHRONOUS);
        if (is_structured) mapping->structured++;
        else mapping->dynamic += is_counted(piece) && takes_turn(mapping);
        if (!holds(mapping, piece->host, piece->bytes)) piece->flags &= ~(__bbprof_to | __bbprof_from);
        bool is_due = mapping->birth == now.serial || piece->flags & __bbprof_always;
        if (piece->flags & __bbprof_to && is_due) {
            copy(mapping, piece->host, piece->bytes, __bbprof_to);
        } else if (piece->flags & __bbprof_zero && is_due) {
            void *zeros = memset(resized(NULL, piece->bytes), 0, piece->bytes);
            transfer(copy_of(mapping, piece->host), zeros, piece->bytes, 0, true), free(zeros);
        }
    }
    /* Those that no clause names come last, and leave the others alone. */
    for (int implicit = 0; implicit <= __bbprof_implicit; implicit += __bbprof_implicit)
        for (struct piece *piece = pieces.all; piece < pieces.all + pieces.count; piece++)
            if (piece->holder && (piece->flags & (__bbprof_implicit | __bbprof_bare)) == implicit) piece->has_attached = attach(piece);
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

/* OpenMP has one count, which is the dynamic one here. */
void __bbprof_open(struct __bbprof_data *data, const struct __bbprof_item *items, int count) {
    struct pieces pieces = pieces_of(items, count, false);
    hold(pieces, now.site->is_openacc);
    for (size_t at = 0; now.site->kernels && at < pieces.count; at++) check_place(&pieces.all[at]);
    *data = (struct __bbprof_data){now.site, pieces.all, pieces.count, now.device->number, now.queue};
    now.effect = OPEN;
}

void __bbprof_close(struct __bbprof_data *data) {
    struct pieces pieces = {data->pieces, data->count, 0};
    turn++;
    for (struct piece *piece = pieces.all; piece < pieces.all + pieces.count; piece++) {
        if (!piece->mapping) continue;
        if (now.site->is_openacc) {
            piece->mapping->structured--;
            continue;
        }
        /* `exit data` may have ended it. */
        piece->mapping = mapping_of(piece->host, piece->bytes);
        if (is_partly_present(piece->host, piece->bytes)) piece->flags &= ~__bbprof_from;
        lower_dynamic_count(piece);
    }
    drop(pieces);
    now.effect = CLOSE;
}

void __bbprof_keep(const struct __bbprof_item *items, int count) {
    struct pieces pieces = pieces_of(items, count, false);
    hold(pieces, true), free(pieces.all);
}

void __bbprof_enter(const struct __bbprof_item *items, int count) {
    struct pieces pieces = pieces_of(items, count, false);
    hold(pieces, false), free(pieces.all);
    now.effect = ENTER;
}

void __bbprof_exit(const struct __bbprof_item *items, int count) {
    struct pieces pieces = pieces_of(items, count, false);
    turn++;
    for (struct piece *piece = pieces.all; piece < pieces.all + pieces.count; piece++) {
        piece->mapping = is_counted(piece) ? find(piece) : NULL;
        lower_dynamic_count(piece);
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
