/* What the system says of this process. Any thread may ask, and asking allocates nothing. */
#ifndef EBB_TOOLS_PROCESS_H
#define EBB_TOOLS_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/* On the monotonic clock. */
double now_ms(void);

/* Each is 0 without /proc. */
uint64_t resident_bytes(void);
uint64_t peak_resident_bytes(void);
uint64_t anonymous_bytes(void); /* resident, and not read from a file as code is */
uint64_t mapping_count(void);
uint64_t thread_count(void);

/* Lowers the peak to what is resident now. False if the system does not allow that. */
bool peak_resident_reset(void);

#endif
