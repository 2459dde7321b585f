/* Names the launches of a thread for `bbprof run`. Outside it, these calls do nothing.
 * There is no library to link, but for -ldl before glibc 2.34.
 *
 *     bbprof_range_push("solve");
 *     ...
 *     bbprof_range_pop();
 */
#ifndef BBPROF_H
#define BBPROF_H

#include <dlfcn.h>

/* Calls the function SYMBOL, if the process has it. That is looked up once. */
#define BBPROF_CALL_(symbol, parameters, arguments)                                    \
    static void *known;                                                                \
    union { void *address; void(*call) parameters; } function;                         \
    function.address = __atomic_load_n(&known, __ATOMIC_RELAXED);                      \
    if (!function.address) {                                                           \
        function.address = dlsym((void *)0, symbol);                                   \
        if (!function.address) function.address = &known, dlerror();                   \
        __atomic_store_n(&known, function.address, __ATOMIC_RELAXED);                  \
    }                                                                                  \
    if (function.address != &known) function.call arguments

/* Opens a range on this thread. The name is copied. */
static inline void bbprof_range_push(const char *name) {
    BBPROF_CALL_("bbprof_range_push_v1", (const char *), (name));
}

/* Ends this thread's innermost range. */
static inline void bbprof_range_pop(void) {
    BBPROF_CALL_("bbprof_range_pop_v1", (void), ());
}

/* Opens the capture window of this process: only launches inside such windows are recorded. */
static inline void bbprof_capture_start(void) {
    BBPROF_CALL_("bbprof_capture_start_v1", (void), ());
}

/* Closes it, unless an outer call still holds it open. */
static inline void bbprof_capture_stop(void) {
    BBPROF_CALL_("bbprof_capture_stop_v1", (void), ());
}

#undef BBPROF_CALL_
#endif
