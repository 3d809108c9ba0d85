// The stand-in is worth only the mistakes that it catches. Each case here makes one.
#include <cuda.h>

#include <algorithm>
#include <set>
#include <vector>

#include "kernels/cuda/host/cufft_api.h"
#include "kernels/cuda/host/fatbin.h"
#include "tests/support/catch.h"

namespace {

void ok(int result) { REQUIRE(result == 0); }

struct Card {
    Card() {
        CUcontext context = nullptr;
        ok(cuInit(0));
        ok(cuDevicePrimaryCtxRetain(&context, 0));
        ok(cuCtxSetCurrent(context));
        ok(cuModuleLoadData(&module, slotmd_fatbin));
        ok(cuModuleGetFunction(&log_turns, module, "log_turns"));
        ok(cuStreamCreateWithPriority(&main, CU_STREAM_NON_BLOCKING, 0));
        ok(cuStreamCreateWithPriority(&branch, CU_STREAM_NON_BLOCKING, 0));
        ok(cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC));
        ok(cuMemAlloc(&memory, kBytes));
    }
    ~Card() { cuDevicePrimaryCtxRelease(0); }

    CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUdeviceptr argument) const {
        void* arguments[] = {&argument};
        const CUlaunchConfig config = {blocks, 1, 1, threads, 1, 1, 0, main, nullptr, 0};
        return cuLaunchKernelEx(&config, function, arguments, nullptr);
    }

    CUresult run(const char* name, unsigned blocks, CUdeviceptr argument) const {
        CUfunction function = nullptr;
        ok(cuModuleGetFunction(&function, module, name));
        ok(cuMemsetD8Async(memory, 0, kBytes, main));
        ok(launch(function, blocks, 64, argument));
        return cuStreamSynchronize(main);
    }

    void order(CUstream leader, CUstream follower) const {
        ok(cuEventRecord(event, leader));
        ok(cuStreamWaitEvent(follower, event, 0));
    }

    std::vector<int> read(std::size_t count) const {
        std::vector<int> values(count);
        ok(cuMemcpyDtoHAsync(values.data(), memory, count * sizeof(int), main));
        return values;
    }

    template <class T>
    T* at(std::size_t offset) const {
        return reinterpret_cast<T*>(memory + offset);  // NOLINT(performance-no-int-to-ptr)
    }

    void begin_capture() const { ok(cuStreamBeginCapture(main, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)); }

    static constexpr std::size_t kBytes = 4096;
    CUmodule module = nullptr;
    CUfunction log_turns = nullptr;
    CUstream main = nullptr, branch = nullptr;
    CUevent event = nullptr;
    CUgraph graph = nullptr;
    CUdeviceptr memory = 0;
};

}  // namespace

TEST_CASE_METHOD(Card, "every thread runs once, in a new order each time") {
    ok(run("log_turns", 4, memory));
    std::vector<int> first = read(257);
    ok(run("log_turns", 4, memory));
    CHECK(first != read(257));
    CHECK(std::set<int>(first.begin(), first.end()).size() == 257);
    CHECK(std::ranges::max(first) == 256);
}

TEST_CASE_METHOD(Card, "a missing barrier gives a wrong result") {
    ok(run("sum_without_barrier", 1, memory));
    CHECK(read(1)[0] < 64);
}

TEST_CASE_METHOD(Card, "a barrier that a thread skips fails the launch, and every later call") {
    CHECK(run("leave_before_barrier", 1, memory) == CUDA_ERROR_LAUNCH_FAILED);
    CHECK(cuMemsetD8Async(memory, 0, 1, main) == CUDA_ERROR_LAUNCH_FAILED);
}

// Stops the program, under the sanitizers.
TEST_CASE_METHOD(Card, "a kernel writes past its array", "[.overrun]") {
    ok(run("write_past_end", 1, memory + kBytes - 64 * sizeof(int)));
}

TEST_CASE_METHOD(Card, "launches and copies keep to their limits") {
    CHECK(launch(log_turns, 0, 64, memory) == CUDA_ERROR_INVALID_VALUE);
    CHECK(launch(log_turns, 1, 65, memory) == CUDA_ERROR_INVALID_VALUE);
    CHECK(launch(log_turns, 1U << 31, 64, memory) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemsetD8Async(memory + 1, 0, kBytes, main) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemAlloc(&memory, 0) == CUDA_ERROR_INVALID_VALUE);
    ok(cuCtxSetCurrent(nullptr));
    CHECK(launch(log_turns, 1, 64, memory) == CUDA_ERROR_INVALID_CONTEXT);
}

TEST_CASE_METHOD(Card, "a copy into pinned memory arrives only with a wait") {
    void* pinned = nullptr;
    ok(cuMemAllocHost(&pinned, 1));
    ok(cuMemsetD8Async(memory, 7, 1, main));
    ok(cuMemcpyDtoHAsync(pinned, memory, 1, main));
    CHECK(*static_cast<char*>(pinned) != 7);
    ok(cuStreamSynchronize(main));
    CHECK(*static_cast<char*>(pinned) == 7);
}

TEST_CASE_METHOD(Card, "a graph keeps the order that was captured, and no other") {
    const bool ordered = GENERATE(false, true);
    begin_capture();
    order(main, branch);
    ok(cuMemsetD8Async(memory, 1, 4, main));
    if (ordered) order(main, branch);
    ok(cuMemsetD8Async(memory, 0, 4, branch));
    order(branch, main);
    ok(cuStreamEndCapture(main, &graph));
    CUgraphExec executable = nullptr;
    ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
    std::set<int> outcomes;
    for (int replay = 0; replay < 64; ++replay) {
        ok(cuGraphLaunch(executable, main));
        outcomes.insert(read(1)[0]);
    }
    CHECK(outcomes == (ordered ? std::set<int>{0} : std::set<int>{0, 0x01010101}));
}

TEST_CASE_METHOD(Card, "waiting, allocating or planning spoils a capture") {
    ok(cuEventRecord(event, branch));
    begin_capture();
    int host = 0;
    SECTION("a wait") { CHECK(cuStreamSynchronize(main) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); }
    SECTION("an allocation") { CHECK(cuMemAlloc(&memory, 1) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); }
    SECTION("pageable memory") { CHECK(cuMemcpyHtoDAsync(memory, &host, 4, main) != CUDA_SUCCESS); }
    SECTION("a plan") { CHECK(cufftPlan3d(&host, 4, 4, 4, CUFFT_R2C) != CUFFT_SUCCESS); }
    SECTION("an outside event") { CHECK(cuStreamWaitEvent(main, event, 0) == CUDA_ERROR_STREAM_CAPTURE_ISOLATION); }
    CHECK(cuStreamEndCapture(main, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_CASE_METHOD(Card, "a branch has to be joined before the capture ends") {
    begin_capture();
    order(main, branch);
    ok(cuMemsetD8Async(memory, 0, 4, branch));
    CHECK(cuStreamEndCapture(branch, &graph) == CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CHECK(cuStreamEndCapture(main, &graph) == CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

TEST_CASE_METHOD(Card, "cuFFT holds to its layout") {
    constexpr std::size_t kWaves = 2048;
    constexpr std::size_t kWaveBytes = sizeof(float) * 2 * 2 * 4 * (6 / 2 + 1);
    cufftHandle forward = 0, inverse = 0;
    ok(cufftPlan3d(&forward, 2, 4, 6, CUFFT_R2C));
    ok(cufftPlan3d(&inverse, 2, 4, 6, CUFFT_C2R));
    ok(cufftSetStream(forward, main));
    ok(cufftSetStream(inverse, main));
    ok(cuMemsetD8Async(memory, 0, kBytes, main));

    CHECK(cufftExecR2C(forward, at<float>(4), at<cufftComplex>(kWaves)) == CUFFT_INVALID_VALUE);
    CHECK(cufftExecR2C(forward, at<float>(0), at<cufftComplex>(kBytes - kWaveBytes + 8)) == CUFFT_INVALID_VALUE);
    CHECK(cufftExecR2C(inverse, at<float>(0), at<cufftComplex>(kWaves)) == CUFFT_INVALID_PLAN);

    const float one = 1;
    SECTION("the last dimension's first wave alternates over three points") {
        ok(cuMemcpyHtoDAsync(memory + kWaves + 8, &one, sizeof one, main));
        ok(cufftExecC2R(inverse, at<cufftComplex>(kWaves), at<float>(0)));
        std::vector<float> values(kBytes / sizeof(float));
        ok(cuMemcpyDtoHAsync(values.data(), memory, kBytes, main));
        CHECK(values[0] == Approx(2));
        CHECK(values[3] == Approx(-2));
        CHECK(values[6] == Approx(2));
        CHECK(values[kWaves / sizeof(float)] != 0);  // the input is overwritten
    }
    SECTION("a wave without its mirror image fails") {
        ok(cuMemcpyHtoDAsync(memory + kWaves + kWaveBytes / 8, &one, sizeof one, main));
        ok(cufftExecC2R(inverse, at<cufftComplex>(kWaves), at<float>(0)));
        CHECK(cuStreamSynchronize(main) == CUDA_ERROR_LAUNCH_FAILED);
    }
}
