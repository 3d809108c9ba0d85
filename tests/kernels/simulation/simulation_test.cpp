// The physics of whole runs: the barostat, the delayed mesh, the minimiser and the starting velocities.
#include <fmt/core.h>

#include <cmath>

#include "kernels/formats/namd.h"
#include "kernels/physics/integrator.h"
#include "kernels/simulation/motion.h"
#include "kernels/system/molecules.h"
#include "kernels/system/units.h"
#include "tests/kernels/simulation/run_folder.h"
#include "tests/kernels/systems.h"

using namespace md;

namespace {

// Wide enough for a delayed mesh.
constexpr Box kLeaningCell = {{3, 0, 0}, {0.5, 3, 0}, {-1, 0.8, 3}};

// Molecules that do not interact.
struct IdealGas final : Engine {
    std::string description() const override { return "ideal gas"; }
    void load(const State&) override {}
    State save() override { return {}; }
    Box cell() const override { return box; }
    Evaluation evaluate() override { return {}; }
    void advance(int) override {}
    double try_scaling(const Vec3& factors) override {
        unscaled = std::exchange(box, box.scaled(factors));
        return 0;
    }
    void undo_scaling() override { box = unscaled; }

    Box box = {{2, 0, 0}, {0, 2, 0}, {0, 0, 2}};
    Box unscaled{};
};

}  // namespace

TEST_CASE("an ideal gas takes the volume and the fluctuation that theory gives", "[barostat]") {
    const auto mode = GENERATE(BarostatMode::kIsotropic, BarostatMode::kAnisotropic, BarostatMode::kConstantRatio,
                               BarostatMode::kConstantArea);
    CAPTURE(mode);
    const Input input = make_sample_system({.spacing = 0});
    // The volume follows a gamma distribution of this shape. One molecule more or fewer would move its mean by a sixth.
    const double shape = find_molecules(input.topology).size() + 1;
    REQUIRE(shape == 6);
    const double mean_volume = 10;
    const Barostat barostat =
        make_barostat({mode, shape * kBoltzmann * 300 / mean_volume}, input.topology, input.physics);
    IdealGas gas;
    BarostatState state = {.volume = gas.box.volume(), .move_sizes = {}};

    // Moves are so short that the volume takes up to 10,000 of them to forget itself: the mean is good to 3%.
    constexpr int kMoves = 4'000'000;
    double sum = 0;
    double squares = 0;
    for (int move = 0; move < kMoves; ++move) {
        gas.advance_with_barostat((move + 1) * kBarostatPeriod, kBarostatPeriod, barostat, state);
        sum += state.volume;
        squares += std::pow(state.volume - mean_volume, 2);
    }
    CHECK(state.volume == Approx(gas.box.volume()).epsilon(1e-9));
    CHECK(sum / kMoves == Approx(mean_volume).epsilon(0.08));
    CHECK(std::sqrt(squares / kMoves) == Approx(mean_volume / std::sqrt(shape)).epsilon(0.15));

    const auto [x, y, z] = std::tuple(gas.box.a.x, gas.box.b.y, gas.box.c.z);
    CHECK((x == y) == (mode != BarostatMode::kAnisotropic));
    CHECK((y == z) == (mode == BarostatMode::kIsotropic));
    CHECK((x == 2) == (mode == BarostatMode::kConstantArea));
}

TEST_CASE("a Coulomb cutoff that a shrinking cell cannot hold gives way to a shorter one", "[barostat]") {
    Input input =
        short_run(7000, 7000, make_sample_system({.box = {{2.9, 0, 0}, {0, 2.9, 0}, {0, 0, 2.9}}, .spacing = 0.42}));
    input.physics.slow_period = 2;
    input.physics.friction = 10;
    input.run.barostat = {BarostatMode::kIsotropic, 2000 * kBar};
    const RunFolder folder;
    folder.begin_as_on_gpu(input);
    const Method first = read_checkpoint(folder / kCheckpointFile).method;
    folder.run(Backend::kCpu, input);
    CHECK_THROWS_AS(require_room(folder.checkpointed().box, input.physics, first), Unstable);
}

ENGINE_TEST("a run at constant pressure with a delayed mesh follows the reference's, and can be extended") {
    Input input = short_run(52, 26, make_sample_system({.box = kLeaningCell, .spacing = 0.8, .four_point = true}));
    input.physics.slow_period = 2;
    input.run.barostat = {BarostatMode::kAnisotropic, kBar};
    const RunFolder whole;
    whole.begin_as_on_gpu(input);
    whole.run(backend, input);
    CHECK_THAT(whole.log(), !Mentions("at every step"));
    CHECK(whole.rows().back().volume != Approx(input.state.box.volume()).epsilon(1e-4));

    for (const Backend second : {backend, Backend::kReference}) {
        const RunFolder parts;
        parts.begin_as_on_gpu(input);
        parts.run(second, short_run(29, 26, input));
        parts.run(second, input);
        CHECK(parts.rows().back().volume == whole.rows().back().volume);
        CHECK(largest_gap(parts.checkpointed(), whole.checkpointed()) < 1e-3);
        if (second == backend) CHECK(parts.has_results_of(whole));
    }
}

TEST_CASE("the mesh is delayed only with a long Coulomb cutoff, which a GPU takes if the cell has room", "[cpu]") {
    const bool roomy = GENERATE(false, true);
    const bool gpu = GENERATE(false, true);
    CAPTURE(roomy, gpu);
    Input input = short_run(4, 4, thin_sample({.box = roomy ? kLeaningCell : small_octahedron()}));
    input.physics.slow_period = 4;
    const RunFolder asked;
    const RunFolder prompt;
    if (gpu) {
        asked.begin_as_on_gpu(input);
        prompt.begin_as_on_gpu(input);
    }
    asked.run(Backend::kCpu, input);
    input.physics.slow_period = 1;
    prompt.run(Backend::kCpu, input);
    const bool delayed = roomy && gpu;
    CHECK(asked.has_results_of(prompt) == !delayed);
    CHECK((asked.log().find("at every step") == std::string::npos) == delayed);
}

TEST_CASE("the mesh force waits no longer than 8 fs, whatever `slowperiod` allows", "[cpu]") {
    const auto [timestep, longest] = GENERATE(table<double, int>({{0.001, 8}, {0.002, 4}, {0.003, 2}, {0.005, 1}}));
    Input input = short_run(10, 10, thin_sample({.box = kLeaningCell}));
    input.physics.timestep = timestep;
    input.physics.slow_period = longest;
    const RunFolder folders[3];
    for (const RunFolder& folder : folders) folder.begin_as_on_gpu(input);
    const int asked[3] = {10, longest, 1};
    for (int k = 0; k < 3; ++k) {
        input.physics.slow_period = asked[k];
        folders[k].run(Backend::kCpu, input);
    }
    CHECK_THAT(folders[0].log(), Mentions(fmt::format("`slowperiod` is lowered to {}", longest)));
    CHECK(folders[0].has_results_of(folders[1]));
    CHECK(folders[0].has_results_of(folders[2]) == (longest == 1));
}

ENGINE_TEST("the minimiser parts atoms that clash or coincide") {
    Input input = short_run(20, 20, make_sample_system({.spacing = 0.6}));
    input.has_velocities = false;
    auto& positions = input.state.positions;
    const auto& waters = input.topology.waters.molecules;
    const auto put_water = [&](int water, Vec3 place) {
        const Vec3 shift = place - positions[waters[water].atoms[0]];
        for (const int atom : waters[water].atoms) positions[atom] += shift;
    };
    put_water(0, positions[waters[1].atoms[0]]);
    put_water(2, positions[waters[3].atoms[1]] + Vec3{0.01, 0, 0});
    put_water(4, positions[0] + Vec3{0, 0.05, 0.02});

    const RunFolder folder;
    CHECK_THROWS_WITH(folder.run(backend, input), Mentions("add `minimize 500`"));
    CHECK_FALSE(exists(folder / kCheckpointFile));
    input.run.minimize_steps = 70;
    folder.run(backend, input);
    CHECK(folder.rows().back().potential < 0);
    CHECK(folder.rows().back().temperature < 450);
    CHECK(constraint_error(input.topology, folder.checkpointed()) < 2e-5);
}

TEST_CASE("drawn velocities have the temperature asked for, and no net momentum", "[cpu]") {
    Input input = load_system("pep_opc_oct").input;
    constrain_positions(input.topology, input.state);
    draw_velocities(input.topology, 250, GENERATE(1, 2, 3), input.state);
    const Evaluation no_forces = {{}, std::vector<Vec3>(input.topology.size())};
    const double error = 250 * std::sqrt(2 / degrees_of_freedom(input));
    CHECK(observe(input, input.state, no_forces).temperature == Approx(250).margin(3.5 * error));
    Vec3 momentum{};
    for (int atom = 0; atom < input.topology.size(); ++atom) {
        momentum += input.state.velocities[atom] * input.topology.masses[atom];
    }
    CHECK(length(momentum) < 1e-8);
}

ENGINE_TEST("a held centre of mass gives the results of removing the momentum at every step") {
    Input input = short_run(20, 20, thin_sample({.four_point = true}));
    input.topology.restraints.clear();
    input.physics.friction = 20;
    input.physics.force_tolerance = 2e-5;  // the two runs lie differently on the mesh
    input.run.holds_centre = true;
    for (int atom = 0; atom < input.topology.size(); ++atom) {
        if (input.topology.masses[atom] > 0) input.state.velocities[atom] += {0.6, 0, -0.4};
    }
    const RunFolder folder;
    folder.run(backend, input);

    const Checkpoint start = first_checkpoint(input, {.backend = backend});
    input.physics.seed = noise_seed(start.seed, input);
    const auto engine = make_engine({.backend = Backend::kReference}, input.topology, input.physics, start.method);
    State state = start.snapshot.state;
    state.velocities = input.state.velocities;
    const HeldCentre centre(input.topology, state);
    for (int step = 0; step < 20; ++step) {
        centre.apply(state);
        engine->load(state);
        engine->advance(1);
        state = engine->save();
    }
    centre.apply(state);
    CHECK(largest_gap(folder.checkpointed(), state) > 0.01);

    State written;
    written.images.resize(state.images.size());
    InputFile positions(folder / kPositionsFile);
    InputFile velocities(folder / kVelocitiesFile);
    written.positions = read_namd_vectors(positions, kAngstrom);
    written.velocities = read_namd_vectors(velocities, kNamdVelocity);
    CHECK(largest_gap(written, state) < 1e-4);
    constrain_velocities(input.topology, written);
    Vec3 moment{};
    Vec3 momentum{};
    double kinetic = 0;
    for (int atom = 0; atom < input.topology.size(); ++atom) {
        const double mass = input.topology.masses[atom];
        moment += (written.positions[atom] - input.state.unwrapped(atom)) * mass;
        momentum += written.velocities[atom] * mass;
        kinetic += 0.5 * mass * dot(written.velocities[atom], written.velocities[atom]);
    }
    CHECK(length(moment) < 1e-8);
    CHECK(length(momentum) < 1e-8);
    CHECK(folder.rows().back().kinetic == Approx(kinetic).epsilon(1e-4));
    input.run.holds_centre = false;
    CHECK(folder.rows().back().temperature ==
          Approx(2 * kinetic / kBoltzmann / (degrees_of_freedom(input) - 3)).epsilon(1e-4));
}
