// Keeps launches and graphs short on a GPU whose system resets it after a kernel timeout.
#pragma once

#include <algorithm>
#include <cmath>

#include "platform/cuda_driver.h"

namespace md::cuda {

struct WorkSize {
    double atom_count, mesh_point_count, list_entry_count;
};

struct WorkLimits {
    int max_graph_steps = 1 << 20;  // 0 if even one step is too long for a graph
    int launches_per_pass = 1;      // over a pair list; every other kernel is far shorter
};

// By an estimate and not by timing, so that it holds from the first launch.
inline WorkLimits choose_work_limits(const platform::CudaDevice& device, const WorkSize& size, double max_seconds) {
    if (!device.has_kernel_timeout) return {};
    // Multiprocessor-seconds on the slowest GPUs that run the kernels: 64 lanes at 1 GHz, half of them idle. An entry
    // takes about 480 instructions in a step with a switch and a pruning.
    constexpr double kSecondsPerEntry = 1.5e-8;
    constexpr double kSecondsPerAtom = 3e-7;
    constexpr double kSecondsPerMeshPoint = 3e-8;
    constexpr double kStepsPerBuild = 3;
    constexpr double kStepsPerVolumeMove = 2;
    const double budget = max_seconds * device.multiprocessors;
    const double pair_seconds = size.list_entry_count * kSecondsPerEntry;
    const double step_seconds =
        pair_seconds + size.atom_count * kSecondsPerAtom + size.mesh_point_count * kSecondsPerMeshPoint;
    return {static_cast<int>(std::clamp(budget / step_seconds - kStepsPerBuild - kStepsPerVolumeMove, 0.0, 1e6)),
            static_cast<int>(std::clamp(std::ceil(kStepsPerBuild * pair_seconds / budget), 1.0, 1e6))};
}

// Calls launch(first, end) for `part_count` equal parts of `item_count` items.
template <class Launch>
void for_each_part(int item_count, int part_count, Launch launch) {
    const int part_size = (item_count + part_count - 1) / part_count;
    for (int first = 0; first < item_count; first += part_size) launch(first, std::min(first + part_size, item_count));
}

}  // namespace md::cuda
