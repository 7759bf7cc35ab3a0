/* The driver's streams, events and graphs. Work is done only when it is waited for, and only as far
 * as it is. */
#include <pthread.h>

#include "plugins/cuda/kernels/arguments.h"
#include "tests/cuda/double/inside.h"

typedef struct work {
    struct work *next;
    void (*perform)(const void *job);
    size_t bytes;
    max_align_t job[];
} work;

struct CUgraph_st {
    work *first;
    work *last;
};

struct CUgraphExec_st {
    struct CUgraph_st list;
};

struct CUstream_st {
    pthread_mutex_t lock;
    struct CUgraph_st queue;
    uint64_t enqueued, done;
    CUgraph capture;
};

struct CUevent_st {
    CUstream stream;
    uint64_t position;
};

static void append(CUgraph list, void (*perform)(const void *), const void *job, size_t bytes) {
    work *item = malloc(sizeof *item + bytes);
    REQUIRE(item);
    *item = (work){NULL, perform, bytes};
    memcpy(item->job, job, bytes);
    *(list->first ? &list->last->next : &list->first) = item;
    list->last = item;
}

static void remove_first(CUgraph list) {
    work *item = list->first;
    list->first = item->next;
    free(item);
}

void enqueue(CUstream stream, void (*perform)(const void *job), const void *job, size_t bytes) {
    require_context();
    REQUIRE(stream); /* the default stream is the application's */
    pthread_mutex_lock(&stream->lock);
    append(stream->capture ? stream->capture : &stream->queue, perform, job, bytes);
    stream->enqueued += !stream->capture;
    pthread_mutex_unlock(&stream->lock);
}

static void work_up_to(CUstream stream, uint64_t position) {
    require_no_capture();
    pthread_mutex_lock(&stream->lock);
    REQUIRE(!stream->capture);
    for (; stream->queue.first && stream->done < position; stream->done++) {
        stream->queue.first->perform(stream->queue.first->job);
        remove_first(&stream->queue);
    }
    pthread_mutex_unlock(&stream->lock);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags) {
    require_context();
    REQUIRE(Flags == CU_STREAM_NON_BLOCKING);
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    *phStream = make_thing(STREAM, sizeof **phStream);
    pthread_mutex_init(&(*phStream)->lock, NULL);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    REQUIRE(!hStream->queue.first && !hStream->capture);
    pthread_mutex_destroy(&hStream->lock);
    free_thing(STREAM, hStream);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
    work_up_to(hStream, UINT64_MAX);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags) {
    (void)Flags;
    require_context();
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    *phEvent = make_thing(EVENT, sizeof **phEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    free_thing(EVENT, hEvent);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    *hEvent = (struct CUevent_st){hStream, hStream->enqueued};
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent) {
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    if (hEvent->stream) {
        work_up_to(hEvent->stream, hEvent->position);
    }
    return CUDA_SUCCESS;
}

/* ---- Copies and kernels ---- */

typedef struct copy_job {
    void *to;
    const void *from;
    size_t bytes;
    void *staged; /* to be freed */
} copy_job;

static void perform_copy(const void *argument) {
    const copy_job *job = argument;
    memcpy(job->to, job->from, job->bytes);
    free(job->staged);
}

static CUresult enqueue_copy(CUstream stream, copy_job job, bool fails) {
    REQUIRE(!stream->capture);
    if (fails) {
        free(job.staged);
        return CUDA_ERROR_UNKNOWN;
    }
    enqueue(stream, perform_copy, &job, sizeof job);
    return CUDA_SUCCESS;
}

/* The driver has read pageable memory by the time it returns, and pinned memory only later. */
CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    copy_job job = {reach(dstDevice), srcHost, ByteCount, NULL};
    if (!is_pinned(srcHost, ByteCount)) {
        REQUIRE((job.staged = malloc(ByteCount)));
        job.from = memcpy(job.staged, srcHost, ByteCount);
    }
    return enqueue_copy(hStream, job, FAILING());
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    REQUIRE(is_pinned(dstHost, ByteCount));
    return enqueue_copy(hStream, (copy_job){dstHost, reach(srcDevice), ByteCount, NULL}, FAILING());
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    return enqueue_copy(hStream, (copy_job){reach(dstDevice), reach(srcDevice), ByteCount, NULL},
                        FAILING());
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
    REQUIRE(gridDimX > 0 && gridDimX <= INT32_MAX && gridDimY == 1 && gridDimZ == 1);
    REQUIRE(blockDimX == CUDA_THREADS && blockDimY == 1 && blockDimZ == 1);
    REQUIRE(sharedMemBytes == 0 && !extra && f->argument_bytes <= 4096);
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    enqueue(hStream, f->perform, kernelParams[0], f->argument_bytes);
    return CUDA_SUCCESS;
}

/* ---- Graphs ---- */

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    require_context();
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    begin_capturing(mode);
    hStream->capture = make_thing(GRAPH, sizeof *hStream->capture);
    return CUDA_SUCCESS;
}

static void destroy_list(thing kind, CUgraph list) {
    while (list->first) {
        remove_first(list);
    }
    free_thing(kind, list);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    end_capturing();
    *phGraph = hStream->capture;
    hStream->capture = NULL;
    if (FAILING() || double_the_machine()->breaks_captures) {
        destroy_list(GRAPH, *phGraph);
        *phGraph = NULL;
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
    REQUIRE(!flags);
    if (FAILING()) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *phGraphExec = make_thing(EXECUTABLE, sizeof **phGraphExec);
    for (const work *item = hGraph->first; item; item = item->next) {
        append(&(*phGraphExec)->list, item->perform, item->job, item->bytes);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    destroy_list(GRAPH, hGraph);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

static void perform_graph(const void *argument) {
    for (const work *item = (*(const CUgraphExec *)argument)->list.first; item; item = item->next) {
        item->perform(item->job);
    }
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    enqueue(hStream, perform_graph, (const void *)&hGraphExec, sizeof hGraphExec);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    destroy_list(EXECUTABLE, &hGraphExec->list);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}
