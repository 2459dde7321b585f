/* The runtime routines of OpenACC 2.7, for `bbprof cc`. */
#ifndef BBPROF_OPENACC_H
#define BBPROF_OPENACC_H

#include <stddef.h>

typedef enum acc_device_t {
    acc_device_current = -1,
    acc_device_none,
    acc_device_default,
    acc_device_host,
    acc_device_not_host,
    acc_device_opencl,
    acc_device_nvidia,
    acc_device_radeon
} acc_device_t;

typedef enum acc_device_property_t {
    acc_property_memory = 1,
    acc_property_free_memory,
    acc_property_shared_memory_support,
    acc_property_name,
    acc_property_vendor,
    acc_property_driver
} acc_device_property_t;

enum { acc_async_noval = -1, acc_async_sync = -2, acc_async_default = -3 };

int acc_get_num_devices(acc_device_t);
void acc_set_device_type(acc_device_t);
acc_device_t acc_get_device_type(void);
void acc_set_device_num(int, acc_device_t);
int acc_get_device_num(acc_device_t);
size_t acc_get_property(int, acc_device_t, acc_device_property_t);
const char *acc_get_property_string(int, acc_device_t, acc_device_property_t);
void acc_init(acc_device_t);
void acc_init_device(int, acc_device_t);
void acc_shutdown(acc_device_t);
void acc_shutdown_device(int, acc_device_t);
int acc_on_device(acc_device_t);

int acc_async_test(int);
int acc_async_test_all(void);
void acc_wait(int);
void acc_wait_async(int, int);
void acc_wait_all(void);
void acc_wait_all_async(int);
int acc_get_default_async(void);
void acc_set_default_async(int);

void *acc_malloc(size_t);
void acc_free(void *);
void *acc_copyin(void *, size_t);
void acc_copyin_async(void *, size_t, int);
void *acc_create(void *, size_t);
void acc_create_async(void *, size_t, int);
void acc_copyout(void *, size_t);
void acc_copyout_async(void *, size_t, int);
void acc_copyout_finalize(void *, size_t);
void acc_copyout_finalize_async(void *, size_t, int);
void acc_delete(void *, size_t);
void acc_delete_async(void *, size_t, int);
void acc_delete_finalize(void *, size_t);
void acc_delete_finalize_async(void *, size_t, int);
void acc_update_device(void *, size_t);
void acc_update_device_async(void *, size_t, int);
void acc_update_self(void *, size_t);
void acc_update_self_async(void *, size_t, int);
void acc_map_data(void *, void *, size_t);
void acc_unmap_data(void *);
void *acc_deviceptr(void *);
void *acc_hostptr(void *);
int acc_is_present(void *, size_t);
void acc_memcpy_to_device(void *, void *, size_t);
void acc_memcpy_to_device_async(void *, void *, size_t, int);
void acc_memcpy_from_device(void *, void *, size_t);
void acc_memcpy_from_device_async(void *, void *, size_t, int);
void acc_memcpy_device(void *, void *, size_t);
void acc_memcpy_device_async(void *, void *, size_t, int);
void acc_attach(void *);
void acc_attach_async(void *, int);
void acc_detach(void *);
void acc_detach_async(void *, int);
void acc_detach_finalize(void *);
void acc_detach_finalize_async(void *, int);

/* From later versions. */
int acc_wait_any(int, int[]);
int acc_wait_any_device(int, int[], int);
int acc_async_test_device(int, int);
int acc_async_test_all_device(int);
void acc_wait_device(int, int);
void acc_wait_device_async(int, int, int);
void acc_wait_all_device(int);
void acc_wait_all_device_async(int, int);
void acc_memcpy_d2d(void *, void *, size_t, int, int);
void acc_memcpy_d2d_async(void *, void *, size_t, int, int, int);

/* The names of earlier versions. */
#define acc_async_wait acc_wait
#define acc_async_wait_all acc_wait_all
#define acc_pcopyin acc_copyin
#define acc_present_or_copyin acc_copyin
#define acc_pcreate acc_create
#define acc_present_or_create acc_create

#endif
