/* What translated code calls. It is put before preprocessed text, so it has no macros. */

/* The kernels of one executable or library, which linking makes. */
struct __bbprof_image {
    const char *spirv;
    unsigned long spirv_bytes;
    /* For NVIDIA's OpenCL. If there is none, `problem` says why. */
    const char *ptx, *problem;
    /* The addresses of the variables that routines use, by their slots. Null ends it. */
    void *const *const *globals;
    void *programs[16], *tables[16];
    unsigned long generations[16];
};

/* One directive. A compute construct has the names of its kernels, and null after them. */
struct __bbprof_site {
    const char *file;
    int line, is_openacc;
    const char *const *kernels;
};

enum {
    __bbprof_to = 1,
    __bbprof_from = 2,
    __bbprof_present = 4,
    __bbprof_optional = 8,
    __bbprof_always = 16,
    __bbprof_zero = 32,
    __bbprof_finalize = 64,
    /* No clause names it, so it is left as it is if a part of it is present. */
    __bbprof_implicit = 128,
    /* No one could tell the host's memory from a copy. */
    __bbprof_shareable = 256,
    /* It is a pointer to attach or to detach. */
    __bbprof_attach = 512,
    /* It is a struct, which has to be present whole or not at all. */
    __bbprof_whole = 1024,
    /* If only a part of the first is present, the members with the second stand for it. */
    __bbprof_divisible = 2048,
    __bbprof_instead = 4096,
    /* It is a pointer without a section, so any section of it will do. */
    __bbprof_bare = 8192,
    /* It holds an address of the device, which routines take from the host at each launch. */
    __bbprof_mirrored = 16384
};

struct __bbprof_dimension {
    long lower, length;
    unsigned long stride;
    int is_pointer;
};

/* A variable of a data clause. With a rank, `object` is the array or the pointer of a section. */
struct __bbprof_item {
    const char *name;
    int flags;
    const volatile void *object;
    unsigned long bytes;
    int rank;
    const struct __bbprof_dimension *dimensions;
    /* The last pointer on the way to `object`, and the struct that has that as a member. */
    const volatile void *holder, *outer;
    unsigned long outer_bytes;
};

/* What a structured construct holds until it ends. */
struct __bbprof_data {
    const struct __bbprof_site *site;
    void *pieces;
    unsigned long count;
    int device, queue;
};

enum {
    __bbprof_value,
    __bbprof_address,
    /* A scalar of the host that the kernel may change. */
    __bbprof_shared,
    /* So many bytes for each work-item. */
    __bbprof_scratch,
    __bbprof_host_reduction,
    __bbprof_device_reduction,
    __bbprof_globals
};

struct __bbprof_argument {
    int kind;
    const volatile void *at;
    unsigned long bytes;
    /* Of a reduction: one of "+*<>&|^ao", and one of "biufc" with the size of an element. */
    char operation, type;
    int element_bytes;
};

struct __bbprof_kernel {
    struct __bbprof_image *image;
    const char *name;
    /* Whether each work-item runs many iterations, unless each is a gang; and whether it follows pointers in memory. */
    int rank, is_strided, is_of_gangs, is_indirect;
    void *handles[16];
    unsigned long generations[16], largest_groups[16];
};

extern struct __bbprof_image __bbprof_image __attribute__((weak, visibility("hidden")));
void __bbprof_register(struct __bbprof_image *);
/* Has a function called on each device before its first directive. */
void __bbprof_declare(void (*)(void));

/* Unless this gives 0, for the host, the calls below follow it, and then __bbprof_end. */
int __bbprof_begin(const struct __bbprof_site *, int condition, int device, int queue);
void __bbprof_end(void);

void __bbprof_open(struct __bbprof_data *, const struct __bbprof_item *, int count);
void __bbprof_close(struct __bbprof_data *);
/* Holds declared data for good. */
void __bbprof_keep(const struct __bbprof_item *, int count);
void __bbprof_enter(const struct __bbprof_item *, int count);
void __bbprof_exit(const struct __bbprof_item *, int count);
void __bbprof_update(const struct __bbprof_item *, int count);

/* The device's address for one of the host. Without a name, that need not be present. */
void *__bbprof_to_device(const char *name, const volatile void *, unsigned long bytes);
/* Whether the pointer leads to present data, or to the device's own memory. */
int __bbprof_is_known(const volatile void *);
void *__bbprof_to_host(const volatile void *);
int __bbprof_are_apart(const volatile void *, const volatile void *);
/* These copy between `value` and a variable, which is on the device if it is present. */
void __bbprof_load(void *value, const volatile void *variable, unsigned long bytes);
void __bbprof_store(const volatile void *variable, const void *value, unsigned long bytes);
/* Memory of the device until the directive ends, with a copy of `from` unless that is null. */
void *__bbprof_temporary(const volatile void *from, int is_of_device, unsigned long bytes);
void __bbprof_fetch(void *value, const void *temporary, unsigned long bytes);
void __bbprof_release(void *temporary);
/* `sizes` has the iterations of three dimensions, a wish for a group in each, and one for all. */
void __bbprof_launch(struct __bbprof_kernel *, const long *sizes, const struct __bbprof_argument *, int count);
/* Ends the program for a kernel that has called `abort`, or failed an assertion, on that line. */
void __bbprof_abort(long line);

/* These stand alone. The first closes a data construct. */
void __bbprof_leave(struct __bbprof_data *);
void __bbprof_wait(int queue);
long __bbprof_host_begins(void);
void __bbprof_host_ends(const struct __bbprof_site *, long start);
void __bbprof_leave_team(void);
void __bbprof_rejoin_team(void);
/* One of "isq" for init, shutdown and set, with an acc_device_t. */
void __bbprof_control(char action, int type, int has_number, int number);
void __bbprof_default_queue(int queue);
