// Records every kernel that a process runs, inside CUDA graphs too, through CUPTI. The driver loads it:
//   CUDA_INJECTION64_PATH=$PWD/libkernel_tracer.so KERNEL_TRACE_FILE=trace.txt PROGRAM...
// Each line holds a kernel's start and end (ns), block count, threads per block and name. timeline.py summarizes them.
#include <cupti.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Small, so that few records are lost if the process ends without the final flush.
constexpr size_t kBufferSize = 256 << 10;
constexpr size_t kBufferAlignment = 8;

static FILE* trace_file;

static bool check_result(CUptiResult result, const char* function) {
    if (result == CUPTI_SUCCESS) return true;
    const char* message = "unknown error";
    cuptiGetResultString(result, &message);
    fprintf(stderr, "kernel tracer: %s: %s\n", function, message);
    return false;
}

static void CUPTIAPI allocate_buffer(uint8_t** buffer, size_t* size, size_t* max_record_count) {
    *buffer = aligned_alloc(kBufferAlignment, kBufferSize);
    *size = *buffer ? kBufferSize : 0;
    *max_record_count = 0;  // unlimited
}

static void CUPTIAPI write_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_size) {
    CUpti_Activity* record = nullptr;
    while (cuptiActivityGetNextRecord(buffer, valid_size, &record) == CUPTI_SUCCESS) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
        const CUpti_ActivityKernel10* kernel = (const CUpti_ActivityKernel10*)record;
        if (kernel->end == 0) continue;  // a forced flush delivers incomplete records too
        fprintf(trace_file, "%" PRIu64 " %" PRIu64 " %d %d %.100s\n", kernel->start, kernel->end,
                kernel->gridX * kernel->gridY * kernel->gridZ, kernel->blockX * kernel->blockY * kernel->blockZ,
                kernel->name ? kernel->name : "unknown");
    }
    fflush(trace_file);
    free(buffer);
}

static void flush_records() {
    check_result(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), "cuptiActivityFlushAll");
}

// The driver's entry point. Returns 1 on success.
int InitializeInjection() {
    const char* path = getenv("KERNEL_TRACE_FILE");
    trace_file = path ? fopen(path, "w") : nullptr;
    if (!trace_file) {
        fprintf(stderr, "kernel tracer: KERNEL_TRACE_FILE (%s) must name a writable file\n", path ? path : "unset");
        return 0;
    }
    return check_result(cuptiActivityRegisterCallbacks(allocate_buffer, write_buffer),
                        "cuptiActivityRegisterCallbacks") &&
           check_result(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), "cuptiActivityEnable") &&
           atexit(flush_records) == 0;
}
