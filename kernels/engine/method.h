// What the user asks for, and the numerical settings that we choose to deliver it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "kernels/physics/cell.h"
#include "kernels/system/topology.h"

namespace md {

inline constexpr double kDefaultForceTolerance = 7e-4;

struct Physics {
    double cutoff = 0.9;                 // nm, for LJ
    std::optional<double> switch_start;  // nm
    bool dispersion_correction = false;
    double force_tolerance = kDefaultForceTolerance;  // the relative RMS force error to aim for

    double timestep = 0.004;   // ps
    double temperature = 300;  // K; without a thermostat, the temperature expected
    double friction = 0;       // 1/ps; 0 conserves energy
    int slow_period = 1;
    std::uint64_t seed = 0;
};

// Chosen once by rule, never by timing, and kept in the checkpoint. Any back end runs any method.
struct Method {
    double coulomb_cutoff = 0;  // nm
    int split_terms = 0;        // kShortSplit or kLongSplit
    double bandwidth = 0;       // the largest wave number on the mesh, times the Coulomb cutoff
    std::array<int, 3> mesh{};  // each a multiple of 4 with no prime factor above 7
    double mesh_spacing = 0;    // nm, in the starting cell; the window is tuned to it
    int list_period = 0;        // steps
    // nm: travel_over one list period. List buffers scale with it.
    double list_travel = 0;

    bool operator==(const Method&) const = default;
};

// nm: the RMS change, over `time` in ps, in the distance between two heavy atoms.
double travel_over(const Physics& physics, double time);

// Relative to the RMS force in water. It is below the tolerance for a system whose forces may be far weaker.
double get_allowed_force_error(const Topology& topology, const Physics& physics);

// The best balance between pairs and mesh differs between the two.
enum class Processor { kCpu, kGpu };

struct MethodRule {
    double pair_cost;      // the time for one atom and each nm^3 of its list's radius cubed, over one mesh point's
    double list_lifetime;  // ps
    // If set, a mesh for which it is true is chosen only when no other meets the tolerance.
    bool (*should_avoid_mesh)(const std::array<int, 3>& mesh) = nullptr;
};

MethodRule get_method_rule(Processor processor);

// Throws InputError if the cell is too small for the cutoff, or the tolerance is out of reach.
Method choose_method(const Topology& topology, const Box& box, const Physics& physics, Processor processor);
Method choose_method(const Topology& topology, const Box& box, const Physics& physics, Processor processor,
                     const MethodRule& rule);

// False once the cell has grown too large for the mesh, or has nearly shrunk too far for the Coulomb cutoff.
bool still_suits(const Method& method, const Box& box);

// nm, for each diagonal element of the cell.
double get_min_cell_width(const Physics& physics, const Method& method);

// Throws Unstable unless the cell is finite and wide enough for both cutoffs.
void require_room(const Box& box, const Physics& physics, const Method& method);

}  // namespace md
