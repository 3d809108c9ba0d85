// Stands between the dynamics and the checkpoints, and lets no unsound state through. On a fault it rolls back and
// replays on the same hardware, then carries on or says whose fault it is.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "kernels/simulation/dynamics.h"
#include "kernels/simulation/health.h"
#include "kernels/simulation/slips.h"

namespace md {

struct SoundState {
    Snapshot snapshot;
    Observation observation;
    bool cpu_agrees = false;  // it was asked, and had the same forces as the card
};

// Calls throw Unstable if the input is to blame, WrongResults if the hardware is, and Stopped during a replay.
class Guard {
public:
    // `checkpoint` must always hold the state that `inspect` last returned, or at first the one seen in `start`.
    Guard(Dynamics& dynamics, const Hardware& hardware, const Input& input, const Method& method,
          std::filesystem::path checkpoint, Report& report, Slips& slips, const Observation& start);

    void advance_to(std::int64_t step);

    // May load the state again, and so rebuild the pair lists.
    SoundState inspect();

private:
    struct Fault {
        std::int64_t step;
        std::string cause;
    };

    SoundState look();
    bool compare_with_cpu(const State& state);
    void replay_to(std::int64_t step);
    SoundState recover(const Fault& fault);
    SoundState confirm(SoundState doubted);
    std::optional<Fault> first_fault(Snapshot& last_sound, std::int64_t limit);
    [[noreturn]] void assign_blame(const Fault& fault);
    void forgive(const Fault& fault);

    Dynamics& dynamics_;
    Hardware hardware_;
    const Input& input_;
    Method method_;
    std::filesystem::path checkpoint_;
    Report& report_;
    Slips& slips_;
    Observation last_;
    Stopwatch since_comparison_;
    double comparison_interval_ = 0;  // s
};

}  // namespace md
