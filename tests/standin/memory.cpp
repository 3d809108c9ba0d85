// Allocations and copies. Pageable host memory is read before an upload returns and written before a download
// returns; pinned memory is touched when the copy runs, as on a card.
#include <cstdlib>
#include <cstring>

#include "tests/standin/cards.h"
#include "tests/standin/context.h"

using namespace standin;

namespace {

constexpr std::size_t kAlignment = 256;
constexpr int kPoison = 0xFF;  // as floats, not numbers

CUdeviceptr allocate(CUctx_st& context, CUctx_st::Blocks& blocks, std::size_t bytes) {
    context.forbid_capture();
    require(bytes != 0, CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    void* block = nullptr;
    require(context.counts.device_bytes + bytes <= kCardMemory && !context.faults.strikes("memory") &&
                posix_memalign(&block, kAlignment, bytes) == 0,
            CUDA_ERROR_OUT_OF_MEMORY, "");
    std::memset(block, kPoison, bytes);
    return blocks.emplace(reinterpret_cast<CUdeviceptr>(block), bytes).first->first;
}

std::size_t release(CUctx_st& context, CUctx_st::Blocks& blocks, CUdeviceptr start) {
    require(blocks.contains(start), CUDA_ERROR_INVALID_VALUE, "not the start of an allocation");
    context.finish_all();
    std::free(host_address(start));
    return blocks.extract(start).mapped();
}

bool is_pinned(const CUctx_st& context, const void* start, std::size_t bytes) {
    return covers(context.pinned_memory, reinterpret_cast<CUdeviceptr>(start), bytes);
}

void copy_in_stream(CUctx_st& context, CUstream stream, void* to, const void* from, std::size_t bytes) {
    context.enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

}  // namespace

STANDIN_API CUresult cuMemAlloc(CUdeviceptr* dptr, std::size_t bytesize) {
    return call(__func__, [&](CUctx_st& context) {
        *dptr = allocate(context, context.device_memory, bytesize);
        context.counts.device_bytes += bytesize;
    });
}

STANDIN_API CUresult cuMemFree(CUdeviceptr dptr) {
    return call(__func__, [&](CUctx_st& context) {
        context.counts.device_bytes -= release(context, context.device_memory, dptr);
    });
}

STANDIN_API CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
    return call(__func__, [&](CUctx_st& context) {
        *free = kCardMemory - context.counts.device_bytes;
        *total = kCardMemory;
    });
}

STANDIN_API CUresult cuMemAllocHost(void** pp, std::size_t bytesize) {
    return call(__func__,
                [&](CUctx_st& context) { *pp = host_address(allocate(context, context.pinned_memory, bytesize)); });
}

STANDIN_API CUresult cuMemFreeHost(void* p) {
    return call(__func__,
                [&](CUctx_st& context) { release(context, context.pinned_memory, reinterpret_cast<CUdeviceptr>(p)); });
}

STANDIN_API CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, std::size_t ByteCount,
                                       CUstream hStream) {
    return call(__func__, [&](CUctx_st& context) {
        context.require_device_range(dstDevice, ByteCount);
        if (is_pinned(context, srcHost, ByteCount)) {
            return copy_in_stream(context, hStream, host_address(dstDevice), srcHost, ByteCount);
        }
        context.forbid_capture();
        context.enqueue(hStream, [dstDevice, staged = std::string(static_cast<const char*>(srcHost), ByteCount)] {
            std::memcpy(host_address(dstDevice), staged.data(), staged.size());
        });
    });
}

STANDIN_API CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, std::size_t ByteCount, CUstream hStream) {
    return call(__func__, [&](CUctx_st& context) {
        context.require_device_range(srcDevice, ByteCount);
        const bool pinned = is_pinned(context, dstHost, ByteCount);
        if (!pinned) context.forbid_capture();
        copy_in_stream(context, hStream, dstHost, host_address(srcDevice), ByteCount);
        context.counts.downloaded_bytes += static_cast<long>(ByteCount);
        if (pinned) return;
        ++context.counts.waits;
        context.finish(hStream->position.last);
    });
}

STANDIN_API CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, std::size_t N, CUstream hStream) {
    return call(__func__, [&](CUctx_st& context) {
        context.require_device_range(dstDevice, N);
        context.enqueue(hStream, [=] { std::memset(host_address(dstDevice), uc, N); });
    });
}
