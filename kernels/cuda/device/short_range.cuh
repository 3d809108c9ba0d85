// All the terms but the mesh's, in one launch.
#pragma once

#include "kernels/cuda/device/bonded.cuh"
#include "kernels/cuda/device/pairs.cuh"

namespace md::cuda {

template <OutputKind Output>
MD_DEVICE void compute_short_range(const ShortRangeArguments& arguments) {
    if (!arguments.follows_mesh) wait_for_predecessor();
    release_successor();
    const unsigned block = arguments.first_block + blockIdx.x;
    const unsigned bonded_block = block >> arguments.bonded_stride_log2;
    const unsigned warp = get_warp_in_block();
    const auto get_warp_in = [warp](unsigned role_block) {
        return int(role_block * (ShortRangeArguments::kThreads / kWarpSize) + warp);
    };
    ForceSums sums(arguments.atoms);
    if (bonded_block < arguments.bonded_block_count && block == bonded_block << arguments.bonded_stride_log2) {
        compute_bonded<Output>(arguments, get_warp_in(bonded_block), sums);
    } else {
        compute_pairs<Output>(arguments, get_warp_in(block - min(bonded_block + 1, arguments.bonded_block_count)),
                              sums);
    }
    if constexpr (Output == OutputKind::kForces) sums.flush_checksum();
    // The successor waits for this launch alone, so this one must not finish before the mesh's.
    if (blockIdx.x == gridDim.x - 1) wait_for_predecessor();
}

}  // namespace md::cuda
