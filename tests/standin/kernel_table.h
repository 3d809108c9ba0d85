#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace standin {

// A kernel compiled for the CPU. It takes one structure by value.
struct Kernel {
    const char* name;
    void (*run)(const void* argument);
    std::size_t argument_bytes;
    unsigned max_threads;                                               // its __launch_bounds__
    std::span<float> (*get_potential)(const void* argument) = nullptr;  // the result, if it is an inverse transform
};

// slotmd's kernels, and the few that the stand-in's own tests launch.
const std::vector<Kernel>& kernel_table();

}  // namespace standin
