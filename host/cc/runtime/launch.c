/* Shapes a range for the device, launches a kernel over it, and ends its reductions. */
#include "runtime.h"

/* Values of cl.h. */
enum { KERNEL_GROUP_SIZE = 0x11b0, SVM_POINTERS = 0x11b6 };
/* Kernels have local memory for groups of up to this size. */
enum { GROUP = 256, WARP = 32, MOST_OUTER_GROUPS = 65535, MOST_SCRATCH = 256 << 20 };

struct range { size_t local[3], groups[3], chunk[3]; };

static size_t least(size_t a, size_t b) { return a < b ? a : b; }
static size_t parts(size_t whole, size_t part) { return (whole + part - 1) / part; }
static size_t padded(size_t bytes) { return parts(bytes, 16) * 16; }
static size_t product(const size_t *sizes) { return sizes[0] * sizes[1] * sizes[2]; }
static size_t power_below(size_t number) { return (size_t)1 << (63 - __builtin_clzl(number | 1)); }

static void shape_for_gpu(struct range *range, const long *sizes, int rank, size_t room) {
    if (sizes[6] > 0) room = least(room, power_below(sizes[6]));
    for (int axis = 0; axis < rank; axis++) {
        size_t rest = axis + 1 < rank ? sizes[axis + 1] : 1;
        size_t wish = sizes[3 + axis] > 0 ? (size_t)sizes[3 + axis] : !axis && rest >= GROUP / WARP ? WARP : axis < 2 ? room : 64;
        range->local[axis] = least(least(power_below(wish), room), power_below(2 * sizes[axis] - 1));
        room /= range->local[axis];
    }
}

/* A CPU's driver compiles anew for each size of group, so there are few. Each core should get several groups. */
static void shape_for_cpu(struct range *range, const long *sizes, size_t room) {
    size_t rows = sizes[1] * sizes[2], size = room;
    while (size > 1 && (size > (size_t)sizes[0] || sizes[0] / size * rows < 4 * now.device->units)) size /= size > 64 ? 4 : 8;
    range->local[0] = size + !size;
}

/* Lowers the number of work-items to `most`. On a GPU they take turns, and on a CPU each has a stretch. */
static void thin(struct range *range, const long *sizes, int rank, size_t most) {
    for (int axis = rank - 1; axis >= 0; axis--)
        while (product(range->local) > most && range->local[axis] > 1) range->local[axis] /= 2;
    most /= product(range->local);
    for (int step = 0; step < rank; step++) {
        int axis = now.device->is_cpu ? rank - 1 - step : step;
        range->groups[axis] = least(least(parts(sizes[axis], range->local[axis]), most), MOST_OUTER_GROUPS);
        if (now.device->is_cpu) range->chunk[axis] = parts(sizes[axis], range->groups[axis]);
        most /= range->groups[axis];
    }
}

static struct range shape(const struct __bbprof_kernel *kernel, const long *sizes, size_t scratch) {
    struct device *device = now.device;
    struct range range = {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}};
    size_t room = least(GROUP, power_below(kernel->largest_groups[device->number]));
    if (!device->is_cpu) shape_for_gpu(&range, sizes, kernel->rank, room);
    else if (!kernel->is_strided) shape_for_cpu(&range, sizes, room);
    for (int axis = 0; axis < kernel->rank; axis++) range.groups[axis] = parts(sizes[axis], range.local[axis]);
    size_t most = device->units * (device->is_cpu ? 8 : 8 * GROUP);
    if (kernel->is_strided && !kernel->is_of_gangs) thin(&range, sizes, kernel->rank, least(most, MOST_SCRATCH / (scratch + 1) + 1));
    return range;
}

#define COMBINE(type, more)                                              \
    for (size_t at = 0, count = bytes / sizeof(type); at < count * groups; at++) { \
        type *total = (type *)totals + at % count, a = *total, b = ((const type *)partials)[at]; \
        switch (argument->operation) {                                   \
        case '+': *total = a + b; break;                                 \
        case '*': { __auto_type both = a * b; *total = both; } break;    \
        case 'a': *total = a && b; break;                                \
        case 'o': *total = a || b; break;                                \
        more                                                             \
        }                                                                \
    }                                                                    \
    break;
#define ORDERED case '<': *total = b < a ? b : a; break; case '>': *total = b > a ? b : a; break;
#define BITWISE ORDERED case '&': *total = a & b; break; case '|': *total = a | b; break; case '^': *total = a ^ b; break;
#define OF(type, bytes) (type << 8 | bytes)

static void combine(const struct __bbprof_argument *argument, void *totals, const void *partials, size_t groups) {
    size_t bytes = argument->bytes;
    switch (OF(argument->type, argument->element_bytes)) {
    case OF('b', 1): COMBINE(bool, BITWISE)
    case OF('i', 1): COMBINE(int8_t, BITWISE)
    case OF('i', 2): COMBINE(int16_t, BITWISE)
    case OF('i', 4): COMBINE(int32_t, BITWISE)
    case OF('i', 8): COMBINE(int64_t, BITWISE)
    case OF('u', 1): COMBINE(uint8_t, BITWISE)
    case OF('u', 2): COMBINE(uint16_t, BITWISE)
    case OF('u', 4): COMBINE(uint32_t, BITWISE)
    case OF('u', 8): COMBINE(uint64_t, BITWISE)
    case OF('f', 4): COMBINE(float, ORDERED)
    case OF('f', 8): COMBINE(double, ORDERED)
    case OF('c', 8): COMBINE(float _Complex, )
    case OF('c', 16): COMBINE(double _Complex, )
    }
}

/* The groups are combined in order, so a result is the same from run to run. */
static void end_reduction(const struct __bbprof_argument *argument, const char *partials, size_t groups) {
    size_t bytes = argument->bytes;
    char *copy = resized(NULL, bytes * (groups + 1)), *variable = (char *)argument->at;
    bool is_of_device = argument->kind == __bbprof_device_reduction;
    if (is_of_device) transfer(copy, variable, bytes, 0, false);
    transfer(copy + bytes, partials, bytes * groups, 0, true);
    combine(argument, is_of_device ? copy : variable, copy + bytes, groups);
    if (is_of_device) transfer(variable, copy, bytes, 0, true);
    free(copy);
}

/* What `argument` takes of the device's scratch memory. */
static size_t room_for(const struct __bbprof_argument *argument, const struct range *range) {
    switch (argument->kind) {
    case __bbprof_shared: return padded(argument->bytes);
    case __bbprof_scratch: return padded(argument->bytes) * product(range->groups) * product(range->local);
    case __bbprof_host_reduction:
    case __bbprof_device_reduction: return padded(argument->bytes * product(range->groups));
    default: return 0;
    }
}

static void *table_of_globals(struct __bbprof_image *image) {
    int number = now.device->number;
    size_t count = 0;
    for (; image->globals[count]; count++) {
        struct mapping *own = mapping_of(*image->globals[count], 0);
        if (own && own->is_mirrored) transfer(own->device, own->host, own->bytes, __bbprof_to, false);
    }
    if (count && !image->tables[number]) image->tables[number] = __bbprof_temporary(NULL, 0, count * sizeof(void *));
    if (count && image->generations[number] != now.device->generation) {
        void *addresses[count];
        for (size_t at = 0; at < count; at++) addresses[at] = __bbprof_to_device(NULL, *image->globals[at], 0);
        transfer(image->tables[number], addresses, sizeof addresses, 0, true);
        image->generations[number] = now.device->generation;
    }
    return image->tables[number];
}

static void set_word(void *handle, unsigned *place, uint64_t word) {
    check(cl.SetKernelArg(handle, (*place)++, sizeof word, &word), "take an argument");
}

/* OpenCL takes only addresses inside an allocation, and a pointer may lie before its section. */
static bool set_address(void *handle, unsigned *place, const volatile void *address) {
    struct device *device = now.device;
    char *own = base_of(address), *base = own;
    /* NVIDIA's driver takes a null address for an argument that was never set. */
    if (!own && !device->is_cpu) {
        if (!device->scratch) device->scratch = __bbprof_temporary(NULL, 0, device->scratch_bytes = padded(1));
        base = base_of(device->scratch);
    }
    check(cl.SetKernelArgSVMPointer(handle, (*place)++, base), "take an address");
    set_word(handle, place, (intptr_t)address - (intptr_t)base);
    return own || !address;
}

static void name_all_memory(struct __bbprof_kernel *kernel) {
    struct device *device = now.device;
    size_t count = device->allocations.count;
    if (!count || kernel->generations[device->number] == device->generation) return;
    void **all = resized(NULL, count * sizeof *all);
    for (size_t at = 0; at < count; at++) all[at] = device->allocations.all[at].start;
    check(cl.SetKernelExecInfo(kernel->handles[device->number], SVM_POINTERS, count * sizeof *all, all), "take addresses");
    kernel->generations[device->number] = device->generation;
    free(all);
}

static void *handle_of(struct __bbprof_kernel *kernel) {
    int number = now.device->number, status;
    if (kernel->handles[number]) return kernel->handles[number];
    void *handle = cl.CreateKernel(program_of(kernel->image), kernel->name, &status);
    check(status, "find its kernel");
    size_t *largest = &kernel->largest_groups[number];
    check(cl.GetKernelWorkGroupInfo(handle, now.device->id, KERNEL_GROUP_SIZE, sizeof *largest, largest, NULL), "size a group");
    return kernel->handles[number] = handle;
}

/* A GPU takes only so many groups in the outer dimensions. */
static void enqueue(void *handle, int rank, struct range *range) {
    size_t most = now.device->is_cpu ? SIZE_MAX / 2 : MOST_OUTER_GROUPS;
    for (size_t z = 0; z < range->groups[2]; z += most)
        for (size_t y = 0; y < range->groups[1]; y += most) {
            size_t offset[3] = {0, y, z}, global[3] = {range->groups[0], least(most, range->groups[1] - y), least(most, range->groups[2] - z)};
            for (int axis = 0; axis < 3; axis++) offset[axis] *= range->local[axis], global[axis] *= range->local[axis];
            check(cl.EnqueueNDRangeKernel(now.device->queue, handle, rank, y || z ? offset : NULL, global, range->local, 0, NULL, NULL), "launch a kernel");
            now.device->is_busy = true, now.launches++;
        }
}

void __bbprof_launch(struct __bbprof_kernel *kernel, const long *sizes, const struct __bbprof_argument *arguments, int count) {
    if (sizes[0] <= 0 || sizes[1] <= 0 || sizes[2] <= 0) return;
    struct device *device = now.device;
    const struct __bbprof_argument *argument, *end = arguments + count;
    void *handle = handle_of(kernel);
    size_t each = 0, all = 0;
    for (argument = arguments; argument < end; argument++) each += argument->kind == __bbprof_scratch ? padded(argument->bytes) : 0;
    struct range range = shape(kernel, sizes, each);
    for (argument = arguments; argument < end; argument++) all += room_for(argument, &range);
    if (all > device->scratch_bytes) {
        if (device->scratch) __bbprof_release(device->scratch);
        device->scratch = __bbprof_temporary(NULL, 0, device->scratch_bytes = all);
    }

    unsigned place = 0;
    bool is_direct = !kernel->is_indirect;
    char *next = device->scratch;
    for (argument = arguments; argument < end; next += room_for(argument++, &range)) {
        if (argument->kind == __bbprof_value) {
            uint64_t words[2] = {0, 0};
            memcpy(words, (const void *)argument->at, argument->bytes);
            for (size_t at = 0; 8 * at < argument->bytes; at++) set_word(handle, &place, words[at]);
        } else {
            const volatile void *address = argument->kind == __bbprof_address ? argument->at : next;
            if (argument->kind == __bbprof_globals) address = table_of_globals(kernel->image);
            if (argument->kind == __bbprof_shared) transfer(next, (const void *)argument->at, argument->bytes, 0, false);
            is_direct &= set_address(handle, &place, address);
        }
    }
    for (int axis = 0; axis < kernel->rank; axis++) {
        set_word(handle, &place, sizes[axis]);
        if (kernel->is_strided) set_word(handle, &place, range.chunk[axis]);
    }
    /* What was named for an earlier launch may have been freed. */
    if (!is_direct || kernel->generations[device->number]) name_all_memory(kernel);

    if (now.is_timed) finish();
    uint64_t start = now.is_timed ? nanoseconds() : 0;
    enqueue(handle, kernel->rank + !kernel->rank, &range);
    if (now.is_timed) finish(), now.kernel_ns += nanoseconds() - start;

    for (argument = arguments, next = device->scratch; argument < end; next += room_for(argument++, &range))
        if (argument->kind == __bbprof_shared) transfer((void *)argument->at, next, argument->bytes, 0, true);
        else if (argument->operation) end_reduction(argument, next, product(range.groups));
}
