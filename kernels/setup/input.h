// From a run file to a system that is ready to simulate.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "kernels/engine/method.h"
#include "kernels/system/state.h"
#include "kernels/system/topology.h"

namespace md {

enum class BarostatMode {
    kIsotropic,
    kAnisotropic,    // x, y and z each on its own
    kConstantRatio,  // x and y together, z on its own
    kConstantArea,   // z alone
};

struct BarostatSettings {
    BarostatMode mode = BarostatMode::kIsotropic;
    double pressure = 0;  // kJ / (mol nm^3)
};

// What the run file asks for besides the Physics.
struct RunSettings {
    std::int64_t steps = 0;
    std::int64_t minimize_steps = 0;
    double velocity_temperature = 300;  // K, for drawing velocities when the input has none
    std::optional<BarostatSettings> barostat;
    std::filesystem::path trajectory_file = "output.xtc";  // relative to the current folder; ends in .xtc or .dcd
    std::int64_t trajectory_period = 25000;                // at least 1
    bool holds_centre = false;                             // see HeldCentre
    std::optional<bool> restart;
    std::optional<std::uint64_t> seed;
};

struct Input {
    Topology topology;
    // At step 0, in a reduced cell. Molecules are made whole; otherwise the coordinates are as given.
    State state;
    bool has_velocities = false;  // if not, the state's are zero
    Physics physics;              // friction is 0 without a thermostat; the seed is left at 0
    RunSettings run;

    // Hashes that are the same on every machine, whatever the files' names, line ends, spacing or compression.
    std::uint64_t stamp = 0;             // every file and setting but `run` and `restart`
    std::uint64_t coordinates_hash = 0;  // the starting positions alone

    std::vector<std::string> echo;   // the settings in force, defaults included, one "keyword value" each
    std::vector<std::string> notes;  // what the user should know about how the input was read
};

// Reads a run file and all that it names. Throws InputError, naming the file, the line and the cause.
Input load_input(const std::filesystem::path& run_file);

// Tiles the cell x by y by z times. Throws InputError if a count is below 1 or the result is past kMaxAtoms.
Input replicate(Input input, int x, int y, int z);

}  // namespace md
