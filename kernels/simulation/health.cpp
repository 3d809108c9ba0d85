#include "kernels/simulation/health.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/physics/integrator.h"
#include "kernels/simulation/motion.h"
#include "kernels/simulation/outcomes.h"
#include "kernels/system/errors.h"

namespace md {
namespace {

// kJ/mol/nm. In a sound run the largest force is about 5,000; this one moves a carbon by a nanometre in a 4 fs step.
constexpr double kAbsurdForce = 1e6;
constexpr double kAbsurdEnergyPerAtom = 1e4;  // kJ/mol
constexpr double kBrokenConstraint = 0.005;
constexpr double kAbsurdMove = 0.3;  // nm in one step

void require_sound_atoms(const Input& input, const State& state) {
    for (int atom = 0; atom < input.topology.size(); ++atom) {
        if (!std::isfinite(length(state.positions[atom]))) {
            throw Unstable(fmt::format("the position of atom {} is not a finite number", atom + 1));
        }
        const double speed = length(state.velocities[atom]);
        if (!(speed * input.physics.timestep < kAbsurdMove)) {
            throw Unstable(fmt::format("atom {} moves at {:.3g} nm/ps", atom + 1, speed));
        }
    }
    const double error = constraint_error(input.topology, state);
    if (error > kBrokenConstraint) throw Unstable(fmt::format("a constrained distance is off by {:.3g}%", 100 * error));
}

double rms(const std::vector<Vec3>& vectors) {
    double sum = 0;
    for (const Vec3& vector : vectors) sum += dot(vector, vector);
    return std::sqrt(sum / static_cast<double>(vectors.size()));
}

}  // namespace

std::optional<std::string> absurdity(const Evaluation& evaluation) {
    for (std::size_t atom = 0; atom < evaluation.forces.size(); ++atom) {
        const double force = length(evaluation.forces[atom]);
        if (!(force < kAbsurdForce)) return fmt::format("the force on atom {} is {:.3g} kJ/mol/nm", atom + 1, force);
    }
    const double limit = kAbsurdEnergyPerAtom * static_cast<double>(evaluation.forces.size() + 100);
    for (int term = 0; term < kTermCount; ++term) {
        const double energy = evaluation.energies[term];
        if (!(std::abs(energy) < limit)) return fmt::format("the {} energy is {:.3g} kJ/mol", kTermNames[term], energy);
    }
    return std::nullopt;
}

Observation observe(const Input& input, const State& state, const Evaluation& evaluation) {
    const Physics& physics = input.physics;
    require_sound_atoms(input, state);
    if (const auto fault = absurdity(evaluation)) throw Unstable(*fault);

    const KineticEnergy kinetic = kinetic_energy(input, state, evaluation.forces);
    const double freedoms = degrees_of_freedom(input);
    const double temperature = 2 * kinetic.half_step / (freedoms * kBoltzmann);
    // The last factor leaves room for the fluctuations of a very small system.
    const double expected = std::max(physics.temperature, input.run.velocity_temperature);
    if (temperature > (2 * expected + 1500) * (1 + 20 / freedoms)) {
        throw Unstable(fmt::format("the temperature is {:.0f} K", temperature));
    }
    return {.step = state.step,
            .time = static_cast<double>(state.step) * physics.timestep,
            .energies = evaluation.energies,
            .kinetic = physics.friction > 0 ? kinetic.half_step : kinetic.on_step,
            .hottest_atom = kinetic.hottest_atom,
            .temperature = temperature,
            .volume = state.box.volume()};
}

bool is_surprising(const Input& input, const Observation& earlier, const Observation& now) {
    const double thermal_energy = kBoltzmann * now.temperature;
    const double freedoms = degrees_of_freedom(input);
    // Under a thermostat, two of water's total energies differ by about 1.8 sqrt(freedoms) kT. Without one the energy
    // drifts, but by far less than kT per freedom in a nanosecond.
    const double drift = input.physics.friction > 0 ? 0 : freedoms * (now.time - earlier.time) / 1000;
    const bool has_heated =
        now.total_energy() - earlier.total_energy() > (10 * std::sqrt(freedoms) + drift) * thermal_energy;
    // A thermostat warms a minimised structure fast, but not past its own temperature.
    const bool is_warming_up =
        input.physics.friction > 0 && now.temperature < input.physics.temperature * (1 + 2 * std::sqrt(2 / freedoms));
    return now.hottest_atom > 40 * thermal_energy || (has_heated && !is_warming_up);
}

std::optional<std::string> disagreement(const Evaluation& found, const Evaluation& expected, const Box& box) {
    // Single precision places an atom less finely in a larger cell, and stiff bonds turn that into force.
    const double tolerance = 1e-4 * std::max({2.0, box.a.x, box.b.y, box.c.z});
    const double typical_force = std::max(rms(expected.forces), 500.0);
    double squared_errors = 0;
    for (std::size_t atom = 0; atom < expected.forces.size(); ++atom) {
        const double error = length(found.forces[atom] - expected.forces[atom]);
        if (!(error < 30 * tolerance * (typical_force + length(expected.forces[atom])))) {
            return fmt::format("the force on atom {} is off by {:.3g} kJ/mol/nm", atom + 1, error);
        }
        squared_errors += error * error;
    }
    const double error = std::sqrt(squared_errors / static_cast<double>(expected.forces.size())) / typical_force;
    if (error > tolerance) return fmt::format("the forces are off by {:.1e} of their size", error);

    double typical_energy = 1000;
    for (const double energy : expected.energies) typical_energy += std::abs(energy);
    for (int term = 0; term < kTermCount; ++term) {
        const double gap = std::abs(found.energies[term] - expected.energies[term]);
        if (!(gap < 2e-4 * typical_energy)) {
            return fmt::format("the {} energy is off by {:.3g} kJ/mol", kTermNames[term], gap);
        }
    }
    return std::nullopt;
}

Evaluation evaluate_on(Engine& engine, const State& state) {
    engine.load(state);
    return engine.evaluate();
}

Evaluation verified_evaluation(Engine& engine, const Hardware& hardware, const Input& input, const Method& method,
                               const State& state) {
    if (!hardware.is_gpu()) return evaluate_on(engine, state);

    Evaluation expected = evaluate_on(*make_engine(hardware.host(), input.topology, input.physics, method), state);
    if (absurdity(expected)) return expected;
    std::optional<std::string> fault;
    for (int attempt = 0; attempt < 2; ++attempt) {
        try {
            Evaluation found = evaluate_on(engine, state);
            fault = disagreement(found, expected, state.box);
            if (!fault) return found;
        } catch (const Unstable& error) {
            fault = error.what();
        }
    }
    throw WrongResults(fmt::format("the card computes wrongly: at step {} it disagrees with the CPU, and {} ({})",
                                   state.step, *fault, engine.description()));
}

}  // namespace md
