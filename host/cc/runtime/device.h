/* What kernels call. It is put before preprocessed text, so it has no macros.
 * `__bbprof_library_NAME` stands in for the library function NAME. */

/* Their instructions then count for the user's line. */
#pragma clang attribute push(__attribute__((nodebug)), apply_to = hasType(functionType))

typedef __attribute__((opencl_global)) char *__bbprof_global;
typedef __attribute__((opencl_global)) volatile unsigned *__bbprof_word;
typedef __attribute__((opencl_global)) volatile unsigned long *__bbprof_long;

__attribute__((const)) unsigned long __bbprof_global_id(unsigned) __asm__("_Z13get_global_idj");
__attribute__((const)) unsigned long __bbprof_global_size(unsigned) __asm__("_Z15get_global_sizej");
__attribute__((const)) unsigned long __bbprof_local_id(unsigned) __asm__("_Z12get_local_idj");
__attribute__((const)) unsigned long __bbprof_local_size(unsigned) __asm__("_Z14get_local_sizej");
__attribute__((const)) unsigned long __bbprof_group_id(unsigned) __asm__("_Z12get_group_idj");
__attribute__((const)) unsigned long __bbprof_groups(unsigned) __asm__("_Z14get_num_groupsj");
__attribute__((convergent)) void __bbprof_barrier(unsigned) __asm__("_Z7barrierj");
void __bbprof_fence(unsigned) __asm__("_Z9mem_fencej");

static inline unsigned long __bbprof_item(void) {
    return (__bbprof_global_id(2) * __bbprof_global_size(1) + __bbprof_global_id(1)) * __bbprof_global_size(0) + __bbprof_global_id(0);
}
static inline unsigned long __bbprof_group(void) {
    return (__bbprof_group_id(2) * __bbprof_groups(1) + __bbprof_group_id(1)) * __bbprof_groups(0) + __bbprof_group_id(0);
}
static inline unsigned __bbprof_lane(void) {
    return (__bbprof_local_id(2) * __bbprof_local_size(1) + __bbprof_local_id(1)) * __bbprof_local_size(0) + __bbprof_local_id(0);
}
static inline unsigned __bbprof_lanes(void) { return __bbprof_local_size(2) * __bbprof_local_size(1) * __bbprof_local_size(0); }

/* Each gives the old value. */
unsigned __bbprof_swap_4(__bbprof_word, unsigned, unsigned) __asm__("_Z14atomic_cmpxchgPU3AS1Vjjj");
unsigned __bbprof_add_4(__bbprof_word, unsigned) __asm__("_Z10atomic_addPU3AS1Vjj");
unsigned __bbprof_and_4(__bbprof_word, unsigned) __asm__("_Z10atomic_andPU3AS1Vjj");
unsigned __bbprof_or_4(__bbprof_word, unsigned) __asm__("_Z9atomic_orPU3AS1Vjj");
unsigned __bbprof_xor_4(__bbprof_word, unsigned) __asm__("_Z10atomic_xorPU3AS1Vjj");
unsigned long __bbprof_swap_8(__bbprof_long, unsigned long, unsigned long) __asm__("_Z12atom_cmpxchgPU3AS1Vmmm");
unsigned long __bbprof_add_8(__bbprof_long, unsigned long) __asm__("_Z8atom_addPU3AS1Vmm");

/* For a value that is narrower than a word, `mask` has its bits. */
static inline unsigned __bbprof_swap_part(unsigned long address, unsigned mask, unsigned expected, unsigned new) {
    __bbprof_word word = (__bbprof_word)(address & ~3ul);
    unsigned shift = 8 * (address & 3), seen = *word, old;
    do {
        old = seen & ~(mask << shift) | expected << shift;
        seen = __bbprof_swap_4(word, old, old & ~(mask << shift) | new << shift);
    } while (seen != old && (seen >> shift & mask) == expected);
    return seen >> shift & mask;
}

double __bbprof_power(double, double) __asm__("_Z3powdd");
float __bbprof_powerf(float, float) __asm__("_Z3powff");
double __bbprof_round(double) __asm__("_Z5roundd");
double __bbprof_rint(double) __asm__("_Z4rintd");
double __bbprof_hypot(double, double) __asm__("_Z5hypotdd");
float __bbprof_hypotf(float, float) __asm__("_Z5hypotff");
float __bbprof_roundf(float) __asm__("_Z5roundf");
double __bbprof_library_nearbyint(double) __asm__("_Z4rintd");
float __bbprof_library_nearbyintf(float) __asm__("_Z4rintf");
int __bbprof_library_ilogb(double) __asm__("_Z5ilogbd");
int __bbprof_library_ilogbf(float) __asm__("_Z5ilogbf");
double __bbprof_library_scalbn(double, int) __asm__("_Z5ldexpdi");
float __bbprof_library_scalbnf(float, int) __asm__("_Z5ldexpfi");
double __bbprof_library_ldexp(double, int) __asm__("_Z5ldexpdi");
float __bbprof_library_ldexpf(float, int) __asm__("_Z5ldexpfi");
double __bbprof_library_frexp(double, int *) __asm__("_Z5frexpdPU3AS4i");
float __bbprof_library_frexpf(float, int *) __asm__("_Z5frexpfPU3AS4i");
double __bbprof_library_modf(double, double *) __asm__("_Z4modfdPU3AS4d");
float __bbprof_library_modff(float, float *) __asm__("_Z4modffPU3AS4f");
static inline double __bbprof_library_pow(double x, double y) { return y == 2 ? x * x : __bbprof_power(x, y); }
static inline float __bbprof_library_powf(float x, float y) { return y == 2 ? x * x : __bbprof_powerf(x, y); }
static inline long __bbprof_library_lround(double x) { return __bbprof_round(x); }
static inline long __bbprof_library_lrint(double x) { return __bbprof_rint(x); }
static inline long long __bbprof_library_llround(double x) { return __bbprof_round(x); }
static inline long long __bbprof_library_llrint(double x) { return __bbprof_rint(x); }
static inline long __bbprof_library_lroundf(float x) { return __bbprof_roundf(x); }
static inline long __bbprof_library_lrintf(float x) { return __bbprof_library_nearbyintf(x); }
static inline int __bbprof_library_abs(int x) { return x < 0 ? -x : x; }
static inline long __bbprof_library_labs(long x) { return x < 0 ? -x : x; }
static inline long long __bbprof_library_llabs(long long x) { return x < 0 ? -x : x; }

static inline double __bbprof_library_creal(double _Complex z) { return __real__ z; }
static inline float __bbprof_library_crealf(float _Complex z) { return __real__ z; }
static inline double __bbprof_library_cimag(double _Complex z) { return __imag__ z; }
static inline float __bbprof_library_cimagf(float _Complex z) { return __imag__ z; }
static inline double _Complex __bbprof_library_conj(double _Complex z) { return ~z; }
static inline float _Complex __bbprof_library_conjf(float _Complex z) { return ~z; }
static inline double __bbprof_library_cabs(double _Complex z) { return __bbprof_hypot(__real__ z, __imag__ z); }
static inline float __bbprof_library_cabsf(float _Complex z) { return __bbprof_hypotf(__real__ z, __imag__ z); }

double __bbprof_exp(double) __asm__("_Z3expd");
double __bbprof_log(double) __asm__("_Z3logd");
double __bbprof_sin(double) __asm__("_Z3sind");
double __bbprof_cos(double) __asm__("_Z3cosd");
double __bbprof_sqrt(double) __asm__("_Z4sqrtd");
double __bbprof_atan2(double, double) __asm__("_Z5atan2dd");
static inline double __bbprof_library_carg(double _Complex z) { return __bbprof_atan2(__imag__ z, __real__ z); }
static inline double _Complex __bbprof_library_cexp(double _Complex z) {
    return __bbprof_exp(__real__ z) * __builtin_complex(__bbprof_cos(__imag__ z), __bbprof_sin(__imag__ z));
}
static inline double _Complex __bbprof_library_clog(double _Complex z) {
    return __builtin_complex(__bbprof_log(__bbprof_library_cabs(z)), __bbprof_library_carg(z));
}
static inline double _Complex __bbprof_library_csqrt(double _Complex z) {
    double x = __real__ z, y = __imag__ z, larger = __bbprof_sqrt(__builtin_fabs(x) / 2 + __bbprof_library_cabs(z) / 2);
    double smaller = larger ? __builtin_fabs(y) / (2 * larger) : 0;
    return __builtin_complex(x < 0 ? smaller : larger, __builtin_copysign(x < 0 ? larger : smaller, y));
}
static inline float __bbprof_library_cargf(float _Complex z) { return __bbprof_library_carg(z); }
static inline float _Complex __bbprof_library_cexpf(float _Complex z) { return __bbprof_library_cexp(z); }
static inline float _Complex __bbprof_library_clogf(float _Complex z) { return __bbprof_library_clog(z); }
static inline float _Complex __bbprof_library_csqrtf(float _Complex z) { return __bbprof_library_csqrt(z); }

static inline int __bbprof_library_memcmp(const void *a, const void *b, unsigned long bytes) {
    const unsigned char *first = a, *second = b;
    int difference = 0;
    for (unsigned long at = 0; at < bytes && !difference; at++) difference = first[at] - second[at];
    return difference;
}
static inline void *__bbprof_library_memcpy(void *to, const void *from, unsigned long bytes) {
    for (unsigned long at = 0; at < bytes; at++) ((char *)to)[at] = ((const char *)from)[at];
    return to;
}
static inline void *__bbprof_library_memset(void *to, int byte, unsigned long bytes) {
    for (unsigned long at = 0; at < bytes; at++) ((char *)to)[at] = byte;
    return to;
}

/* These are acc_device_not_host and acc_device_opencl, and in PTX acc_device_nvidia, which sets constant 0. */
__attribute__((const)) int __bbprof_constant(int id, int value) __asm__("_Z20__spirv_SpecConstantii");
static inline int __bbprof_library_acc_on_device(int type) { return type == 3 || type == 4 || (type == 5 && __bbprof_constant(0, 0)); }
static inline int __bbprof_library_omp_is_initial_device(void) { return 0; }
static inline int __bbprof_library_omp_get_num_teams(void) { return 1; }
static inline int __bbprof_library_omp_get_num_threads(void) { return 1; }
static inline int __bbprof_library_omp_get_max_threads(void) { return 1; }
static inline int __bbprof_library_omp_get_thread_limit(void) { return 1; }
static inline int __bbprof_library_omp_get_team_num(void) { return 0; }
static inline int __bbprof_library_omp_get_thread_num(void) { return 0; }

#pragma clang attribute pop
