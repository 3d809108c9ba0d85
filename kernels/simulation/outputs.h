// A run's result files. None of them holds a wall-clock value.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "kernels/formats/trajectory.h"
#include "kernels/simulation/centre_of_mass.h"
#include "kernels/simulation/checkpoint.h"
#include "kernels/simulation/health.h"

namespace md {

inline constexpr const char* kTableFile = "output.csv";
inline constexpr const char* kPositionsFile = "output.coor";
inline constexpr const char* kVelocitiesFile = "output.vel";
inline constexpr const char* kCellFile = "output.xsc";

// The first line of kTableFile.
std::string table_heading();

// Whatever a call writes is on the disk when it returns, so a later checkpoint may count on it.
class Outputs {
public:
    Outputs(const std::filesystem::path& folder, const Input& input);

    // Names a file that is there but holds less than `sizes` says.
    std::optional<std::filesystem::path> shorter_than(const OutputSizes& sizes) const;

    // Whether the table or the trajectory has more than its heading.
    bool has_results() const;

    // Drops all that was written after `sizes` was taken. A file that is not there is begun anew; returns their names.
    std::vector<std::filesystem::path> cut_back(const OutputSizes& sizes);

    const OutputSizes& sizes() const { return sizes_; }

    void add_row(const Observation& row);
    void add_frame(State state);
    void write_final_state(State state) const;

private:
    std::filesystem::path folder_, table_, trajectory_;
    TrajectoryLayout layout_;
    std::optional<HeldCentre> held_centre_;
    OutputSizes sizes_;
};

}  // namespace md
