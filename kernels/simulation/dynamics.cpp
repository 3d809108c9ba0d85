#include "kernels/simulation/dynamics.h"

#include <algorithm>

#include "kernels/simulation/stopwatch.h"

namespace md {
namespace {

constexpr double kSecondsBetweenPauses = 0.1;
constexpr std::int64_t kMostStepsAtOnce = 1'000'000;

}  // namespace

Dynamics::Dynamics(Engine& engine, const Input& input, const Method& method)
    : engine_(engine), list_period_(method.list_period) {
    if (input.run.barostat) barostat_ = make_barostat(*input.run.barostat, input.topology, input.physics);
}

void Dynamics::load(const Snapshot& snapshot) {
    engine_.load(snapshot.state);
    barostat_state_ = snapshot.barostat;
    step_ = snapshot.state.step;
}

Snapshot Dynamics::save() { return {engine_.save(), barostat_state_}; }

void Dynamics::advance_to(std::int64_t step) {
    if (step <= step_) return;
    const Stopwatch watch;
    const double periods = static_cast<double>(step - step_) / static_cast<double>(list_period_);
    while (step_ < step) {
        const int steps = static_cast<int>(std::min(step - step_, kMostStepsAtOnce));
        if (barostat_) {
            engine_.advance_with_barostat(step_, steps, *barostat_, barostat_state_);
        } else {
            engine_.advance(steps);
        }
        step_ += steps;
    }
    const double fitting = periods * kSecondsBetweenPauses / watch.seconds();
    periods_per_pause_ = static_cast<std::int64_t>(std::clamp(fitting, 1.0, 1 + 4 * periods));
}

}  // namespace md
