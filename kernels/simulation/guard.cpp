#include "kernels/simulation/guard.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/simulation/checkpoint.h"
#include "kernels/simulation/os.h"
#include "kernels/simulation/outcomes.h"

namespace md {
namespace {

constexpr double kShareOfTimeComparing = 0.01;

void obey_stop_request() {
    if (os::stop_requested()) throw Stopped("stopped on request while replaying from the checkpoint");
}

}  // namespace

Guard::Guard(Dynamics& dynamics, const Hardware& hardware, const Input& input, const Method& method,
             std::filesystem::path checkpoint, Report& report, Slips& slips, const Observation& start)
    : dynamics_(dynamics),
      hardware_(hardware),
      input_(input),
      method_(method),
      checkpoint_(std::move(checkpoint)),
      report_(report),
      slips_(slips),
      last_(start) {}

void Guard::advance_to(std::int64_t step) {
    try {
        dynamics_.advance_to(step);
    } catch (const Unstable& error) {
        recover({step, error.what()});
    }
}

SoundState Guard::inspect() {
    SoundState now;
    try {
        now = look();
    } catch (const Unstable& error) {
        now = recover({dynamics_.step(), error.what()});
    }
    if (hardware_.is_gpu()) {
        now = confirm(std::move(now));
        now.cpu_agrees = compare_with_cpu(now.snapshot.state);
    }
    last_ = now.observation;
    return now;
}

// A card can pass at the start and go wrong once it is hot. Returns whether it was time to compare.
bool Guard::compare_with_cpu(const State& state) {
    const bool closing = input_.run.steps - state.step < method_.list_period || os::stop_requested();
    if (state.step == last_.step || !(closing || since_comparison_.seconds() >= comparison_interval_)) return false;
    const Stopwatch watch;
    verified_evaluation(dynamics_.engine(), hardware_, input_, method_, state);
    comparison_interval_ = watch.seconds() / kShareOfTimeComparing;
    since_comparison_ = {};
    return true;
}

SoundState Guard::look() {
    Snapshot snapshot = dynamics_.save();
    const Observation observation = observe(input_, snapshot.state, dynamics_.engine().evaluate());
    return {std::move(snapshot), observation};
}

void Guard::replay_to(std::int64_t step) {
    dynamics_.load(read_checkpoint(checkpoint_).snapshot);
    while (dynamics_.step() < step) {
        obey_stop_request();
        dynamics_.advance_to(std::min(step, dynamics_.next_pause()));
    }
}

SoundState Guard::recover(const Fault& fault) {
    report_.note(fmt::format("Fault by step {}: {}. Rolling back to step {}", fault.step, fault.cause, last_.step));
    try {
        replay_to(fault.step);
        SoundState replayed = look();
        forgive(fault);
        return replayed;
    } catch (const Unstable& error) {
        assign_blame({fault.step, error.what()});
    }
}

// A surprise is real if a replay gives the very same state.
SoundState Guard::confirm(SoundState doubted) {
    const std::int64_t step = dynamics_.step();
    while (is_surprising(input_, last_, doubted.observation)) {
        report_.note(fmt::format("Sudden heat by step {}. Replaying from step {} to confirm it", step, last_.step));
        SoundState replayed;
        try {
            replay_to(step);
            replayed = look();
        } catch (const Unstable& error) {
            replayed = recover({step, error.what()});
        }
        if (replayed.snapshot.state.velocities == doubted.snapshot.state.velocities) return replayed;
        forgive({step, "a replay gave another result"});
        doubted = std::move(replayed);
    }
    return doubted;
}

// Looks at every state that could be resumed from, and leaves the last sound one in `last_sound`.
std::optional<Guard::Fault> Guard::first_fault(Snapshot& last_sound, std::int64_t limit) {
    dynamics_.load(last_sound);
    while (dynamics_.step() < limit) {
        obey_stop_request();
        const std::int64_t next = std::min(limit, (dynamics_.step() / method_.list_period + 1) * method_.list_period);
        try {
            dynamics_.advance_to(next);
            last_sound = look().snapshot;
        } catch (const Unstable& error) {
            return Fault{next, error.what()};
        }
    }
    return std::nullopt;
}

void Guard::assign_blame(const Fault& fault) {
    Snapshot last_sound = read_checkpoint(checkpoint_).snapshot;
    const std::optional<Fault> first = first_fault(last_sound, fault.step);
    const std::optional<Fault> second = first ? first_fault(last_sound, first->step) : std::nullopt;
    if (!second || second->step != first->step) {
        throw WrongResults(fmt::format(
            "the {} computes wrongly: replays of one stretch end differently ({}); by step {}, {}",
            hardware_.is_gpu() ? "card" : "processor", dynamics_.engine().description(), fault.step, fault.cause));
    }
    verified_evaluation(dynamics_.engine(), hardware_, input_, method_, last_sound.state);
    throw Unstable(fmt::format(
        "the simulation is unstable: at step {}, {}. It happens again on each replay{}, so the input is to blame; "
        "check "
        "the structure, the cell and the time step",
        first->step, first->cause, hardware_.is_gpu() ? " and the CPU agrees with the forces just before" : ""));
}

void Guard::forgive(const Fault& fault) {
    slips_.forgive(dynamics_.engine(), fmt::format("step {}", fault.step), fault.cause);
}

}  // namespace md
