// Modules and launches. The image must be a fatbin with code for the GPU, but what runs is the same source compiled for
// the CPU. A launch that may overlap its predecessor runs after it, like any other.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "platform/fatbin.h"
#include "tests/standin/cards.h"
#include "tests/standin/context.h"
#include "tests/standin/kernel_table.h"
#include "tests/standin/threads.h"

using namespace standin;

struct CUmod_st {
    std::vector<CUfunction> functions;
    int architecture = 0;  // of the code that the GPU takes
};

struct CUfunc_st {
    const Kernel* kernel = nullptr;
    int architecture = 0;
};

namespace {

constexpr std::uint32_t kFatbinMagic = 0xBA55ED50;
constexpr std::size_t kMaxArgumentBytes = 4096;
constexpr unsigned kMaxThreads = 1024;
constexpr unsigned kMaxSharedBytes = 48 << 10;
constexpr unsigned kMaxBlocks = 0x7FFFFFFF;

void run_kernel(CUctx_st& context, const Kernel& kernel, const CUlaunchConfig& config, const void* argument) {
    ++context.counts.kernels;
    if (context.faults.strikes("lost")) return lose_device(context);
    const std::string broken_rule = run_grid(
        config.gridDimX, config.blockDimX, config.sharedMemBytes, [&] { kernel.run(argument); }, context.random);
    context.counts.float_additions += float_additions;
    if (kernel.get_potential != nullptr) corrupt_potential(context.faults, kernel.get_potential(argument));
    if (!broken_rule.empty()) std::fprintf(stderr, "stand-in driver: %s: %s\n", kernel.name, broken_rule.c_str());
    if (!broken_rule.empty() || context.faults.strikes("launch")) context.failure = CUDA_ERROR_LAUNCH_FAILED;
}

// Machine code if there is any for the GPU, and otherwise PTX.
int choose_architecture(const platform::GpuCode& code, int gpu_architecture) {
    const bool has_machine_code = platform::GpuCode{code.machine_code, {}, {}}.runs_on(gpu_architecture);
    return *std::prev((has_machine_code ? code.machine_code : code.ptx).upper_bound(gpu_architecture));
}

}  // namespace

STANDIN_API CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    return call(__func__, [&](CUctx_st& context) {
        context.forbid_capture();
        context.faults = {};
        require(reinterpret_cast<std::uintptr_t>(image) % 8 == 0 && std::memcmp(image, &kFatbinMagic, 4) == 0,
                CUDA_ERROR_INVALID_IMAGE, "the image is not a fatbin on an 8-byte boundary");
        require(!context.faults.strikes("no-binary"), CUDA_ERROR_NO_BINARY_FOR_GPU, "");
        const platform::GpuCode code = platform::find_gpu_code(platform::get_fatbin_bytes(image));
        require(code.runs_on(context.architecture), CUDA_ERROR_NO_BINARY_FOR_GPU, "");
        *module = context.create<CUmod_st>();
        (*module)->architecture = choose_architecture(code, context.architecture);
    });
}

STANDIN_API CUresult cuModuleUnload(CUmodule hmod) {
    return call(__func__, [&](CUctx_st& context) {
        context.finish_all();
        for (CUfunction function : context.live(hmod).functions) context.destroy(function);
        context.destroy(hmod);
    });
}

STANDIN_API CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
    return call(__func__, [&](CUctx_st& context) {
        context.forbid_capture();  // it may load code, and wait for the device to do so
        const auto kernel = std::ranges::find_if(
            kernel_table(), [&](const Kernel& entry) { return std::strcmp(entry.name, name) == 0; });
        require(kernel != kernel_table().end(), CUDA_ERROR_NOT_FOUND, "no such kernel");
        *hfunc = context.live(hmod).functions.emplace_back(context.create<CUfunc_st>());
        **hfunc = {&*kernel, hmod->architecture};
    });
}

STANDIN_API CUresult cuFuncGetAttribute(int* pi, CUfunction_attribute attrib, CUfunction hfunc) {
    return call(__func__, [&](CUctx_st& context) {
        require(attrib == CU_FUNC_ATTRIBUTE_PTX_VERSION, CUDA_ERROR_INVALID_VALUE, "the attribute is not modelled");
        *pi = context.live(hfunc).architecture;
    });
}

STANDIN_API CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    return call(__func__, [&](CUctx_st& context) {
        context.live(hfunc);
        require(attrib == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 && value <= 100,
                CUDA_ERROR_INVALID_VALUE, "the attribute is not modelled, or its value is out of range");
    });
}

STANDIN_API CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** kernelParams, void** extra) {
    return call(__func__, [&](CUctx_st& context) {
        const Kernel& kernel = *context.live(f).kernel;
        const auto check = [](bool holds, const char* rule) { require(holds, CUDA_ERROR_INVALID_VALUE, rule); };
        check(config->gridDimY == 1 && config->gridDimZ == 1 && config->blockDimY == 1 && config->blockDimZ == 1 &&
                  extra == nullptr,
              "only one-dimensional launches are modelled");
        check(config->gridDimX >= 1 && config->gridDimX <= kMaxBlocks, "the grid is empty or too large");
        check(config->blockDimX >= 1 && config->blockDimX <= std::min(kernel.max_threads, kMaxThreads),
              "the block is empty or larger than the kernel's launch bounds");
        check(config->sharedMemBytes <= kMaxSharedBytes, "the dynamic shared memory is over 48 kB");
        check(kernelParams != nullptr && kernel.argument_bytes <= kMaxArgumentBytes,
              "the argument is missing or over 4 kB");
        for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
            check(attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION && f->architecture >= 90,
                  "the only attribute that is modelled is overlap, which needs code for sm_90 or later");
        }
        std::vector<std::max_align_t> argument(kernel.argument_bytes / sizeof(std::max_align_t) + 1);
        std::memcpy(argument.data(), kernelParams[0], kernel.argument_bytes);
        context.enqueue(config->hStream, [&context, &kernel, shape = *config, argument = std::move(argument)] {
            run_kernel(context, kernel, shape, argument.data());
        });
    });
}
