// One simulation in one folder, from its input or its checkpoint to its final files.
//
// The files never depend on when the run was interrupted or extended. That holds because a checkpoint is taken only
// where the pair lists are rebuilt anyway, or at a frame, where every run reloads its state.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>

#include "kernels/simulation/guard.h"
#include "kernels/simulation/outputs.h"

namespace md {

struct RunOptions {
    Hardware hardware;
    std::filesystem::path folder;   // empty for the current one
    double checkpoint_period = 60;  // s; checkpoints also fall on each frame
    std::FILE* log = stdout;
    bool progress_bar = false;
};

// Any call may throw the errors in system/errors.h and outcomes.h.
class Run {
public:
    // Finds the checkpoint, checks the hardware and minimises. No result file changes until the input has passed.
    Run(Input input, const RunOptions& options);

    std::int64_t step() const { return dynamics_->step(); }
    bool at_end() const { return step() == input_.run.steps; }

    // Runs for about a tenth of a second, and writes whatever is due then.
    void advance();

    // Checks the state and writes the final files.
    void finish();

private:
    Checkpoint find_start();
    void start_engine();
    void minimise(Checkpoint& start);
    void give_velocities(State& state);
    void begin_dynamics(Checkpoint start);
    void carry_on_from(const Snapshot& snapshot, const Observation& observation);
    void advance_to_pause();
    void record(bool frame, bool review);
    void choose_mesh_for(const Box& box);
    void write_row(const Observation& row);
    void store(Checkpoint& checkpoint, bool trusted);
    template <class Work>
    void keeping_only_trusted_work(const Work& work);
    bool checkpoint_due() const { return since_checkpoint_.seconds() >= options_.checkpoint_period; }

    Input input_;
    int asked_slow_period_;
    RunOptions options_;
    std::shared_ptr<void> lock_;
    Report report_;
    Slips slips_;
    Outputs outputs_;
    bool has_checkpoint_ = false;
    Stopwatch since_checkpoint_;
    std::uint64_t seed_ = 0;
    Method method_;
    std::unique_ptr<Engine> engine_;
    std::optional<Dynamics> dynamics_;
    std::optional<Guard> guard_;
};

}  // namespace md
