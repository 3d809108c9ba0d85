#pragma once

#include <cstdint>
#include <optional>

#include "kernels/engine/engine.h"
#include "kernels/simulation/barostat.h"

namespace md {

// Enough to carry on from. It is taken before its step's barostat move, since the pair lists predate that move.
struct Snapshot {
    State state;
    BarostatState barostat;
};

// An engine with the barostat around it.
class Dynamics {
public:
    Dynamics(Engine& engine, const Input& input, const Method& method);

    Engine& engine() { return engine_; }
    std::int64_t step() const { return step_; }

    void load(const Snapshot& snapshot);
    Snapshot save();

    // Where to pause next: a step that rebuilds the pair lists, about a tenth of a second away. It is chosen by timing,
    // so nothing that shapes the trajectory may depend on it.
    std::int64_t next_pause() const { return (step_ / list_period_ + periods_per_pause_) * list_period_; }

    void advance_to(std::int64_t step);

private:
    Engine& engine_;
    std::optional<Barostat> barostat_;
    BarostatState barostat_state_;
    std::int64_t list_period_;
    std::int64_t periods_per_pause_ = 1;
    std::int64_t step_ = 0;
};

}  // namespace md
