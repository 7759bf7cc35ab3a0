/* The plugin ABI: all that a backend sees of Ebb. A plugin is a shared object that exports one
 * function, ebb_plugin_entry, and links nothing of Ebb.
 *
 * Compatibility
 *  - Structs start with `struct_size` and only grow at the end. Whoever fills one in sets it to
 *    its own sizeof; a reader treats the fields past it as zero, so none is added in the padding
 *    at a struct's end. Arrays of structs cross as arrays of pointers.
 *  - A struct that Ebb hands over to be filled in has its size and defaults already. Set its fields
 *    one by one: assigning the whole could overrun an older Ebb's.
 *  - EBB_PLUGIN_ABI changes only if these rules have to be broken.
 *
 * Conduct
 *  - Fail with `return host->fail(error, ...)`; `error` is never NULL. No abort, exit or exception
 *    crosses the boundary.
 *  - Take memory from an ebb_allocator and threads from `parallel_for`, and from nowhere else. Only
 *    a device's raw memory and streams are its own.
 *  - Keep no mutable global: two runtimes in one process may each open the plugin.
 *  - Pointers given to a callback are valid until it returns, unless stated otherwise. */
#ifndef EBB_PLUGIN_H
#define EBB_PLUGIN_H

#include <string.h>

#include "ebb/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define EBB_PLUGIN_ABI 1
#define EBB_MAX_SPATIAL_RANK 3
#define EBB_MAX_KEY_BYTES 512
#define EBB_MAX_OP_OPERANDS 32 /* inputs, or outputs, of an op that a plugin defines */

typedef struct ebb_host ebb_host;

/* ---- Ops ---- */

typedef int32_t ebb_precision;
enum { EBB_PRECISION_FP32 = 0, EBB_PRECISION_TF32, EBB_PRECISION_BF16, EBB_PRECISION_FP16 };

/* One op of a model. Standard ops (domain "") have the meaning of their newest ONNX version,
 * whatever the file used, and every scalar attribute that has a default is present. The ops of
 * the "ebb" domain are in docs/kernels.md. Valid from `create` until `destroy`. */
typedef struct ebb_op {
    uint32_t struct_size;
    uint32_t attribute_count;
    const ebb_attribute *const *attributes;
    const char *domain;
    const char *name;
    ebb_precision precision; /* the least that the user allows for float32 arithmetic */
} ebb_op;

/* The attribute of that name, or NULL. */
static inline const ebb_attribute *ebb_op_attribute(const ebb_op *op, const char *name) {
    for (uint32_t i = 0; i < op->attribute_count; i++) {
        if (strcmp(op->attributes[i]->name, name) == 0) {
            return op->attributes[i];
        }
    }
    return NULL;
}

/* These give 0 or "" for an attribute that is absent or of another kind. */
static inline int64_t ebb_op_int(const ebb_op *op, const char *name) {
    const ebb_attribute *found = ebb_op_attribute(op, name);
    return found && found->kind == EBB_ATTRIBUTE_INT ? found->ints[0] : 0;
}

static inline float ebb_op_float(const ebb_op *op, const char *name) {
    const ebb_attribute *found = ebb_op_attribute(op, name);
    return found && found->kind == EBB_ATTRIBUTE_FLOAT ? found->floats[0] : 0.0F;
}

static inline const char *ebb_op_string(const ebb_op *op, const char *name) {
    const ebb_attribute *found = ebb_op_attribute(op, name);
    return found && found->kind == EBB_ATTRIBUTE_STRING ? found->string : "";
}

/* ---- Geometry ---- */

/* Tensors are dense, and their dims are always the logical ones (N, C, H, W). Channels-last
 * stores axis 1 innermost (N, H, W, C); below rank 3 it is the same as plain. */
typedef int32_t ebb_layout;
enum { EBB_LAYOUT_PLAIN = 0, EBB_LAYOUT_CHANNELS_LAST = 1 };
#define EBB_LAYOUT_BIT(layout) (1U << (layout))

typedef struct ebb_operand {
    uint32_t struct_size;
    ebb_dtype dtype;
    ebb_layout layout;
    int32_t rank;        /* at load, -1 if unknown */
    const int64_t *dims; /* at load, negative if unknown; equal values below -1 are equal sizes */
    /* On the kernel's device, at its `alignment`; on the host, aligned to the element size. An
     * input whose values decide an output's shape (Slice's bounds, Resize's scales) is in host
     * memory for every kernel. Inputs are read-only. In a run on the host, an empty operand has an
     * address too; on a device it may be NULL. */
    void *data;
    /* NULL unless the operand is a tile and the kernel `reads_origins`: then its position in the
     * whole tensor, and that tensor's dims. */
    const int64_t *origin;
    const int64_t *extent;
    int32_t constant; /* the same values in every run */
} ebb_operand;

/* -1 while the rank or a dim is unknown. */
static inline int64_t ebb_operand_elements(const ebb_operand *operand) {
    int64_t count = operand->rank < 0 ? -1 : 1;
    for (int32_t axis = 0; axis < operand->rank; axis++) {
        if (operand->dims[axis] < 0) {
            return -1;
        }
        count *= operand->dims[axis];
    }
    return count;
}

/* The sliding window of a convolution or pooling, with auto_pad, output_padding and output_shape
 * resolved. Kernels take padding from here and never from attributes, since a tile has its own.
 * On each spatial axis, tap k joins
 *     output o and input  o * stride - pad_begin + k * dilation     (Conv and pooling)
 *     input i  and output i * stride - pad_begin + k * dilation     (ConvTranspose).
 * The output's dims say how many positions there are. Under ceil_mode the last window may reach
 * past pad_end, and those taps never count. ConvTranspose's pads may be negative. */
typedef struct ebb_window {
    uint32_t struct_size;
    int32_t rank; /* of the spatial axes */
    int64_t kernel[EBB_MAX_SPATIAL_RANK];
    int64_t strides[EBB_MAX_SPATIAL_RANK];
    int64_t dilations[EBB_MAX_SPATIAL_RANK];
    int64_t pads_begin[EBB_MAX_SPATIAL_RANK];
    int64_t pads_end[EBB_MAX_SPATIAL_RANK];
} ebb_window;

/* What every kernel callback is given. Each callback says which parts are filled in. */
typedef struct ebb_step {
    uint32_t struct_size;
    uint32_t worker_count; /* `parallel_for` gives worker indices below this */
    const ebb_host *host;
    void *plugin;            /* from `open` */
    const void *kernel_data; /* ebb_kernel.data */
    const ebb_op *op;
    /* As long as the op's longest form, with NULL for each optional operand that is left out. */
    uint32_t input_count;
    uint32_t output_count;
    const ebb_operand *const *inputs;
    const ebb_operand *const *outputs;
    /* NULL for ops without one, and at load if it is not known yet. Pads are a guess at load. */
    const ebb_window *window;
    void *instance;  /* from `create` */
    void *state;     /* from `specialize` */
    void *workspace; /* on the kernel's device, aligned to 64 bytes or more, uninitialised */
    uint64_t workspace_bytes;
    void *stream; /* from the device's `create_stream`; NULL on the host */
    /* In `run` of a random op: well-mixed bits from which to make all its numbers. They follow from
     * the user's seed, the op's `seed` attribute and the run, and differ for each step. */
    uint64_t random_seed;
} ebb_step;

/* An output's type and shape, as a rule or kernel reports it. */
typedef struct ebb_result_shape {
    uint32_t struct_size;
    ebb_dtype dtype;
    int32_t rank;
    int64_t dims[EBB_MAX_RANK];
} ebb_result_shape;

/* ---- Memory ---- */

/* Memory that the ledger counts and limits: uninitialised, and aligned to 64 bytes or more. The
 * two that allocate return NULL with `error` filled in; return EBB_ERROR_MEMORY then. To make way,
 * they may destroy the plugin's idle states, streams and recordings, and give back its devices'
 * memory: so never allocate in those callbacks, or while holding a lock that they take. */
typedef struct ebb_allocator ebb_allocator;
struct ebb_allocator {
    uint32_t struct_size;
    void *(*allocate)(ebb_allocator *self, uint64_t bytes, ebb_error *error);
    /* On the kernel's device, which is the host if it has none. */
    void *(*allocate_on_device)(ebb_allocator *self, uint64_t bytes, ebb_error *error);
    void (*release)(ebb_allocator *self, void *memory); /* either kind; NULL is allowed */
};

/* ---- Kernels ---- */

typedef struct ebb_created {
    uint32_t struct_size;
    /* Bit i: constant input i was packed, so Ebb may free it. Its `data` is NULL from now on. */
    uint32_t packed_inputs;
    void *instance;
} ebb_created;

typedef struct ebb_needs {
    uint32_t struct_size;
    uint32_t key_bytes; /* 0: this geometry needs no `specialize` */
    uint64_t least_workspace_bytes;
    uint64_t preferred_workspace_bytes; /* 0: the same as the least */
    uint64_t state_bytes;  /* what `specialize` will `allocate`; a plan counts one block */
    uint64_t vendor_bytes; /* what a library will take for that state by itself */
    /* Steps of one kernel with equal keys and equal workspace share one state, across models. */
    uint8_t key[EBB_MAX_KEY_BYTES];
} ebb_needs;

/* When the user's precision is fp16 or bf16, a float32 node may be offered to its kernel again,
 * with that type for its float32 operands, less those in host memory. The core casts around it. */
typedef int32_t ebb_narrowing;
enum {
    EBB_NARROW_NEVER = 0,
    EBB_NARROW_TO_FOLLOW = 1, /* if its inputs are narrow already; not for the likes of Exp */
    EBB_NARROW_ALWAYS = 2     /* it gains more than the casts cost */
};

/* One implementation of one op. Only `run` is required. Any callback may be called from several
 * threads at once, `run` on the same instance and state too. The core has checked types and
 * shapes against the op's rules; values (indices, divisors) are the kernel's to check. */
typedef struct ebb_kernel {
    uint32_t struct_size;
    uint32_t revision;  /* of the op's meaning, as docs/kernels.md lists it; all start at 0 */
    const char *domain; /* "" or NULL for a standard op */
    const char *op;
    const char *device; /* a device of this plugin, or NULL for the host */
    const void *data;
    /* EBB_LAYOUT_BITs; 0 means plain. The core converts around a kernel that is channels-last
     * only. Weights and broadcast inputs of lower rank stay plain: read each operand's layout.
     * An op of a plugin's own is always plain. */
    uint32_t layouts;
    /* Bit i: output 0 may be given the memory of input i, when the two have the same dims,
     * layout and element size. Compare the pointers to see whether it was. For Concat, bit 0
     * also lets the output be input 0 made longer, when the output starts with all of that. */
    uint32_t in_place_inputs;
    ebb_narrowing narrowing;
    /* Any kernel may be given tiles, which to most ops are just smaller tensors. Along an axis that
     * their parameters name, Resize, Pad, Slice, Expand and ConstantOfShape are cut only if this
     * is nonzero. The parameters then describe the whole, and `origin` and `extent` the tile. */
    int32_t reads_origins;

    /* At load: nonzero to take this op, at every valid shape. Only small constants have `data`. */
    int32_t (*accept)(const ebb_step *step);
    /* At load: packs constants. All of them have `data`, in host memory; other dims may be
     * unknown. Whatever `allocator` gave is released after `destroy`, or when `create` fails. */
    ebb_status (*create)(const ebb_step *step, ebb_allocator *allocator, ebb_created *out_created,
                         ebb_error *error);
    void (*destroy)(void *plugin, void *instance);
    /* While planning: dims are known, but `data` only of inputs that decide an output's shape.
     * `workspace_bytes` is the user's limit for one kernel, or 0. Cheap, and keeps nothing. A stage
     * that would not fit the memory limit is planned again with each kernel's least workspace.
     * Unlike `run`, it is called for empty outputs too. */
    ebb_status (*measure)(const ebb_step *step, ebb_needs *out_needs, ebb_error *error);
    /* Builds what `run` needs for the geometry in the key and for `workspace_bytes`. The state may
     * outlive the instance, so it must not point into it. `allocator` is as for `create`. */
    ebb_status (*specialize)(const ebb_step *step, ebb_allocator *allocator, void **out_state,
                             ebb_error *error);
    void (*destroy_state)(void *plugin, void *state);
    /* For ops that size their outputs from data (NonZero): reads the inputs, and sets rank and
     * dims. `measure` comes before it, with unknown output dims, and `run` after it, with the
     * workspace as this left it. On a device it waits for its own stream. */
    ebb_status (*output_shapes)(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                ebb_error *error);
    /* Allocates nothing. On a device, only enqueues on `stream`, copying what it needs of `step`.
     * It is not called when every output is empty, but an input may be. */
    ebb_status (*run)(const ebb_step *step, ebb_error *error);
} ebb_kernel;

/* ---- Ops of the plugin's own ---- */

enum {
    EBB_OP_SIZED_BY_DATA = 1, /* its kernels have `output_shapes` */
    EBB_OP_RANDOM = 2         /* equal inputs may give different outputs */
};

/* Positions from `begin` to before `end` along one axis. An axis of -1 is the whole tensor. */
typedef struct ebb_tile_span {
    uint32_t struct_size;
    int32_t axis;
    int64_t begin;
    int64_t end;
} ebb_tile_span;

typedef struct ebb_op_definition {
    uint32_t struct_size;
    uint32_t revision;  /* leave it 0, like its kernels'. It is not a model's opset version */
    const char *domain; /* neither "" nor "ebb" */
    const char *name;
    const void *data; /* arrives as `kernel_data` */
    uint32_t flags;
    uint32_t least_inputs;
    uint32_t most_inputs;
    uint32_t output_count; /* a node must have them all */
    uint32_t host_inputs;  /* bit i: `infer` reads the values of input i */
    /* Sets each output's type and shape from `op` and `inputs`, or refuses them. It is called at
     * load too, where ranks, dims and `data` may be unknown: copy those, or answer -1. `outputs` is
     * NULL. Attributes are as the model gave them, with no defaults, so check them here. */
    ebb_status (*infer)(const ebb_step *step, ebb_result_shape *const *out_shapes,
                        ebb_error *error);
    /* Optional: lets the op run in pieces, unless it is random. `step` is as for `infer`, with all
     * dims known. Sets the part of each input that this part of the outputs needs; each starts as
     * the whole tensor. Returns 0 if the op cannot be cut along that axis. The answer and the
     * inputs' axes must depend on the axis alone, and no input's span may begin earlier for a later
     * one. */
    int32_t (*tile)(const ebb_step *step, const ebb_tile_span *output,
                    ebb_tile_span *const *out_inputs);
} ebb_op_definition;

/* ---- Devices ---- */

typedef int32_t ebb_copy_direction;
enum { EBB_COPY_TO_DEVICE = 1, EBB_COPY_TO_HOST = 2, EBB_COPY_ON_DEVICE = 3 };

/* `rows` runs of `row_bytes`, which start a pitch apart. The two sides do not overlap. */
typedef struct ebb_copy {
    uint32_t struct_size;
    ebb_copy_direction direction;
    void *destination;
    const void *source;
    uint64_t row_bytes;
    uint64_t rows;
    uint64_t destination_pitch;
    uint64_t source_pitch;
} ebb_copy;

/* A kind of memory, which the host need not be able to touch, and its streams. The core does all
 * pooling, limits and accounting, and waits for a stream before it gives back or reuses on the
 * host any memory that the stream's work touches. All of these are thread-safe. */
typedef struct ebb_device_definition {
    uint32_t struct_size;
    uint32_t alignment;    /* of tensors: a power of two, 64 or more */
    const char *name;      /* not "host"; best the plugin's name, or one that starts with it */
    void *data;            /* the first argument of each function */
    uint64_t memory_bytes; /* all that it has, for the default limit; 0 if that is unknown */
    /* `bytes` is a multiple of `alignment`, not 0, and the memory must be so aligned. After
     * EBB_ERROR_MEMORY the core gives back what is idle, and asks again. */
    ebb_status (*allocate)(void *data, uint64_t bytes, void **out_memory, ebb_error *error);
    void (*release)(void *data, void *memory, uint64_t bytes);

    /* Optional, all four or none: address space that is backed piece by piece, in multiples of
     * `granularity`, and taken back in any such pieces while streams work in the others. Without
     * them an arena grows by being released and allocated again. */
    uint64_t granularity;
    ebb_status (*reserve)(void *data, uint64_t bytes, void **out_address, ebb_error *error);
    ebb_status (*commit)(void *data, void *address, uint64_t bytes, ebb_error *error);
    void (*decommit)(void *data, void *address, uint64_t bytes);
    void (*unreserve)(void *data, void *address, uint64_t bytes);

    /* A stream runs its work in order, and one run uses it at a time, so it is also the place for
     * a library's handles. `wait` returns when none of its work is pending, even if it fails. */
    ebb_status (*create_stream)(void *data, void **out_stream, ebb_error *error);
    void (*destroy_stream)(void *data, void *stream);
    ebb_status (*copy)(void *data, void *stream, const ebb_copy *copy, ebb_error *error);
    ebb_status (*wait)(void *data, void *stream, ebb_error *error);

    /* Optional, all four or none. Between the first two the core calls kernels' `run` as usual, and
     * their work is kept and not done. It may then be replayed on that stream any number of times,
     * while the states and addresses that it saw are valid. `end_recording` follows each
     * `begin_recording` that succeeds. If either fails, the steps go on running one by one. */
    ebb_status (*begin_recording)(void *data, void *stream, ebb_error *error);
    ebb_status (*end_recording)(void *data, void *stream, void **out_recording, ebb_error *error);
    ebb_status (*replay)(void *data, void *stream, void *recording, ebb_error *error);
    void (*destroy_recording)(void *data, void *recording);
    uint64_t recorded_step_bytes; /* about what a recording takes by itself for each step */
} ebb_device_definition;

/* ---- The host and the entry point ---- */

typedef void (*ebb_task)(void *argument, int64_t index, uint32_t worker);

/* Valid, and thread-safe, until `close` returns. */
struct ebb_host {
    uint32_t struct_size;
    /* For the plugin's own state. What is left of it after `close` is reported as a leak. */
    ebb_allocator *allocator;
    /* Fills in `error` and returns `status`. The core adds the names of the node and backend. */
    ebb_status (*fail)(ebb_error *error, ebb_status status, const char *format, ...)
        EBB_PRINTF(3, 4);
    void (*log)(const ebb_host *host, ebb_log_level level, const char *format, ...)
        EBB_PRINTF(3, 4);
    /* The user's value for one of the descriptor's `settings`, or NULL. It lasts until `close`. */
    const char *(*setting)(const ebb_host *host, const char *name);
    /* Calls `task` for each index below `count`, and returns when all are done. No two calls at
     * a time have the same `worker`, which is 0 on the calling thread. Not from within a task. */
    void (*parallel_for)(const ebb_host *host, int64_t count, ebb_task task, void *argument);
    /* Says how much of that device's memory is in use outside the ledger, in place of the last
     * such figure. It allocates nothing and takes no lock. */
    void (*set_untracked)(const ebb_host *host, const char *device, uint64_t bytes);

    /* During `open` only. The struct is copied; what it points to must last until `close`.
     * Register a device before its kernels. Kernels of one op are asked in the order given. */
    ebb_status (*add_kernel)(const ebb_host *host, const ebb_kernel *kernel, ebb_error *error);
    ebb_status (*add_op)(const ebb_host *host, const ebb_op_definition *op, ebb_error *error);
    ebb_status (*add_device)(const ebb_host *host, const ebb_device_definition *device,
                             ebb_error *error);
};

typedef struct ebb_plugin_descriptor {
    uint32_t struct_size;
    uint32_t abi;                /* EBB_PLUGIN_ABI */
    const char *name;            /* lower-case letters, digits and '_'; at most 31 */
    const char *description;     /* one line */
    const char *const *settings; /* the keys that it takes under its name; ends with NULL */
    /* If it fails, what it added and allocated is rolled back, and `close` is not called. */
    ebb_status (*open)(const ebb_host *host, void **out_plugin, ebb_error *error);
    /* Every instance, state and stream has been destroyed by then. Optional. */
    void (*close)(const ebb_host *host, void *plugin);
} ebb_plugin_descriptor;

/* The one symbol that a plugin exports. It returns a constant and does nothing else. */
EBB_EXPORT const ebb_plugin_descriptor *ebb_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
