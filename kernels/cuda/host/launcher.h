#pragma once

#include "kernels/cuda/cuda_engine.h"
#include "kernels/cuda/device/arguments.h"
#include "kernels/cuda/host/gpu.h"

namespace md::cuda {

template <class Arguments>
struct Kernel {
    const char* name;
    CUfunction function;
};

// The kernels, each with its type of argument. All are loaded at the start, which a capture would not allow.
class Launcher {
public:
    Launcher(const Gpu& device, const CudaTuning& tuning)
        : gpu(device), can_overlap_(tuning.overlap_launches && gpu.can_overlap_launches(integrate.function)) {
        if (tuning.shared_memory_percent == 0) return;
#define SLOTMD_CONFIGURE(name, Arguments, body) \
    gpu.set_shared_memory_percent((name).function, tuning.shared_memory_percent);
        SLOTMD_KERNELS(SLOTMD_CONFIGURE)
#undef SLOTMD_CONFIGURE
    }

    const Gpu& gpu;
#define SLOTMD_LOAD(name, Arguments, body) const Kernel<Arguments> name{#name, gpu.function("slotmd_" #name)};
    SLOTMD_KERNELS(SLOTMD_LOAD)
#undef SLOTMD_LOAD

    // For no blocks, does nothing.
    template <class Arguments>
    void operator()(const Kernel<Arguments>& kernel, LaunchOptions options, const Arguments& arguments) const {
        if (options.block_count == 0) return;
        if (options.block_size == 0) options.block_size = Arguments::kThreads;
        options.may_overlap = options.may_overlap && can_overlap_;
        gpu.launch(kernel.function, kernel.name, options, &arguments);
    }

    // Starts at least `thread_count` threads in the main stream.
    template <class Arguments>
    void operator()(const Kernel<Arguments>& kernel, int thread_count, const Arguments& arguments) const {
        (*this)(kernel, {.block_count = divide_rounding_up(thread_count, Arguments::kThreads)}, arguments);
    }

private:
    bool can_overlap_;
};

}  // namespace md::cuda
