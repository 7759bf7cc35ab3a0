/* Ebb's C API.
 *
 * Errors: a fallible call returns a status and, if `error` is not NULL, says there what went
 * wrong. A call that fails changes nothing and leaks nothing, and sets `out_` handles to NULL.
 *
 * Ownership: release each handle once. Releasing NULL does nothing. Handles may be released in
 * any order: a model, or a tensor on a device, keeps its runtime alive. Structs and strings
 * that a handle returns live as long as it does.
 *
 * Growth: structs gain fields at the end only. In one that you fill in, set `struct_size` to its
 * sizeof and what you do not use to zero. Flags that the library does not know are ignored.
 *
 * Threads: any call may be made from any thread, at the same time as others on the same handle,
 * except that nothing may overlap a handle's release or a change to an ebb_settings. After
 * fork(), made while no call is in progress, the child may go on using CPU models. */
#ifndef EBB_EBB_H
#define EBB_EBB_H

#include <stdbool.h>

#include "ebb/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define EBB_API EBB_EXPORT
#define EBB_FALLIBLE EBB_EXPORT EBB_MUST_CHECK

typedef struct ebb_settings ebb_settings;
typedef struct ebb_runtime ebb_runtime;
typedef struct ebb_model ebb_model;
typedef struct ebb_tensor ebb_tensor;

/* The library's version, such as "1.0.0". */
EBB_API const char *ebb_version(void);

/* ---- Settings: the keys are in docs/settings.md ---- */

EBB_FALLIBLE ebb_status ebb_settings_create(ebb_settings **out_settings, ebb_error *error);
EBB_API void ebb_settings_release(ebb_settings *settings);

/* Sets a key such as "runtime.threads", replacing its earlier value. Both strings are copied.
 * Keys under a backend's name are checked when the runtime is created. */
EBB_FALLIBLE ebb_status ebb_settings_set(ebb_settings *settings, const char *key, const char *value,
                                         ebb_error *error);
/* The key's value, valid until the settings change; NULL if it is not set, whatever its default. */
EBB_API const char *ebb_settings_get(const ebb_settings *settings, const char *key);
/* Sets every key in an INI file, where [runtime] threads = 2 is "runtime.threads". */
EBB_FALLIBLE ebb_status ebb_settings_read_file(ebb_settings *settings, const char *path,
                                               ebb_error *error);
/* Applies the file named by EBB_CONFIG if `path` is NULL, else that file; then EBB_BACKENDS and
 * EBB_MEMORY_LIMIT. The library reads the environment nowhere else. */
EBB_FALLIBLE ebb_status ebb_settings_read_environment(ebb_settings *settings, const char *path,
                                                      ebb_error *error);

/* Receives a runtime's messages, from any thread, for as long as that runtime lives. It must not
 * call Ebb. Without one the library prints nothing. */
typedef void (*ebb_logger)(void *user, ebb_log_level level, const char *message);
EBB_API void ebb_settings_set_logger(ebb_settings *settings, ebb_logger logger, void *user);

/* ---- The runtime: a ledger, worker threads and loaded backends ---- */

/* Loads the backends that `settings` asks for. They are copied, and may be NULL. */
EBB_FALLIBLE ebb_status ebb_runtime_create(const ebb_settings *settings, ebb_runtime **out_runtime,
                                           ebb_error *error);
/* Shuts down now, or with the last model or tensor that needs it. Returns the bytes left in the
 * ledger: what models still hold, and otherwise 0 unless a plugin leaked. */
EBB_API uint64_t ebb_runtime_release(ebb_runtime *runtime);

/* Loads a backend by name ("simd"), or from a file if `name_or_path` contains '/'. Models loaded
 * from now on prefer it to the others, unless "runtime.backends" gives it a place. Loading one
 * that is already loaded does nothing. */
EBB_FALLIBLE ebb_status ebb_runtime_load_backend(ebb_runtime *runtime, const char *name_or_path,
                                                 ebb_error *error);
/* Closes and unmaps it. Fails with EBB_ERROR_IN_USE, naming them, while models or
 * tensors use it. */
EBB_FALLIBLE ebb_status ebb_runtime_unload_backend(ebb_runtime *runtime, const char *name,
                                                   ebb_error *error);

typedef struct ebb_backend_info {
    const char *name;
    const char *path;
    const char *description; /* "" unless loaded */
    const char *reason;      /* why it is not loaded, or NULL if it is */
    size_t kernel_count;
} ebb_backend_info;

/* Visits the loaded backends in order of preference, then the other plugins in the plugin
 * folders. `backend` is valid during the visit, which must not call Ebb. */
typedef void (*ebb_backend_visitor)(void *user, const ebb_backend_info *backend);
EBB_API void ebb_runtime_visit_backends(ebb_runtime *runtime, ebb_backend_visitor visit,
                                        void *user);

/* The passes that "passes.disable" can name, in the order they run; NULL past the last. */
EBB_API const ebb_pass_info *ebb_pass_at(size_t index);

/* ---- Memory: the contract is in docs/memory.md ---- */

typedef struct ebb_memory_usage {
    size_t struct_size; /* set by the caller */
    uint64_t current_bytes;
    uint64_t peak_bytes;
    uint64_t untracked_bytes; /* outside the ledger: backends' estimates of their libraries' own */
    uint64_t limit_bytes;     /* 0: none */
    uint64_t purpose_bytes[EBB_MAX_PURPOSES]; /* `current_bytes`, by ebb_purpose */
} ebb_memory_usage;

/* The ledger's figures over all devices, with the host's limit. Takes no lock. */
EBB_API void ebb_runtime_memory(const ebb_runtime *runtime, ebb_memory_usage *out_usage);

typedef struct ebb_account_info {
    const char *kind; /* "device", "backend" or "model" */
    const char *name;
    uint64_t id; /* tells apart models of one name; 0 for the other kinds */
    const ebb_memory_usage *usage;
} ebb_account_info;

/* Visits the figures of each device, then each backend, then each model. `account` is valid during
 * the visit, which must not call Ebb. */
typedef void (*ebb_account_visitor)(void *user, const ebb_account_info *account);
EBB_API void ebb_runtime_visit_memory(ebb_runtime *runtime, ebb_account_visitor visit, void *user);

typedef int32_t ebb_text_format;
enum { EBB_TEXT_JSON = 1, EBB_TEXT_PROMETHEUS = 2 };

/* Writes all those figures as snprintf would: it returns the length of the whole text, so call
 * again with more room if that is `capacity` or more. An unknown format gives an empty text. */
EBB_API size_t ebb_runtime_memory_text(ebb_runtime *runtime, ebb_text_format format, char *buffer,
                                       size_t capacity);

enum { EBB_TRIM_CACHES = 1 }; /* drop plans and kernels' states too: the next runs rebuild them */

/* Gives back at once every arena page that no run is using. Runs in progress are not disturbed.
 * Returns the bytes by which that lowered the ledger. */
EBB_API uint64_t ebb_runtime_trim(ebb_runtime *runtime, uint32_t flags);

/* ---- Tensors: dense, row-major, outside any ledger, and on the host unless stated ---- */

/* A tensor with memory of its own, filled with zeros. */
EBB_FALLIBLE ebb_status ebb_tensor_create(ebb_dtype dtype, const int64_t *dims, size_t rank,
                                          ebb_tensor **out_tensor, ebb_error *error);
/* A tensor over the caller's memory, which must be aligned to the element size and outlive it. */
EBB_FALLIBLE ebb_status ebb_tensor_wrap(ebb_dtype dtype, const int64_t *dims, size_t rank,
                                        void *data, ebb_tensor **out_tensor, ebb_error *error);
/* A type and a shape with no data, for ebb_model_plan. */
EBB_FALLIBLE ebb_status ebb_tensor_describe(ebb_dtype dtype, const int64_t *dims, size_t rank,
                                            ebb_tensor **out_tensor, ebb_error *error);
/* A copy of a serialised ONNX TensorProto, as in the .pb files of ONNX's test data. */
EBB_FALLIBLE ebb_status ebb_tensor_parse_onnx(const void *bytes, size_t size,
                                              ebb_tensor **out_tensor, ebb_error *error);
EBB_API void ebb_tensor_release(ebb_tensor *tensor);

/* Tensors on a loaded backend's device, such as "cuda", for models with "model.device_inputs" or
 * "model.device_outputs". The backend cannot be unloaded while one exists. The first has memory of
 * its own, uninitialised. The second is over the caller's, which must have the device's alignment;
 * the caller's own work on that memory must be over before it is given to a call. */
EBB_FALLIBLE ebb_status ebb_tensor_create_on(ebb_runtime *runtime, const char *device,
                                             ebb_dtype dtype, const int64_t *dims, size_t rank,
                                             ebb_tensor **out_tensor, ebb_error *error);
EBB_FALLIBLE ebb_status ebb_tensor_wrap_on(ebb_runtime *runtime, const char *device,
                                           ebb_dtype dtype, const int64_t *dims, size_t rank,
                                           void *address, ebb_tensor **out_tensor,
                                           ebb_error *error);
/* Copies between two tensors of one type and shape that do not overlap, and waits for it. If both
 * are on a device, it must be the same one. */
EBB_FALLIBLE ebb_status ebb_tensor_copy(ebb_tensor *destination, const ebb_tensor *source,
                                        ebb_error *error);

EBB_API ebb_dtype ebb_tensor_dtype(const ebb_tensor *tensor);
EBB_API size_t ebb_tensor_rank(const ebb_tensor *tensor);
EBB_API const int64_t *ebb_tensor_dims(const ebb_tensor *tensor);
EBB_API size_t ebb_tensor_bytes(const ebb_tensor *tensor);
EBB_API const char *ebb_tensor_device(const ebb_tensor *tensor); /* "host", or the device's name */
EBB_API void *ebb_tensor_data(const ebb_tensor *tensor);         /* an address on that device */

/* ---- Models ---- */

/* Loads an ONNX model, or a Paddle inference model from its graph, its weights or its folder.
 * Nothing depends on the files, or on the bytes, once the call returns.
 * `settings` may be NULL; it overrides the runtime's for this model, in the keys that allow it. */
EBB_FALLIBLE ebb_status ebb_model_load(ebb_runtime *runtime, const char *path,
                                       const ebb_settings *settings, ebb_model **out_model,
                                       ebb_error *error);
/* External data is looked for in the folder "model.data_dir", and refused without it. */
EBB_FALLIBLE ebb_status ebb_model_load_bytes(ebb_runtime *runtime, const void *bytes, size_t size,
                                             const ebb_settings *settings, ebb_model **out_model,
                                             ebb_error *error);
/* For a Paddle model: `bytes` are its graph, and `weights` what its .pdiparams file holds. */
EBB_FALLIBLE ebb_status ebb_model_load_bytes_with_weights(ebb_runtime *runtime, const void *bytes,
                                                          size_t size, const void *weights,
                                                          size_t weights_size,
                                                          const ebb_settings *settings,
                                                          ebb_model **out_model, ebb_error *error);
EBB_API void ebb_model_release(ebb_model *model);

typedef struct ebb_port_info {
    const char *name;
    ebb_dtype dtype;
    int32_t rank;                 /* -1 if it may vary */
    const int64_t *dims;          /* -1 where it may vary */
    const char *const *dim_names; /* the file's name for each dim, or "" */
    const char *device;           /* where its tensor must be, as ebb_tensor_device says it */
} ebb_port_info;

typedef struct ebb_metadata_entry {
    const char *key;
    const char *value;
} ebb_metadata_entry;

/* A node as it runs, after the passes. The bodies of If, Loop and Scan follow their node. */
typedef struct ebb_node_info {
    const char *name;
    const char *op;      /* "Conv", or with its domain, "ebb.FusedConv" */
    const char *backend; /* NULL if it needs no kernel: views, copies and control flow */
    uint32_t depth;      /* 0 in the main graph, 1 in a body, and so on */
} ebb_node_info;

EBB_API size_t ebb_model_input_count(const ebb_model *model);
EBB_API size_t ebb_model_output_count(const ebb_model *model);
/* Each `_at` returns NULL past the last. */
EBB_API const ebb_port_info *ebb_model_input_at(const ebb_model *model, size_t index);
EBB_API const ebb_port_info *ebb_model_output_at(const ebb_model *model, size_t index);
EBB_API const ebb_node_info *ebb_model_node_at(const ebb_model *model, size_t index);
/* The file's own keys, and its fixed fields under "onnx." or "paddle.". */
EBB_API const ebb_metadata_entry *ebb_model_metadata_at(const ebb_model *model, size_t index);

/* The callbacks are called on the running thread, and must not load, plan, run or release anything.
 * A run that has to give way under a limit starts again, and so repeats them. */
typedef struct ebb_run_options {
    size_t struct_size; /* set by the caller */
    /* Called after each step, and each tile of one, with its node's index for ebb_model_node_at.
     * Timing makes the run wait for a device after each step. */
    void (*on_step)(void *user, size_t node, uint64_t nanoseconds);
    void *user;
    /* Asked before each step, tile and plan that is tried for a limit, and every few milliseconds
     * while the run waits its turn. True ends it with EBB_ERROR_CANCELLED. */
    bool (*should_stop)(void *user);
    /* From the call, waiting included; 0 for none. A kernel that has begun is not interrupted. */
    uint64_t timeout_nanoseconds;
    /* For debugging: a plain copy, valid during the call, of each tensor that is computed whole. */
    void (*on_result)(void *user, size_t node, const char *name, const ebb_tensor *result);
} ebb_run_options;

/* Runs the model; any number of threads may do so at once. Under a limit they take turns.
 *
 * `inputs[i]` is the input named `input_names[i]`, or the model's i-th if `input_names` is NULL.
 * `outputs` has one entry for each of the model's, in order. A NULL entry receives a new tensor,
 * which the caller releases. Any other entry is written to: it must have the result's type and
 * shape, and overlap no other tensor of the call. After a failure NULL entries are still NULL,
 * and the contents of the others are unspecified. `options` may be NULL. */
EBB_FALLIBLE ebb_status ebb_model_run(ebb_model *model, const char *const *input_names,
                                      ebb_tensor *const *inputs, size_t input_count,
                                      ebb_tensor **outputs, size_t output_count,
                                      const ebb_run_options *options, ebb_error *error);

#define EBB_NO_NODE SIZE_MAX

/* The steps of a tiled region come one after another, each with the bytes of the whole region. A
 * node that is computed twice is a step of two regions. */
typedef struct ebb_planned_step_info {
    size_t node;
    uint64_t activation_bytes; /* the tensors that are alive during it, outputs included */
    uint64_t workspace_bytes;
    uint32_t region;     /* counted from 1; 0 if the step runs whole */
    int32_t axis;        /* of its result, along which it is cut; or -1 */
    uint64_t tile_count; /* of its region; or 1 */
} ebb_planned_step_info;

typedef struct ebb_live_tensor_info {
    const char *name;
    size_t node; /* that computes it */
    ebb_dtype dtype;
    int32_t rank;
    const int64_t *dims;
    uint64_t bytes;
} ebb_live_tensor_info;

typedef struct ebb_planned_device_info {
    const char *name;           /* "host", or as a backend calls it */
    uint64_t peak_bytes;        /* its share of the report's */
    uint64_t least_limit_bytes; /* on this device, for the run alone */
} ebb_planned_device_info;

/* What the ledger will hold at a run's peak, if no other run is in progress and no arena is left
 * from a larger one. It covers the whole runtime, and outputs that Ebb allocates. */
typedef struct ebb_plan_report {
    /* Set by the caller. The optional callbacks get records that are valid during the call, and
     * are bound as those of a run are. */
    size_t struct_size;
    void (*on_step)(void *user, const ebb_planned_step_info *step); /* each, in order */
    void (*on_peak_tensor)(void *user, const ebb_live_tensor_info *tensor);
    void (*on_device)(void *user, const ebb_planned_device_info *device); /* the host first */
    void *user;

    uint64_t peak_bytes;
    uint64_t purpose_bytes[EBB_MAX_PURPOSES]; /* `peak_bytes`, by ebb_purpose */
    /* The lowest "memory.limit" under which the model loads and this run succeeds; and that under
     * which the run alone would, which is what its refusal gives as `needed_bytes`. */
    uint64_t least_limit_bytes;
    uint64_t least_run_limit_bytes;
    size_t peak_node; /* or EBB_NO_NODE */
    /* EBB_NO_NODE if the figures are exact. Otherwise they cover the run up to this node: one whose
     * shapes depend on data, an If, Loop or Scan, or an op of sequences. */
    size_t unknown_from_node;
} ebb_plan_report;

/* States a run's peak without running it. Inputs are as for ebb_model_run, but need data only where
 * their values decide a shape. */
EBB_FALLIBLE ebb_status ebb_model_plan(ebb_model *model, const char *const *input_names,
                                       ebb_tensor *const *inputs, size_t input_count,
                                       ebb_plan_report *report, ebb_error *error);

#ifdef __cplusplus
}
#endif

#endif
