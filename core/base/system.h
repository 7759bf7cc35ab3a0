/* What the operating system gives this process: time, CPUs, memory and threads. */
#ifndef EBB_CORE_BASE_SYSTEM_H
#define EBB_CORE_BASE_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

uint64_t ebb_now_nanoseconds(void); /* monotonic */

/* The CPUs that this process may use: its affinity mask, cut to its cgroup's quota. */
uint32_t ebb_usable_cpus(void);

/* The tightest CPU quota, in whole CPUs rounded up, of the cgroups that `membership` (a file like
 * /proc/self/cgroup) names under `mount`, and of their ancestors. 0 if there is none. */
uint32_t ebb_cgroup_cpus(const char *membership, const char *mount);

/* The memory that this process may use: its cgroup's limit, or else all of the machine's. */
uint64_t ebb_usable_memory(void);

/* As ebb_cgroup_cpus, in bytes. */
uint64_t ebb_cgroup_memory(const char *membership, const char *mount);

/* A condition variable whose timed waits use the clock of ebb_now_nanoseconds. */
void ebb_condition_init(pthread_cond_t *condition);
/* Waits until it is signalled, or that time; UINT64_MAX is never. */
void ebb_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t until);

/* Starts a thread that takes none of the application's signals. False if the system refuses. */
bool ebb_thread_start(pthread_t *out_thread, const char *name, void *(*run)(void *),
                      void *argument);

#endif
