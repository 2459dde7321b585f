/* What clang calls for an atomic value of over 8 bytes, as in a complex reduction on the host.
 * A program that links libatomic has that library's. */
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC visibility push(hidden)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void load(size_t, void *, void *, int) __asm__("__atomic_load");
void store(size_t, void *, void *, int) __asm__("__atomic_store");
bool swap(size_t, void *, void *, void *, int, int) __asm__("__atomic_compare_exchange");

void load(size_t bytes, void *place, void *value, int order) {
    pthread_mutex_lock(&lock), memcpy(value, place, bytes), pthread_mutex_unlock(&lock);
}

void store(size_t bytes, void *place, void *value, int order) { load(bytes, value, place, order); }

bool swap(size_t bytes, void *place, void *expected, void *value, int success, int failure) {
    pthread_mutex_lock(&lock);
    bool is_same = !memcmp(place, expected, bytes);
    is_same ? memcpy(place, value, bytes) : memcpy(expected, place, bytes);
    return pthread_mutex_unlock(&lock), is_same;
}
