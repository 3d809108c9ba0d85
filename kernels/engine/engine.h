// What the reference, CPU and CUDA back ends have in common.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/engine/method.h"
#include "kernels/physics/barostat.h"
#include "kernels/physics/energy_term.h"
#include "kernels/system/state.h"
#include "kernels/system/topology.h"

namespace md {

inline constexpr std::array<std::string_view, kTermCount> kTermNames = {"bond",
                                                                        "angle",
                                                                        "urey_bradley",
                                                                        "torsion_proper",
                                                                        "torsion_improper_periodic",
                                                                        "improper_harmonic",
                                                                        "cmap",
                                                                        "lj14",
                                                                        "coulomb14",
                                                                        "lj",
                                                                        "dispersion_correction",
                                                                        "coulomb",
                                                                        "restraint"};

using Energies = std::array<double, kTermCount>;  // kJ/mol

inline double total(const Energies& energies) { return std::accumulate(energies.begin(), energies.end(), 0.0); }

struct Evaluation {
    Energies energies{};
    // kJ/mol/nm, with the mesh at full weight and no constraint forces. A site's force is on its water's atoms.
    std::vector<Vec3> forces;
};

// Holds one system's state and moves it on. It keeps a reference to the Topology that it was made from.
//
// Pair lists are built after `load` and at each step that is a multiple of Method::list_period, from the state alone.
// So at such a step, an engine that loads what `save` gave carries on bit for bit as the first one does, given the
// same hardware and thread count. How the steps are cut into `advance` calls makes no difference, and nor do `save`
// and `evaluate`.
//
// Non-finite or absurd values never crash or hang an engine: they spread to the results, or it throws Unstable.
class Engine {
public:
    virtual ~Engine() = default;

    // For the log: "CPU, AVX2, 2 threads".
    virtual std::string description() const = 0;

    // Applies no constraints, but places waters' sites. Throws Unstable if the cell is too small for the cutoffs.
    virtual void load(const State& state) = 0;
    virtual State save() = 0;
    virtual Box cell() const = 0;

    virtual Evaluation evaluate() = 0;

    // The mesh force is applied on steps that are multiples of Physics::slow_period, times that period.
    virtual void advance(int steps) = 0;

    // For the barostat: scales the cell, and each molecule's mean position about scaling_pivot, along x, y and z.
    // Returns the rise in potential energy. The factors are close to 1, and the pair lists are kept. `undo_scaling` may
    // follow at once.
    virtual double try_scaling(const Vec3& factors) = 0;
    virtual void undo_scaling() = 0;

    // As `advance`, with a volume move before each step for which is_barostat_step holds. `first_step` is the engine's
    // current step.
    virtual void advance_with_barostat(std::int64_t first_step, int step_count, const Barostat& barostat,
                                       BarostatState& state);
};

}  // namespace md
