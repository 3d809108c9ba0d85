// The Monte Carlo barostat (Aqvist et al., Chem. Phys. Lett. 384, 288), stepping in the logarithm of the volume.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/physics/noise.h"

namespace md {

inline constexpr int kBarostatPeriod = 25;  // steps

// True if a volume move precedes `step`.
inline bool is_barostat_step(std::int64_t step) { return step > 0 && step % kBarostatPeriod == 0; }

// All that carries over from one move to the next.
struct BarostatState {
    struct MoveSize {
        double max_log_change = 0;  // of the volume; 0 until it is first used
        std::int32_t trial_count = 0, accepted_count = 0;
    };
    double volume = 0;                   // nm^3
    std::array<MoveSize, 3> move_sizes;  // by kind of move
};

struct VolumeMove {
    int kind;
    Vec3 factors;              // along x, y and z
    double volume;             // nm^3, after the move
    double log_change;         // of the volume
    double max_enthalpy_rise;  // kJ/mol: the random threshold of the Metropolis test
};

struct Barostat {
    int kind_count;
    std::array<Vec3, 3> axis_weights;  // for each kind of move, the fractions of the change along x, y and z
    double max_strain;                 // of an edge, in one move
    double pressure;                   // kJ / (mol nm^3)
    double molecule_count;
    double thermal_energy;  // kJ/mol
    std::uint64_t seed;

    MD_FORMULA VolumeMove propose_move(std::int64_t step, BarostatState& state) const {
        std::uint32_t words[4];
        random_words<std::uint32_t>(seed, NoiseUse::kBarostat, step, 0, words);
        const int kind = int(words[0] % unsigned(kind_count));
        const Vec3 weights = axis_weights[kind];
        double& max_log_change = state.move_sizes[kind].max_log_change;
        if (max_log_change == 0) max_log_change = 0.2 / std::sqrt(molecule_count);
        max_log_change = minimum(max_log_change, max_strain / maximum(weights.x, maximum(weights.y, weights.z)));

        const double change = max_log_change * (2.0 * unit_interval(words[1]) - 1);
        return {kind,
                {std::exp(change * weights.x), std::exp(change * weights.y), std::exp(change * weights.z)},
                state.volume * std::exp(change),
                change,
                -thermal_energy * std::log(double{unit_interval(words[2])})};
    }

    // Returns true if `move`, which raised the potential energy by `energy_change` kJ/mol, is accepted.
    MD_FORMULA bool decide_move(const VolumeMove& move, double energy_change, BarostatState& state) const {
        const double enthalpy_rise = energy_change + pressure * (move.volume - state.volume) -
                                     (molecule_count + 1) * thermal_energy * move.log_change;
        const bool is_accepted = enthalpy_rise < move.max_enthalpy_rise;
        BarostatState::MoveSize& size = state.move_sizes[move.kind];
        ++size.trial_count;
        if (is_accepted) {
            state.volume = move.volume;
            ++size.accepted_count;
        }
        if (size.trial_count >= 20) {
            // Keeps between a quarter and three quarters of the moves accepted.
            const double rate = double(size.accepted_count) / size.trial_count;
            size = {size.max_log_change * (rate < 0.25 ? 1 / 1.2 : rate > 0.75 ? 1.2 : 1), 0, 0};
        }
        return is_accepted;
    }
};

}  // namespace md
