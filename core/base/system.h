/* What the operating system says about this process. */
#ifndef EBB_CORE_BASE_SYSTEM_H
#define EBB_CORE_BASE_SYSTEM_H

#include <stdint.h>

uint64_t ebb_now_nanoseconds(void); /* monotonic */

/* The CPUs that this process may use: its affinity mask, cut to its cgroup's quota. */
uint32_t ebb_usable_cpus(void);

/* The tightest CPU quota, in whole CPUs rounded up, of the cgroups that `membership` (a file like
 * /proc/self/cgroup) names under `mount`, and of their ancestors. 0 if there is none. */
uint32_t ebb_cgroup_cpus(const char *membership, const char *mount);

#endif
