// What the CUDA fat binaries in a file hold. NVIDIA does not document the layout; tests hold it to what nvcc writes.
#pragma once

#include <set>
#include <string_view>
#include <utility>

namespace platform {

// Architectures are numbered as nvcc does: 86 for sm_86.
struct GpuCode {
    std::set<int> machine_code;
    std::set<int> ptx;
    std::pair<int, int> ptx_version;  // the newest: major and minor

    bool empty() const { return machine_code.empty() && ptx.empty(); }
    bool runs_on(int architecture) const;
};

// Searches `bytes`, and skips any fat binary that is truncated.
GpuCode find_gpu_code(std::string_view bytes);

// The whole of the fat binary that starts at `image`.
std::string_view get_fatbin_bytes(const void* image);

}  // namespace platform
