/* Finds OpenCL's devices, chooses one, and builds the kernels for it. */
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <strings.h>

/* Values of cl.h. */
enum {
    TYPE = 0x1000, UNITS = 0x1002, ADDRESS_BITS = 0x100d, MEMORY = 0x101f, NAME = 0x102b, VENDOR = 0x102c,
    DRIVER = 0x102d, UNIFIED_MEMORY = 0x1035, SVM = 0x1053, IL_VERSION = 0x105b, BUILD_LOG = 0x1183, CPU = 2
};

struct opencl cl;
static struct device devices[MOST_DEVICES];
static int count, first_choice;
static char reason[600] = "a clause or the program chose the host";
static struct __bbprof_image *images[64];
static size_t image_count;

void __bbprof_register(struct __bbprof_image *image) {
    if (image_count < sizeof images / sizeof *images) images[image_count++] = image;
}

static bool is_set(const char *variable, const char *value) {
    return getenv(variable) && !strcasecmp(getenv(variable), value);
}

static uint64_t number_of(void *id, unsigned fact) {
    uint64_t value = 0;
    cl.GetDeviceInfo(id, fact, sizeof value, &value, NULL);
    return value;
}

static void consider(void *id) {
    struct device found = {.id = id, .is_cpu = number_of(id, TYPE) & CPU, .generation = 1};
    char il[1024] = "";
    cl.GetDeviceInfo(id, NAME, sizeof found.name, found.name, NULL);
    cl.GetDeviceInfo(id, VENDOR, sizeof found.vendor, found.vendor, NULL);
    cl.GetDeviceInfo(id, DRIVER, sizeof found.driver, found.driver, NULL);
    cl.GetDeviceInfo(id, IL_VERSION, sizeof il, il, NULL);
    found.units = number_of(id, UNITS), found.memory = number_of(id, MEMORY);
    found.shares_memory = found.is_cpu && number_of(id, UNIFIED_MEMORY);
    found.needs_ptx = !strstr(il, "SPIR-V");

    const char *lack = NULL, *wanted = getenv("ACC_DEVICE_TYPE");
    if (found.needs_ptx && !strstr(found.vendor, "NVIDIA")) lack = "it loads no SPIR-V";
    for (size_t at = 0; found.needs_ptx && !lack && at < image_count; at++) lack = images[at]->problem;
    if (!number_of(id, SVM) || number_of(id, ADDRESS_BITS) != 64) lack = "it has no shared virtual memory of 64 bits";
    if (wanted && *wanted && !strcasestr("opencl not_host default", wanted) && !strcasestr(found.vendor, wanted) &&
        strcasecmp(wanted, found.is_cpu ? "cpu" : "gpu"))
        lack = "ACC_DEVICE_TYPE names another type";
    if (lack) {
        snprintf(reason, sizeof reason, "%s cannot be used: %.300s", found.name, lack);
    } else if (count < MOST_DEVICES) {
        int at = count++;
        for (; at > 0 && devices[at - 1].is_cpu && !found.is_cpu; at--) devices[at] = devices[at - 1];
        devices[at] = found;
    }
}

static bool load(void) {
    /* With its vectoriser, Intel's CPU runtime 2026.2 runs the iterations of a dependent loop at once. */
    setenv("CL_CONFIG_USE_VECTORIZER", "false", 0);
    const char *path = getenv("OPENCL_DYLIB_PATH");
    void *library = dlopen(path && *path ? path : "libOpenCL.so.1", RTLD_NOW);
    bool is_whole = library;
#define FIND(result, name, ...) is_whole = is_whole && (*(void **)&cl.name = dlsym(library, "cl" #name));
    OPENCL(FIND)
    if (!is_whole) snprintf(reason, sizeof reason, "there is no OpenCL 2.1 here (%.400s)", dlerror());
    return is_whole;
}

static void survey(void) {
    if (is_set("OMP_TARGET_OFFLOAD", "disabled") || is_set("ACC_DEVICE_TYPE", "host")) {
        strcpy(reason, "OMP_TARGET_OFFLOAD or ACC_DEVICE_TYPE asks for the host");
        return;
    }
    void *platforms[16], *ids[MOST_DEVICES];
    unsigned platform_count = 0;
    strcpy(reason, "OpenCL has no device here");
    if (load()) cl.GetPlatformIDs(16, platforms, &platform_count);
    for (unsigned platform = 0; platform < platform_count && platform < 16; platform++) {
        unsigned id_count = 0;
        cl.GetDeviceIDs(platforms[platform], UINT32_MAX, MOST_DEVICES, ids, &id_count);
        for (unsigned at = 0; at < id_count && at < MOST_DEVICES; at++) consider(ids[at]);
    }
    for (int at = 0; at < count; at++) devices[at].number = at;
    if (!count && is_set("OMP_TARGET_OFFLOAD", "mandatory")) fail("OMP_TARGET_OFFLOAD is mandatory, and %s", reason);
    if (!count) fprintf(stderr, "bbprof: running on the host, since %s\n", reason);
    if (count) strcpy(reason, "a clause or the program chose the host");
    if (count) first_choice = number_in("ACC_DEVICE_NUM", number_in("OMP_DEFAULT_DEVICE", 0));
}

int device_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, survey);
    return count;
}

struct device *device_at(int number) {
    if (!device_count() || number == count) return NULL;
    if (number < 0 || number > count) fail("there is no device %d, only 0 to %d", number, count - 1);
    return &devices[number];
}

int *chosen_device(void) {
    static __thread int chosen = DEFAULT_DEVICE;
    if (chosen == DEFAULT_DEVICE) device_count(), chosen = first_choice;
    return &chosen;
}

const char *why_host(void) { return reason; }

void open_device(struct device *device) {
    int status;
    device->context = cl.CreateContext(NULL, 1, &device->id, NULL, NULL, &status);
    check(status, "open the device");
    device->queue = cl.CreateCommandQueueWithProperties(device->context, device->id, NULL, &status);
    check(status, "make a queue");
    for (size_t at = 0; at < image_count; at++) program_of(images[at]);
}

void *program_of(struct __bbprof_image *image) {
    struct device *device = now.device;
    if (!image) fail("the program has no kernels; link it with `bbprof cc`");
    void **program = &image->programs[device->number];
    if (*program) return *program;
    if (device->needs_ptx && !image->ptx) fail("%s cannot be used: %s", device->name, image->problem);
    int status;
    size_t bytes = device->needs_ptx ? strlen(image->ptx) : image->spirv_bytes;
    *program = device->needs_ptx
                   ? cl.CreateProgramWithBinary(device->context, 1, &device->id, &bytes, &image->ptx, NULL, &status)
                   : cl.CreateProgramWithIL(device->context, image->spirv, bytes, &status);
    check(status, "load the kernels");
    if (cl.BuildProgram(*program, 1, &device->id, "", NULL, NULL)) {
        cl.GetProgramBuildInfo(*program, device->id, BUILD_LOG, 0, NULL, &bytes);
        char *log = memset(resized(NULL, bytes + 1), 0, bytes + 1);
        cl.GetProgramBuildInfo(*program, device->id, BUILD_LOG, bytes, log, NULL);
        fail("%s did not build the kernels:\n%s", device->name, log);
    }
    return *program;
}
