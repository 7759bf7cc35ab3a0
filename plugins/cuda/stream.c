#include "plugins/cuda/stream.h"

#include <inttypes.h>
#include <unistd.h>

#define STAGE_BYTES ((size_t)512 << 10)
#define GRAPH_STEP_BYTES (8 << 10) /* a guess, for a step of one or two kernels */

static cuda_fault *fault_of(const cuda_stream *stream) {
    return (cuda_fault *)(stream->pinned + CUDA_STAGES * STAGE_BYTES);
}

/* ---- A stream's life ---- */

static size_t host_page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* The pinned memory is the ledger's, in whole pages that follow the stream's record. */
static ebb_status equip(const cuda_calls *calls, cuda_stream *stream, ebb_error *error) {
    CUstream queue = NULL;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuStreamCreate, &queue, CU_STREAM_NON_BLOCKING));
    stream->queue = queue;
    for (size_t i = 0; i < CUDA_STAGES; i++) {
        CUevent event = NULL;
        CUDA_TRY(CUDA_DRIVER(calls, error, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
        stream->copied[i] = event;
    }
    const size_t page = host_page_bytes();
    char *pinned = (char *)(stream + 1) + (page - (uintptr_t)(stream + 1) % page) % page;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuMemHostRegister, pinned, CUDA_STAGES * STAGE_BYTES + page,
                         CU_MEMHOSTREGISTER_DEVICEMAP));
    stream->pinned = pinned;
    fault_of(stream)->kind = 0;
    CUdeviceptr address = 0;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuMemHostGetDevicePointer, &address, pinned, 0));
    stream->fault_address = address + CUDA_STAGES * STAGE_BYTES;
    return EBB_OK;
}

static void destroy_stream(void *data, void *given) {
    cuda_backend *backend = data;
    cuda_stream *stream = given;
    const cuda_calls *calls = &backend->context.calls;
    cuda_visit visit = cuda_enter(&backend->context, NULL);
    if (stream->cudnn) {
        calls->cudnnDestroy(stream->cudnn);
    }
    if (stream->pinned) {
        calls->cuMemHostUnregister(stream->pinned);
    }
    for (size_t i = 0; i < CUDA_STAGES && stream->copied[i]; i++) {
        calls->cuEventDestroy(stream->copied[i]);
    }
    if (stream->queue) {
        calls->cuStreamDestroy(stream->queue);
    }
    cuda_overhead_changed(&backend->memory);
    cuda_measure_overhead(&backend->memory);
    cuda_leave(&visit);
    calls->host->allocator->release(calls->host->allocator, stream);
}

static ebb_status create_stream(void *data, void **out_stream, ebb_error *error) {
    cuda_backend *backend = data;
    const cuda_calls *calls = &backend->context.calls;
    ebb_allocator *allocator = calls->host->allocator;
    cuda_stream *stream = allocator->allocate(
        allocator, sizeof *stream + CUDA_STAGES * STAGE_BYTES + 2 * host_page_bytes(), error);
    if (!stream) {
        return EBB_ERROR_MEMORY;
    }
    *stream = (cuda_stream){0};
    ebb_status status = EBB_OK;
    CUDA_VISIT(&backend->context, error, status, equip(calls, stream, error));
    if (status != EBB_OK) {
        destroy_stream(backend, stream);
        return status;
    }
    cuda_overhead_changed(&backend->memory);
    *out_stream = stream;
    return EBB_OK;
}

ebb_status cuda_stream_cudnn(cuda_backend *backend, cuda_stream *stream, cudnnHandle_t *out_handle,
                             ebb_error *error) {
    const cuda_calls *calls = &backend->context.calls;
    if (!stream->cudnn) {
        cudnnHandle_t handle = NULL;
        CUDA_TRY(CUDA_CUDNN(calls, error, cudnnCreate, &handle));
        const ebb_status status = CUDA_CUDNN(calls, error, cudnnSetStream, handle, stream->queue);
        if (status != EBB_OK) {
            calls->cudnnDestroy(handle);
            return status;
        }
        stream->cudnn = handle;
        cuda_overhead_changed(&backend->memory);
    }
    *out_handle = stream->cudnn;
    return EBB_OK;
}

/* ---- Copies ---- */

static size_t piece_bytes(uint64_t bytes, uint64_t piece) {
    return bytes - piece * STAGE_BYTES < STAGE_BYTES ? bytes - piece * STAGE_BYTES : STAGE_BYTES;
}

static char *stage_of(const cuda_stream *stream, uint64_t piece) {
    return stream->pinned + piece % CUDA_STAGES * STAGE_BYTES;
}

static ebb_status copy_to_device(const cuda_calls *calls, const cuda_stream *stream, CUdeviceptr to,
                                 const char *from, uint64_t bytes, ebb_error *error) {
    for (uint64_t piece = 0; piece * STAGE_BYTES < bytes; piece++) {
        CUevent copied = stream->copied[piece % CUDA_STAGES];
        CUDA_TRY(CUDA_DRIVER(calls, error, cuEventSynchronize, copied));
        memcpy(stage_of(stream, piece), from + piece * STAGE_BYTES, piece_bytes(bytes, piece));
        CUDA_TRY(CUDA_DRIVER(calls, error, cuMemcpyHtoDAsync, to + piece * STAGE_BYTES,
                             stage_of(stream, piece), piece_bytes(bytes, piece), stream->queue));
        CUDA_TRY(CUDA_DRIVER(calls, error, cuEventRecord, copied, stream->queue));
    }
    return EBB_OK;
}

/* Each turn asks for one piece, and takes the one before. */
static ebb_status copy_to_host(const cuda_calls *calls, const cuda_stream *stream, char *to,
                               CUdeviceptr from, uint64_t bytes, ebb_error *error) {
    const uint64_t pieces = (bytes + STAGE_BYTES - 1) / STAGE_BYTES;
    for (uint64_t piece = 0; piece <= pieces; piece++) {
        if (piece < pieces) {
            CUDA_TRY(CUDA_DRIVER(calls, error, cuMemcpyDtoHAsync, stage_of(stream, piece),
                                 from + piece * STAGE_BYTES, piece_bytes(bytes, piece),
                                 stream->queue));
            CUDA_TRY(CUDA_DRIVER(calls, error, cuEventRecord, stream->copied[piece % CUDA_STAGES],
                                 stream->queue));
        }
        if (piece > 0) {
            const uint64_t ready = piece - 1;
            CUDA_TRY(
                CUDA_DRIVER(calls, error, cuEventSynchronize, stream->copied[ready % CUDA_STAGES]));
            memcpy(to + ready * STAGE_BYTES, stage_of(stream, ready), piece_bytes(bytes, ready));
        }
    }
    return EBB_OK;
}

static ebb_status copy_rows(const cuda_calls *calls, const cuda_stream *stream, const ebb_copy *job,
                            ebb_error *error) {
    for (uint64_t row = 0; row < job->rows; row++) {
        char *to = (char *)job->destination + row * job->destination_pitch;
        const char *from = (const char *)job->source + row * job->source_pitch;
        CUDA_TRY(
            job->direction == EBB_COPY_TO_DEVICE
                ? copy_to_device(calls, stream, cuda_address_of(to), from, job->row_bytes, error)
            : job->direction == EBB_COPY_TO_HOST
                ? copy_to_host(calls, stream, to, cuda_address_of(from), job->row_bytes, error)
                : CUDA_DRIVER(calls, error, cuMemcpyDtoDAsync, cuda_address_of(to),
                              cuda_address_of(from), job->row_bytes, stream->queue));
    }
    return EBB_OK;
}

static ebb_status copy(void *data, void *stream, const ebb_copy *job, ebb_error *error) {
    const cuda_backend *backend = data;
    ebb_status status = EBB_OK;
    CUDA_VISIT(&backend->context, error, status,
               copy_rows(&backend->context.calls, stream, job, error));
    return status;
}

/* ---- Waiting ---- */

static ebb_status report_fault(const ebb_host *host, const cuda_fault *fault, ebb_error *error) {
    switch (fault->kind) {
    case CUDA_FAULT_INDEX:
        return host->fail(error, EBB_ERROR_INPUT,
                          "%s: index %" PRId64 " is out of range for axis %" PRId64
                          ", which has size %" PRId64,
                          fault->op, fault->value, fault->axis, fault->size);
    case CUDA_FAULT_IMAGE:
        return host->fail(error, EBB_ERROR_INPUT,
                          "%s: region %" PRId64 " is in image %" PRId64
                          ", but the batch has %" PRId64,
                          fault->op, fault->axis, fault->value, fault->size);
    case CUDA_FAULT_CORNER:
        return host->fail(error, EBB_ERROR_INPUT,
                          "%s: region %" PRId64 " has a corner that is not finite", fault->op,
                          fault->axis);
    default:
        return host->fail(error, EBB_ERROR_INPUT, "%s: integer division by zero", fault->op);
    }
}

static ebb_status wait_for(void *data, void *given, ebb_error *error) {
    cuda_backend *backend = data;
    const cuda_stream *stream = given;
    const cuda_calls *calls = &backend->context.calls;
    cuda_visit visit = cuda_enter(&backend->context, NULL);
    const ebb_status status = CUDA_DRIVER(calls, error, cuStreamSynchronize, stream->queue);
    cuda_measure_overhead(&backend->memory);
    cuda_leave(&visit);
    const cuda_fault fault = *fault_of(stream);
    fault_of(stream)->kind = 0;
    return status == EBB_OK && fault.kind ? report_fault(calls->host, &fault, error) : status;
}

/* ---- Recordings, as CUDA graphs ---- */

static ebb_status begin_recording(void *data, void *given, ebb_error *error) {
    const cuda_backend *backend = data;
    const cuda_stream *stream = given;
    ebb_status status = EBB_OK;
    CUDA_VISIT(&backend->context, error, status,
               CUDA_DRIVER(&backend->context.calls, error, cuStreamBeginCapture, stream->queue,
                           CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    return status;
}

static ebb_status end_recording(void *data, void *given, void **out_recording, ebb_error *error) {
    cuda_backend *backend = data;
    const cuda_stream *stream = given;
    const cuda_calls *calls = &backend->context.calls;
    cuda_visit visit = cuda_enter(&backend->context, NULL);
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    ebb_status status = CUDA_DRIVER(calls, error, cuStreamEndCapture, stream->queue, &graph);
    if (status == EBB_OK) {
        status = CUDA_DRIVER(calls, error, cuGraphInstantiateWithFlags, &executable, graph, 0);
        calls->cuGraphDestroy(graph);
    }
    cuda_overhead_changed(&backend->memory);
    cuda_measure_overhead(&backend->memory);
    cuda_leave(&visit);
    if (status != EBB_OK) {
        calls->host->log(calls->host, EBB_LOG_INFO, "no graph for now: %s", error->message);
    }
    *out_recording = executable;
    return status;
}

static ebb_status replay(void *data, void *given, void *recording, ebb_error *error) {
    const cuda_backend *backend = data;
    const cuda_stream *stream = given;
    ebb_status status = EBB_OK;
    CUDA_VISIT(
        &backend->context, error, status,
        CUDA_DRIVER(&backend->context.calls, error, cuGraphLaunch, recording, stream->queue));
    return status;
}

static void destroy_recording(void *data, void *recording) {
    cuda_backend *backend = data;
    cuda_visit visit = cuda_enter(&backend->context, NULL);
    backend->context.calls.cuGraphExecDestroy(recording);
    cuda_overhead_changed(&backend->memory);
    cuda_leave(&visit);
}

void cuda_streams_describe(ebb_device_definition *device) {
    device->create_stream = create_stream;
    device->destroy_stream = destroy_stream;
    device->copy = copy;
    device->wait = wait_for;
    device->begin_recording = begin_recording;
    device->end_recording = end_recording;
    device->replay = replay;
    device->destroy_recording = destroy_recording;
    device->recorded_step_bytes = GRAPH_STEP_BYTES;
}
