/* The monitor stands between the core and the plugin under test. The core loads it as a plugin of
 * the same name, and it passes every call on, in both directions. A process has one. */
#ifndef EBB_TOOLS_CONFORM_MONITOR_H
#define EBB_TOOLS_CONFORM_MONITOR_H

#include "ebb/plugin.h"
#include "tools/ebb/conform/board.h"

typedef enum workspace_share { PREFERRED_SHARE, HALFWAY_SHARE, LEAST_SHARE } workspace_share;

/* How the plugin is treated. Change them only between calls of Ebb. */
typedef struct conditions {
    bool channels_last; /* for kernels that take either layout */
    workspace_share workspace;
    uint32_t overwritten;        /* as `in_place_inputs`: the input that output 0 is put over */
    bool concurrent;             /* steps are then neither guarded nor recorded */
    uint64_t refused_allocation; /* counted from 1; registering something is one too */
} conditions;

/* What the plugin has done since the conditions were set. */
typedef struct sightings {
    _Atomic bool could_be_channels_last, could_have_less_workspace;
    _Atomic bool was_refused, was_refused_a_registration;
    _Atomic uint32_t overwritable;
    _Atomic uint64_t allocations;
} sightings;

typedef struct plugin_monitor {
    board *board;
    conditions now;
    sightings seen;
    /* Since it was opened: whether it has used an ebb_allocator, and built a state. */
    _Atomic bool has_allocated, has_specialized;
    _Atomic uint64_t workspace_limit;  /* that the core gives `measure` */
    ebb_host host;                     /* as the plugin sees it */
    const kernel_record *_Atomic busy; /* the kernel that is running, and so may not allocate */
} plugin_monitor;

extern plugin_monitor monitor;

/* Maps the plugin, and makes the file `relay` stand for it. */
EBB_MUST_CHECK ebb_status monitor_attach(board *all, const char *plugin, const char *relay,
                                         ebb_error *error);
/* After its runtime is released, or if attaching failed. Gives the bytes of heap that it leaked. */
uint64_t monitor_detach(void);

void monitor_set(conditions wanted);

/* The first of the devices that the plugin has added, or NULL. */
const struct watched_device *monitor_devices(void);

/* An allocator that is counted, refuses on request, and objects to a running kernel. */
typedef struct watched_allocator {
    ebb_allocator face;
    ebb_allocator *real;
    _Atomic uint64_t given_bytes; /* in all, whatever was released */
} watched_allocator;

watched_allocator allocator_watch(ebb_allocator *real);

#endif
