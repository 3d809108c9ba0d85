// Whether a state is physically sound, and whether two engines agree about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernels/setup/input.h"
#include "kernels/simulation/hardware.h"

namespace md {

// One row of the log. Energies in kJ/mol.
struct Observation {
    std::int64_t step = 0;
    double time = 0;  // ps
    Energies energies{};
    double kinetic = 0;
    double hottest_atom = 0;
    double temperature = 0;  // K
    double volume = 0;       // nm^3

    double total_energy() const { return total(energies) + kinetic; }
};

// Says what is absurd about the forces or energies, if anything is.
std::optional<std::string> absurdity(const Evaluation& evaluation);

// Throws Unstable if anything is non-finite or absurd, or a constraint is broken.
Observation observe(const Input& input, const State& state, const Evaluation& evaluation);

// True of a sound state that chance and the thermostat would hardly ever bring about, but one wrong force would.
bool is_surprising(const Input& input, const Observation& earlier, const Observation& now);

// Says how `found` differs from `expected` by more than single precision explains, if it does.
std::optional<std::string> disagreement(const Evaluation& found, const Evaluation& expected, const Box& box);

// Loads the state and evaluates it.
Evaluation evaluate_on(Engine& engine, const State& state);

// The same, but a GPU's answer is compared with the CPU's, and WrongResults is thrown if they
// disagree twice running. Absurd forces can be past a GPU's range, so the CPU's are then returned unchecked.
Evaluation verified_evaluation(Engine& engine, const Hardware& hardware, const Input& input, const Method& method,
                               const State& state);

}  // namespace md
