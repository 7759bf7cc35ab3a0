/* A test double of NVIDIA's driver, cuDNN and cuBLASLt, as one library under all three names. It is
 * stricter than they are: work stays queued until it is waited for, neither the host nor a kernel
 * can touch the other's memory, unmapped memory faults, and a broken rule or a leak ends the
 * process. This is how a test controls it. */
#ifndef EBB_TESTS_CUDA_DOUBLE_DOUBLE_H
#define EBB_TESTS_CUDA_DOUBLE_DOUBLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Change it only while no call is in progress. */
typedef struct double_machine {
    int cards;
    int capability; /* 75 for 7.5 */
    int driver_version;
    size_t cudnn_version;
    size_t cudnn_cuda_version;
    uint64_t memory_bytes;
    bool has_virtual_memory;
    uint64_t largest_reservation;
    bool breaks_captures; /* as an application that synchronises the context does */
} double_machine;

double_machine *double_the_machine(void);
/* Puts the machine back as it began, fails no call, and zeroes the counts. */
void double_reset(void);

/* Makes the Nth call from now fail, of any function or of the one named. A function that frees or
 * waits still does so. */
void double_fail_call(uint64_t number, const char *name);
/* The function whose call has failed since then, or NULL. */
const char *double_failed_call(void);

uint64_t double_calls_of(const char *name);
int64_t double_live_graphs(void);
int64_t double_live_plans(void);
int double_card_in_use(void); /* -1 if no context is retained */

#endif
