#include "kernels/simulation/run.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/cuda/cuda_engine.h"
#include "kernels/simulation/clash_proof_forces.h"
#include "kernels/simulation/motion.h"
#include "kernels/simulation/os.h"
#include "kernels/simulation/outcomes.h"
#include "kernels/simulation/resume.h"
#include "kernels/system/units.h"

namespace md {
namespace {

namespace fs = std::filesystem;

// nm. The mesh then carries forces between bonded atoms, and delayed kicks resonate with their vibrations: at 4 fs and
// 0.55 nm, DHFR gains 1.5 kT/ns per degree of freedom.
constexpr double kTooShortToDelay = 0.7;
// ps. Kicks further apart resonate at any cutoff: at 12 fs a solvated peptide gains 0.2 kT/ns per degree of freedom.
constexpr double kLongestDelay = 0.008;

// Under a barostat, about this many steps pass between looks at whether the mesh still suits the cell.
constexpr int kMeshReviewPeriod = 250;

Input with_safe_slow_period(Input input) {
    Physics& physics = input.physics;
    const int longest = std::max(1, static_cast<int>(std::min(kLongestDelay / physics.timestep + 1e-6, 1e3)));
    if (physics.slow_period <= longest) return input;
    physics.slow_period = longest;
    input.notes.push_back(
        fmt::format("`slowperiod` is lowered to {}: a mesh force that waits over {:g} fs heats the system", longest,
                    1000 * kLongestDelay));
    return input;
}

std::shared_ptr<void> claim(const fs::path& folder) {
    std::shared_ptr<void> lock = os::lock_folder(folder / ".");
    if (!lock) throw InputError("another slotmd is running in this folder");
    return lock;
}

}  // namespace

// A card that is found out may have spoilt all that it did since the CPU last agreed with it, in an earlier start too.
template <class Work>
void Run::keeping_only_trusted_work(const Work& work) {
    try {
        work();
    } catch (const WrongResults&) {
        if (has_checkpoint_ && return_to_trusted_checkpoint(options_.folder)) {
            report_.note("The next start goes back to the last checkpoint at which the CPU agreed with the card");
        }
        throw;
    }
}

Run::Run(Input input, const RunOptions& options)
    : input_(with_safe_slow_period(std::move(input))),
      asked_slow_period_(input_.physics.slow_period),
      options_(options),
      lock_(claim(options.folder)),
      report_(options.log, options.folder, input_, options.progress_bar),
      slips_(options.hardware, report_),
      outputs_(options.folder, input_) {
    Checkpoint start = find_start();
    seed_ = start.seed;
    method_ = start.method;
    input_.physics.seed = noise_seed(seed_, input_);
    input_.state = {.positions = {}, .images = {}, .velocities = std::move(input_.state.velocities)};

    start_engine();
    keeping_only_trusted_work([&] {
        if (start.minimiser) {
            minimise(start);
            give_velocities(start.snapshot.state);
        }
        input_.state = {};
        begin_dynamics(std::move(start));
    });
}

Checkpoint Run::find_start() {
    std::optional<Checkpoint> found = find_checkpoint(options_.folder, input_, outputs_, report_);
    if (!found) return first_checkpoint(input_, options_.hardware);
    has_checkpoint_ = true;
    report_.note(fmt::format("Resuming from step {}", found->snapshot.state.step));
    for (const fs::path& file : outputs_.cut_back(found->outputs)) {
        report_.note(fmt::format("{} is missing, so a new one starts here", file.string()));
    }
    return std::move(*found);
}

void Run::start_engine() {
    input_.physics.slow_period = method_.coulomb_cutoff < kTooShortToDelay ? 1 : asked_slow_period_;
    if (input_.physics.slow_period != asked_slow_period_) {
        report_.note(
            "`slowperiod` is an upper bound: with this short Coulomb cutoff, the mesh is applied at every step");
    }
    engine_.reset();
    engine_ = make_engine(options_.hardware, input_.topology, input_.physics, method_);
    report_.note(fmt::format("{} atoms on {}; seed {}", input_.topology.size(), engine_->description(), seed_));
    report_.note(fmt::format("Coulomb cutoff {:.2f} A, mesh {} x {} x {}, pair lists every {} steps",
                             10 * method_.coulomb_cutoff, method_.mesh[0], method_.mesh[1], method_.mesh[2],
                             method_.list_period));
}

void Run::minimise(Checkpoint& start) {
    Minimiser& minimiser = *start.minimiser;
    State& state = start.snapshot.state;
    if (minimiser.iterations >= input_.run.minimize_steps) return;
    const auto compare_with_cpu = [&] {
        if (options_.hardware.is_gpu()) verified_evaluation(*engine_, options_.hardware, input_, method_, state);
    };
    compare_with_cpu();

    ClashProofForces forces(*engine_, options_.hardware, input_, method_, report_, slips_);
    while (true) {
        const bool first = minimiser.iterations == 0;
        Evaluation evaluation = forces.at(state, minimiser.iterations + 1);
        const double largest_force = minimiser.iterate(input_.topology, std::move(evaluation.forces), state);
        const bool last = largest_force < kMinimisedForce || minimiser.iterations == input_.run.minimize_steps;
        if (first || last || minimiser.iterations % 100 == 0) {
            report_.note(fmt::format("Minimising: iteration {}, potential energy {:.8g} kcal/mol", minimiser.iterations,
                                     total(evaluation.energies) / kKcal));
        }
        if (last) return;
        report_.minimised(minimiser.iterations);
        const bool stop = os::stop_requested();
        if (stop || checkpoint_due()) {
            compare_with_cpu();
            store(start, true);
        }
        if (stop) throw Stopped("stopped on request while minimising, after a checkpoint");
    }
}

void Run::give_velocities(State& state) {
    if (input_.has_velocities) {
        state.velocities = std::move(input_.state.velocities);
    } else {
        draw_velocities(input_.topology, input_.run.velocity_temperature, input_.physics.seed, state);
    }
}

void Run::begin_dynamics(Checkpoint start) {
    const State& state = start.snapshot.state;
    Observation first;
    try {
        first = observe(input_, state, verified_evaluation(*engine_, options_.hardware, input_, method_, state));
    } catch (const Unstable& error) {
        if (state.step > 0) throw;
        throw Unstable(fmt::format("the starting structure is unsound: {}. Check the cell, and if atoms overlap {}",
                                   error.what(),
                                   input_.run.minimize_steps > 0 ? "raise `minimize`" : "add `minimize 500`"));
    }
    if (start.minimiser) {
        start.minimiser.reset();
        store(start, true);
    }
    carry_on_from(start.snapshot, first);
    report_.begin_dynamics(state.step);
    report_.reached(state.step);
}

void Run::carry_on_from(const Snapshot& snapshot, const Observation& observation) {
    dynamics_.emplace(*engine_, input_, method_);
    dynamics_->load(snapshot);
    guard_.emplace(*dynamics_, options_.hardware, input_, method_, options_.folder / kCheckpointFile, report_, slips_,
                   observation);
}

void Run::advance() {
    keeping_only_trusted_work([&] { advance_to_pause(); });
}

void Run::advance_to_pause() {
    const std::int64_t end = input_.run.steps;
    const std::int64_t period = input_.run.trajectory_period;
    // The few steps past this one are run again if the run is extended.
    const std::int64_t last_rebuild = end - end % method_.list_period;
    const std::int64_t review_period = std::max(1, kMeshReviewPeriod / method_.list_period) * method_.list_period;
    const auto next = [&](std::int64_t multiple) { return step() + (multiple - step() % multiple); };
    const std::int64_t pause =
        std::min({dynamics_->next_pause(), next(period), input_.run.barostat ? next(review_period) : end, end});
    guard_->advance_to(step() < last_rebuild ? std::min(pause, last_rebuild) : pause);

    const bool frame = step() % period == 0;
    const bool stop = os::stop_requested() && !at_end();
    const bool review = input_.run.barostat && step() % review_period == 0;
    const bool wanted =
        stop || checkpoint_due() || step() == last_rebuild || (review && !still_suits(method_, engine_->cell()));
    if (frame || (wanted && step() % method_.list_period == 0)) record(frame, review);
    report_.reached(step());
    if (stop) throw Stopped(fmt::format("stopped on request at step {}, after a checkpoint", step()));
}

void Run::record(bool frame, bool review) {
    auto [snapshot, observation, cpu_agrees] = guard_->inspect();
    if (frame) {
        outputs_.add_frame(snapshot.state);
        write_row(observation);
    }
    if (step() % method_.list_period != 0) dynamics_->load(snapshot);
    const bool unsuited = review && !still_suits(method_, snapshot.state.box);
    if (unsuited) choose_mesh_for(snapshot.state.box);
    Checkpoint checkpoint = {input_.stamp, seed_, method_, {}, std::nullopt, std::move(snapshot)};
    store(checkpoint, cpu_agrees || !options_.hardware.is_gpu());
    if (!unsuited) return;
    report_.note(fmt::format("By step {} the cell has changed enough to need another mesh", step()));
    start_engine();
    carry_on_from(checkpoint.snapshot, observation);
}

// The steps on which checkpoints may fall stay as they are, even if the run began on other hardware.
void Run::choose_mesh_for(const Box& box) {
    Physics asked = input_.physics;
    asked.slow_period = asked_slow_period_;
    MethodRule rule = get_method_rule(options_.hardware.processor());
    // The app version may ship no cuFFT, and a growing cell must not make the run need it.
    if (options_.hardware.is_gpu() && !needs_cufft(method_.mesh)) rule.should_avoid_mesh = needs_cufft;
    Method chosen = choose_method(input_.topology, box, asked, options_.hardware.processor(), rule);
    chosen.list_period = method_.list_period;
    chosen.list_travel = method_.list_travel;
    method_ = chosen;
}

void Run::finish() {
    SoundState last;
    keeping_only_trusted_work([&] { last = guard_->inspect(); });
    if (step() == 0 || step() % input_.run.trajectory_period != 0) {
        write_row(last.observation);
    } else {
        // The last frame's own state: loading it again may have rounded an atom differently.
        last.snapshot = read_checkpoint(options_.folder / kCheckpointFile).snapshot;
    }
    outputs_.write_final_state(std::move(last.snapshot.state));
    report_.finished();
}

void Run::write_row(const Observation& row) {
    outputs_.add_row(row);
    report_.row(row);
}

void Run::store(Checkpoint& checkpoint, bool trusted) {
    if (!has_checkpoint_) {
        for (const char* name : {kTrustedCheckpointFile, kPreviousCheckpointFile, kCheckpointFile})
            fs::remove(options_.folder / name);
        outputs_.cut_back({});
        has_checkpoint_ = true;
    }
    checkpoint.outputs = outputs_.sizes();
    if (!trusted) keep_trusted_checkpoint(options_.folder);
    store_checkpoint(options_.folder, checkpoint);
    if (trusted) fs::remove(options_.folder / kTrustedCheckpointFile);
    since_checkpoint_ = {};
}

}  // namespace md
