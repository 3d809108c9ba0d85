#include "tests/standin/kernel_table.h"

#include <string_view>

#include "tests/standin/device_language.h"

#include "kernels/cuda/device/kernels.cuh"

namespace standin {
namespace {

using namespace md::cuda;

// Kernels for the stand-in's own tests, of which the first three are wrong on purpose.

void sum_without_barrier(int* const& sum) {
    __shared__ int values[64];
    values[threadIdx.x] = 1;
    *sum += values[63 - threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = 0;
}

void leave_before_barrier(int* const& /*unused*/) {
    if (threadIdx.x != 5) __syncthreads();
}

void write_past_end(int* const& values) { values[threadIdx.x + 1] = 0; }

void log_turns(int* const& log) { log[atomicAdd(log, 1) + 1] = get_thread_index(); }

std::span<float> get_potential(const void* argument) {
    const auto& planes = *static_cast<const PlaneArguments*>(argument);
    return {&planes.potential->re, std::size_t{2} * gridDim.x * planes.along_b.size * planes.along_c.size};
}

template <class Arguments, void (*Function)(const Arguments&)>
Kernel entry(const char* name, unsigned max_threads) {
    return {name, [](const void* argument) { Function(*static_cast<const Arguments*>(argument)); }, sizeof(Arguments),
            max_threads, std::string_view(name) == "slotmd_inverse_planes" ? get_potential : nullptr};
}

}  // namespace

const std::vector<Kernel>& kernel_table() {
#define SLOTMD_ENTRY(name, Arguments, function) entry<Arguments, function>("slotmd_" #name, Arguments::kThreads),
    static const std::vector<Kernel> table = {entry<int*, sum_without_barrier>("sum_without_barrier", 64),
                                              entry<int*, leave_before_barrier>("leave_before_barrier", 64),
                                              entry<int*, write_past_end>("write_past_end", 64),
                                              entry<int*, log_turns>("log_turns", 64), SLOTMD_KERNELS(SLOTMD_ENTRY)};
    return table;
}

}  // namespace standin
