// Trajectories as bytes. A file is its header, then its frames, so it may be cut back to the end of any frame and
// appended to. Nothing in them depends on the clock or the machine. docs/architecture.md says why no library does this.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "kernels/system/state.h"

namespace md {

enum class TrajectoryFormat { kXtc, kDcd };

// By the extension, in any letter case.
std::optional<TrajectoryFormat> trajectory_format(const std::filesystem::path& file);

// Frames fall on the steps period, 2 period, and so on.
struct TrajectoryLayout {
    TrajectoryFormat format;
    int atoms;
    std::int64_t period;
    double timestep;  // ps
};

// Empty for XTC. DCD's counts the frames and has a fixed length: write it again over the start of the file whenever
// their number changes.
std::string trajectory_header(const TrajectoryLayout& layout, std::int64_t frames);

// The state's unwrapped positions and its cell. Throws Unstable if a position is not finite or is out of range.
std::string trajectory_frame(const TrajectoryLayout& layout, const State& state);

}  // namespace md
