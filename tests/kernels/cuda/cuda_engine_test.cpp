// What is particular to the CUDA back end; the physics of all three is tested together elsewhere. These run on the
// stand-in driver, or on a real one if that is first on the library path. [sanitized] cases also run under ASan,
// and [brief] ones under compute-sanitizer.
#include "kernels/cuda/cuda_engine.h"

#include <cstdlib>
#include <random>

#include "kernels/cuda/host/work_limits.h"
#include "kernels/reference/reference_engine.h"
#include "kernels/simulation/barostat.h"
#include "kernels/system/errors.h"
#include "kernels/system/units.h"
#include "platform/cuda_driver.h"
#include "tests/kernels/systems.h"
#include "tests/standin/counts.h"
#include "tests/support/catch.h"

using namespace md;

namespace {

#define NEEDS_CUDA() \
    if (cuda_architectures().empty()) SKIP_TEST("built without CUDA")

#define NEEDS_STANDIN() \
    NEEDS_CUDA();       \
    if (counts_entry() == nullptr) SKIP_TEST("needs the stand-in driver")

auto counts_entry() {
    return reinterpret_cast<int (*)(standin::Counts*)>(platform::CudaDriver().library().find("standinCounts"));
}

standin::Counts counts() {
    standin::Counts result;
    REQUIRE(counts_entry()(&result) == 0);
    return result;
}

class Variable {
public:
    Variable(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }
    ~Variable() { unsetenv(name_); }

private:
    const char* name_;
};

struct System {
    Topology topology;
    State state;
    Physics physics;
    Method method;

    std::unique_ptr<CudaEngine> on_gpu_at(const State& where, CudaTuning tuning = {}) const {
        tuning.pack_step_forces = true;  // also for the gases, so that every case runs the packed sums
        auto engine = make_cuda_engine(topology, physics, method, 0, tuning);
        engine->load(where);
        return engine;
    }

    std::unique_ptr<CudaEngine> on_gpu(const CudaTuning& tuning = {}) const { return on_gpu_at(state, tuning); }

    Evaluation reference_at(const State& where) const {
        const auto engine = make_reference_engine(topology, physics, method);
        engine->load(where);
        return engine->evaluate();
    }
};

System shipped(const std::string& name, const std::string& settings = "thermostat on\n") {
    Input input = load_system(name, Files::kNative, settings).input;
    const Method method = choose_method(input.topology, input.state.box, input.physics, Processor::kGpu);
    return {std::move(input.topology), std::move(input.state), input.physics, method};
}

// Ions, neutral atoms and bare charges, no two closer than 0.25 nm, in part or all of a leaning cell that is barely
// wide enough. Some neighbours are excluded.
System random_gas(unsigned seed, int atoms) {
    std::mt19937 random(seed);
    const auto between = [&](double low, double high) { return low + (high - low) * (random() / 0x1p32); };
    System gas;
    Box& box = gas.state.box;
    box = {{between(1.81, 3), 0, 0}, {0, between(1.81, 3), 0}, {0, 0, between(1.81, 6)}};
    box.b.x = between(-0.5, 0.5) * box.a.x;
    box.c.x = between(-0.5, 0.5) * box.a.x;
    box.c.y = between(-0.5, 0.5) * box.b.y;
    const double filled = seed % 2 == 0 ? 1 : 0.6;

    Topology& topology = gas.topology;
    topology.lj = {3, {2e-3, 1e-3, 0, 1e-3, 3e-3, 0, 0, 0, 0}, {2e-6, 1e-6, 0, 1e-6, 1e-6, 0, 0, 0, 0}};
    while (topology.size() < atoms) {
        Vec3 x = box.at({between(0, 1), between(0, 1), between(0, filled)});
        double nearest = 1e9;
        int neighbour = -1;
        Vec3 to_neighbour{};
        for (int other = 0; other < topology.size(); ++other) {
            Vec3 d = gas.state.positions[other] - x;
            d -= nearest_lattice_vector(d, box, box.inverse_diagonal());
            if (length(d) >= nearest) continue;
            nearest = length(d);
            neighbour = other;
            to_neighbour = d;
        }
        if (nearest < 0.25) continue;
        if (nearest < 0.8 && random() % 4 == 0) {
            topology.exclusions.push_back({neighbour, topology.size()});
            x = gas.state.positions[neighbour] - to_neighbour;
        }
        gas.state.positions.push_back(x);
        gas.state.velocities.push_back({between(-0.5, 0.5), between(-0.5, 0.5), between(-0.5, 0.5)});
        topology.masses.push_back(20);
        topology.charges.push_back(random() % 5 == 0 ? 0 : between(-0.3, 0.3));
        topology.lj_types.push_back(static_cast<int>(random() % 3));
    }
    std::ranges::sort(topology.exclusions);
    gas.state.images.resize(atoms);
    gas.physics.switch_start = 0.75;
    gas.physics.friction = 1;
    gas.physics.timestep = 0.001;
    gas.method = choose_method(topology, box, gas.physics, Processor::kGpu);
    gas.method.list_period = 4;
    return gas;
}

// With a margin for a barostat.
System make_dilute_gas(unsigned seed, int atom_count) {
    System gas = random_gas(seed, atom_count);
    gas.state.box = gas.state.box.scaled({1.2, 1.2, 1.2});
    for (Vec3& position : gas.state.positions) position = position * 1.2;
    return gas;
}

// The atoms converge, so the lists keep growing.
System make_collapsing_gas() {
    System gas = random_gas(2, 2);
    constexpr int kAtomCount = 7 * 7 * 7;
    gas.state.box = {{9, 0, 0}, {0, 9, 0}, {0, 0, 9}};
    gas.state.positions.clear();
    gas.state.velocities.clear();
    gas.state.images.resize(kAtomCount);
    gas.topology.exclusions.clear();
    gas.topology.masses.assign(kAtomCount, 20);
    gas.topology.charges.assign(kAtomCount, 0.05);
    gas.topology.lj_types.assign(kAtomCount, 0);
    for (int atom = 0; atom < kAtomCount; ++atom) {
        const Vec3 x = vector_cast<double>(Vector<int>{atom % 7 - 3, atom / 7 % 7 - 3, atom / 49 - 3});
        gas.state.positions.push_back(x);
        gas.state.velocities.push_back(x * -34.0);
    }
    return gas;
}

// One heavy atom, and `bond_count` bonds that each pull it along `direction` with `bond_force` kJ/mol/nm. Their other
// ends are distinct atoms.
System make_bond_fan(int bond_count, double bond_force, const Vec3& direction) {
    System fan = random_gas(2, 2);
    fan.physics.friction = 0;
    fan.topology = {};
    fan.topology.masses.assign(bond_count + 1, 1000);
    fan.topology.charges.assign(bond_count + 1, 0);
    fan.topology.lj_types.assign(bond_count + 1, 0);
    fan.topology.lj = {1, {0}, {0}};
    fan.state.positions.assign(bond_count + 1, direction * 0.5);
    fan.state.positions[0] = {};
    fan.state.velocities.assign(bond_count + 1, {});
    fan.state.images.assign(bond_count + 1, {});
    for (int atom = 1; atom <= bond_count; ++atom) fan.topology.bonds.push_back({{0, atom}, bond_force / 0.25, 0.25});
    return fan;
}

struct PressureRun {
    State state;
    BarostatState barostat;
};

// `run(engine, barostat, state)` advances the engine.
template <class Run>
PressureRun run_at_constant_pressure(const System& system, BarostatMode mode, const CudaTuning& tuning, Run run) {
    const auto engine = system.on_gpu(tuning);
    BarostatState state = {.volume = system.state.box.volume(), .move_sizes = {}};
    run(*engine, make_barostat({mode, 3000 * kBar}, system.topology, system.physics), state);
    return {engine->save(), state};
}

bool identical(const State& a, const State& b) {
    return a.step == b.step && a.box.a == b.box.a && a.positions == b.positions && a.images == b.images &&
           a.velocities == b.velocities;
}

// Three list periods, so that the same work is launched, captured and replayed; and volume moves, likewise.
State eventful_run(const System& system, const CudaTuning& tuning) {
    const auto engine = system.on_gpu(tuning);
    for (const double factor : {1.001, 0.9995, 1.002}) {
        engine->advance(system.method.list_period);
        engine->try_scaling({factor, factor, 1});
        if (factor < 1) engine->undo_scaling();
    }
    return engine->save();
}

}  // namespace

TEST_CASE("the lists hold every pair once, in any cell and at any density", "[lists][sanitized]") {
    NEEDS_CUDA();
    const unsigned seed = GENERATE(range(0U, 12U));
    CAPTURE(seed);
    const int sizes[] = {2, 9, 33, 100};
    const System gas = random_gas(seed, sizes[seed / 2 % 4]);
    const Evaluation expected = gas.reference_at(gas.state);
    const Evaluation found = gas.on_gpu()->evaluate();
    // Far below the force of one pair that is missed or doubled, unless that is at the very cutoff.
    for (int atom = 0; atom < gas.topology.size(); ++atom) {
        REQUIRE(length(found.forces[atom] - expected.forces[atom]) < 2e-3 + 3e-5 * length(expected.forces[atom]));
    }
    CHECK(found.energies[kLj] == Approx(expected.energies[kLj]).epsilon(2e-5).margin(1e-5));
    CHECK(found.energies[kCoulomb] == Approx(expected.energies[kCoulomb]).margin(5e-3));
}

TEST_CASE("a system with no charges, or no LJ terms, needs only the other list", "[lists][sanitized]") {
    NEEDS_CUDA();
    System gas = random_gas(20, 40);
    if (GENERATE(true, false)) {
        std::ranges::fill(gas.topology.charges, 0);
    } else {
        std::ranges::fill(gas.topology.lj_types, 2);
    }
    const auto engine = gas.on_gpu();
    engine->advance(5);
    CHECK(relative_force_error(engine->evaluate().forces, gas.reference_at(engine->save()).forces) < 1e-4);
}

TEST_CASE("on their last step the lists miss too little to matter beside the mesh's error", "[lists]") {
    NEEDS_CUDA();
    const System system = shipped("ala2", "thermostat on\nhydrogenmass 3.024\n");
    const auto engine = system.on_gpu();
    engine->advance(system.method.list_period - 1);
    CHECK(relative_force_error(engine->evaluate().forces, system.reference_at(engine->save()).forces) < 5e-5);

    // Charges still reach the mesh by way of their tiles. One that strays takes 125 additions.
    if (counts_entry() == nullptr) return;
    const long before = counts().float_additions;
    engine->advance(1);
    CHECK((counts().float_additions - before) / system.topology.size() < 12);
}

TEST_CASE("between prunings, light hydrogens stay within the buffer", "[lists]") {
    NEEDS_CUDA();
    const System system = shipped("water", "timestep 2\nhydrogenmass off\n");
    const auto engine = system.on_gpu();
    engine->advance(9);
    // Lists that miss 2.5e-5 heat the system at twice the rate that the accuracy gate allows.
    CHECK(relative_force_error(engine->evaluate().forces, system.on_gpu_at(engine->save())->evaluate().forces) < 1e-5);
}

TEST_CASE("a list that overflows in the middle of a run is rebuilt longer, and no bit changes", "[lists][sanitized]") {
    NEEDS_CUDA();
    const System gas = make_collapsing_gas();
    const auto roomy = gas.on_gpu({.list_capacity = 1000});
    const auto tight = gas.on_gpu({.list_capacity = 1});
    const auto full_size = [&] { return counts_entry() != nullptr ? counts().device_bytes : 0; };
    const std::size_t at_first = full_size();
    roomy->advance(20);
    tight->advance(20);
    CHECK(identical(roomy->save(), tight->save()));
    if (at_first != 0) CHECK(full_size() > at_first);
}

TEST_CASE("exclusions hold between atoms at any distance in the topology", "[lists][sanitized]") {
    NEEDS_CUDA();
    System gas = random_gas(14, 150);
    // The pairs at the limit of the bit mask.
    gas.topology.exclusions = {{0, 31}, {1, 33}, {2, 35}, {3, 149}};
    for (const auto& [first, second] : gas.topology.exclusions) {
        gas.state.positions[second] = gas.state.positions[first] + Vec3{0.02, 0, 0};
        gas.topology.charges[first] = gas.topology.charges[second] = 0.3;
        gas.topology.lj_types[first] = gas.topology.lj_types[second] = 0;
    }
    CHECK(relative_force_error(gas.on_gpu()->evaluate().forces, gas.reference_at(gas.state).forces) < 1e-4);
}

TEST_CASE("the fused transform matches cuFFT's for every size of edge", "[mesh][sanitized]") {
    NEEDS_CUDA();
    const int axis = GENERATE(0, 1, 2);
    System gas = random_gas(16, 12);
    for (const int size :
         {8, 12, 16, 20, 24, 28, 32, 36, 40, 48, 56, 60, 64, 72, 80, 84, 96, 100, 108, 140, 196, 448}) {
        CAPTURE(axis, size);
        gas.method.mesh = {8, 8, 8};
        gas.method.mesh[axis] = size;
        // Every mode of the long edge is inside the band.
        gas.state.box = {{2, 0, 0}, {0, 2, 0}, {0, 0, 2}};
        (axis == 0 ? gas.state.box.a.x : axis == 1 ? gas.state.box.b.y : gas.state.box.c.z) = size / 4.0;
        const Evaluation expected = gas.on_gpu({.always_use_cufft = true})->evaluate();
        const long transform_count = counts_entry() != nullptr ? counts().transforms : 0;
        const Evaluation actual = gas.on_gpu()->evaluate();
        CHECK(relative_force_error(actual.forces, expected.forces) < 1e-5);
        CHECK(actual.energies[kCoulomb] == Approx(expected.energies[kCoulomb]).margin(1e-3).epsilon(1e-6));
        if (counts_entry() != nullptr) CHECK(counts().transforms == transform_count);
    }
}

TEST_CASE("cuFFT takes over where a plane or a line outgrows shared memory", "[mesh]") {
    NEEDS_CUDA();
    const auto [mesh, needs_cufft] = GENERATE(table<std::array<int, 3>, bool>(
        {{{8, 108, 108}, false}, {{8, 108, 112}, true}, {{448, 8, 8}, false}, {{480, 8, 8}, true}}));
    CAPTURE(mesh);
    System gas = random_gas(16, 12);
    gas.method.mesh = mesh;
    const auto engine = gas.on_gpu();
    const long transform_count = counts_entry() != nullptr ? counts().transforms : 0;
    CHECK(relative_force_error(engine->evaluate().forces, gas.reference_at(gas.state).forces) < 1e-4);
    if (counts_entry() != nullptr) CHECK((counts().transforms > transform_count) == needs_cufft);
}

TEST_CASE("a cell that outgrows the fused transform can take a longer cutoff in place of cuFFT", "[mesh]") {
    NEEDS_CUDA();
    const Box box = {{20, 0, 0}, {0, 20, 0}, {0, 0, 20}};
    const Input input = replicate(load_system("water").input, 6, 6, 6);
    MethodRule rule = get_method_rule(Processor::kGpu);
    const Method fastest = choose_method(input.topology, box, input.physics, Processor::kGpu, rule);
    REQUIRE(needs_cufft(fastest.mesh));
    rule.should_avoid_mesh = needs_cufft;
    const Method fused = choose_method(input.topology, box, input.physics, Processor::kGpu, rule);
    CHECK(fused.mesh == std::array{108, 108, 108});
    CHECK(fused.coulomb_cutoff > fastest.coulomb_cutoff);
    CHECK(needs_cufft(choose_method(input.topology, box.scaled({3, 3, 3}), input.physics, Processor::kGpu, rule).mesh));
}

TEST_CASE("charges that have left their tiles, or that have none, give the same forces", "[mesh][sanitized][brief]") {
    NEEDS_CUDA();
    // So few charges on so fine a mesh make bricks that are wider than a tile.
    System gas = random_gas(18, GENERATE(10, 120));
    gas.method.mesh = {32, 28, 36};
    const std::vector<Vec3> expected = gas.reference_at(gas.state).forces;
    CHECK(relative_force_error(gas.on_gpu()->evaluate().forces, expected) < 1e-4);
    CHECK(relative_force_error(
              gas.on_gpu({.spread_without_tiles = true, .gather_without_tiles = true})->evaluate().forces, expected) <
          1e-4);
}

TEST_CASE("the packed sums keep the forces inside the gate", "[forces]") {
    NEEDS_CUDA();
    const std::string name = GENERATE("ala2", "pep_opc_oct", "dhfr", "ala3_charmm");
    if (!system_folder(name)) SKIP_TEST(name + ", since SLOTMD_SYSTEMS is unset");
    CAPTURE(name);
    const System system = shipped(name);
    const std::vector<Vec3> packed = system.on_gpu({.pack_evaluated_forces = true})->evaluate().forces;
    const double rounding_error = relative_force_error(packed, system.on_gpu()->evaluate().forces);
    CHECK(rounding_error > 1e-5);
    CHECK(rounding_error < 2e-4);
    CHECK(relative_force_error(packed, load_system(name).expected.forces) < (name == "dhfr" ? 8e-4 : 1.5e-3));
}

TEST_CASE("the packed sums exert no net force, even with a long and weak LJ tail", "[forces]") {
    NEEDS_CUDA();
    System system = shipped("water", "cutoff 12\n");
    // As in CHARMM's water, the hydrogens attract weakly.
    for (double& c6 : system.topology.lj.c6) c6 = std::max(c6, 1e-4);
    const std::vector<Vec3> packed = system.on_gpu({.pack_evaluated_forces = true})->evaluate().forces;
    const std::vector<Vec3> wide = system.on_gpu()->evaluate().forces;
    for (int axis = 0; axis < 3; ++axis) {
        CAPTURE(axis);
        double sum = 0;
        double variance = 0;
        for (std::size_t atom = 0; atom < wide.size(); ++atom) {
            sum += packed[atom][axis] - wide[atom][axis];
            variance += std::pow(packed[atom][axis] - wide[atom][axis], 2);
        }
        // Rounding to the nearest unit gives over 20 standard deviations along x.
        CHECK(std::abs(sum) < 4 * std::sqrt(variance));
    }
}

TEST_CASE("steps use the packed sums only where the force tolerance allows", "[forces]") {
    NEEDS_CUDA();
    const auto uses_packed_sums = [](const System& system) {
        const auto take_step = [&](std::optional<bool> should_pack) {
            const auto engine =
                make_cuda_engine(system.topology, system.physics, system.method, 0, {.pack_step_forces = should_pack});
            engine->load(system.state);
            engine->advance(1);
            return engine->save();
        };
        return !identical(take_step(std::nullopt), take_step(false));
    };
    CHECK(uses_packed_sums(shipped("ala2")));
    CHECK_FALSE(uses_packed_sums(shipped("ala2", "forcetolerance 1e-4\n")));
    CHECK_FALSE(uses_packed_sums(random_gas(4, 60)));
}

TEST_CASE("a charge of -0, or a subnormal one, is no charge", "[forces][sanitized]") {
    NEEDS_CUDA();
    System gas = random_gas(20, 41);
    std::ranges::fill(gas.topology.lj_types, 1);
    const double zero = GENERATE(-0.0, 1e-40);
    for (int atom = 0; atom < 20; ++atom) gas.topology.charges[atom] = zero;
    CHECK(relative_force_error(gas.on_gpu()->evaluate().forces, gas.reference_at(gas.state).forces) < 1e-4);
}

TEST_CASE("a restrained group that is split among warps matches the reference", "[forces][sanitized][brief]") {
    NEEDS_CUDA();
    System gas = make_collapsing_gas();
    gas.topology.schedules = {{{{0, 5000}}}};
    for (const int member_count : {1, 129, 128, 343}) {
        Restraint& restraint = gas.topology.restraints.emplace_back(Restraint{{}, {1, 2, 3}, {}, {1, 1, 1}, 0});
        for (int atom = 0; atom < member_count; ++atom) restraint.members.push_back({atom, 1.0 / member_count});
    }
    const Evaluation expected = gas.reference_at(gas.state);
    const Evaluation actual = gas.on_gpu()->evaluate();
    CHECK(actual.energies[kRestraint] == Approx(expected.energies[kRestraint]).epsilon(1e-5));
    for (int atom = 0; atom < gas.topology.size(); ++atom) {
        REQUIRE(length(actual.forces[atom] - expected.forces[atom]) < 1e-4 * length(expected.forces[atom]));
    }
}

TEST_CASE("a large force is exact, and a packed sum that wraps is detected", "[forces][sanitized][brief]") {
    NEEDS_CUDA();
    const double sign = GENERATE(1, -1);
    Vec3 direction{};
    direction[GENERATE(0, 1, 2)] = sign;
    CAPTURE(direction.x, direction.y, direction.z);
    // Just inside the packed range, and contributions that go to the wide sums.
    for (const auto& [bond_count, bond_force] : {std::pair{8, 4090.0}, {20, 4100.0}, {3, 1e6}}) {
        const System fan = make_bond_fan(bond_count, bond_force, direction);
        const auto engine = fan.on_gpu();
        engine->advance(1);
        const Vec3 expected = direction * (bond_count * bond_force * fan.physics.timestep / 1000);
        CHECK(length(engine->save().velocities[0] - expected) < 1e-5 * length(expected));
    }
    // The second sum wraps to nearly zero.
    for (const int bond_count : {9, 16, 33}) {
        const System fan = make_bond_fan(bond_count, 4090, direction);
        CHECK_THROWS_WITH(fan.on_gpu()->advance(1), Mentions("limit of 32768 kJ/mol/nm"));
    }
}

TEST_CASE("a run gives the same bits whatever the order of threads, blocks and branches", "[repeats]") {
    NEEDS_CUDA();
    System system = shipped("pep_opc_oct");
    system.method.list_period = 2;
    const State first = eventful_run(system, {});
    CHECK(first.step == 6);
    CHECK(identical(first, eventful_run(system, {})));
    CHECK(identical(first, eventful_run(system, {.use_graphs = false, .use_branch = true})));
    CHECK(identical(first, eventful_run(system, {.overlap_launches = true})));
}

TEST_CASE("graphs replay the mesh's own period, the pruning and a restraint's schedule",
          "[repeats][sanitized][brief]") {
    NEEDS_CUDA();
    System gas = random_gas(4, 60);
    gas.physics.slow_period = 3;
    gas.topology.schedules = {{{{0, 0}, {30, 3000}}}};
    gas.topology.restraints = {{{{1, 0.5}, {2, 0.5}}, {0, 0, 0}, {0.1, 0.1, 0.1}, {1, 1, 0}, 0}};
    const auto replayed = gas.on_gpu({.prune_period = 2});
    const auto launched = gas.on_gpu({.use_graphs = false, .prune_period = 2});
    const auto reference = make_reference_engine(gas.topology, gas.physics, gas.method);
    reference->load(gas.state);
    replayed->advance(40);
    reference->advance(40);
    for (int call = 0; call < 40; ++call) launched->advance(1);
    CHECK(identical(replayed->save(), launched->save()));
    CHECK(relative_force_error(replayed->save().velocities, reference->save().velocities) < 1e-4);
}

TEST_CASE("a protein in four-point water runs clean", "[sanitized][brief]") {
    NEEDS_CUDA();
    const System system = shipped("pep_opc_oct");
    const auto engine = system.on_gpu();
    engine->advance(1);
    const double before = total(engine->evaluate().energies);
    const double rise = engine->try_scaling({1.002, 1.002, 1.002});
    CHECK(rise == Approx(total(engine->evaluate().energies) - before).margin(0.2));
}

TEST_CASE("atoms on top of each other, or flung away, end in an error and not a crash", "[driver][sanitized]") {
    NEEDS_CUDA();
    System gas = random_gas(6, 40);
    gas.topology.exclusions.clear();
    std::ranges::fill(gas.topology.lj_types, 0);
    if (GENERATE(true, false)) {
        std::ranges::fill(gas.state.positions, Vec3{1, 1, 1});
    } else {
        gas.state.velocities[3].x = 1e30;
    }
    CHECK_THROWS_AS(gas.on_gpu()->advance(9), Unstable);
}

TEST_CASE("between outputs the host submits one graph for each list period, and fetches nothing", "[driver]") {
    NEEDS_STANDIN();
    System gas = random_gas(8, 30);
    gas.method.list_period = 25;
    const auto engine = gas.on_gpu({.prune_period = 5});
    engine->advance(50);
    const standin::Counts before = counts();
    engine->advance(100);
    const standin::Counts after = counts();
    CHECK(after.submissions - before.submissions == 4 + 1);
    CHECK(after.waits - before.waits == 1);
    CHECK(after.downloaded_bytes - before.downloaded_bytes < 1000);
    // Seven on each step; and in each period the sort, two builds and the clock.
    CHECK(after.kernels - before.kernels == 100 * 7 + 4 * (4 + 2 + 1));
    CHECK(after.transforms == before.transforms);
}

TEST_CASE("volume moves are inside the graphs, and cost the host no round trip", "[driver]") {
    NEEDS_STANDIN();
    System gas = make_dilute_gas(8, 30);
    gas.method.list_period = 25;
    const auto run = [](Engine& engine, const Barostat& barostat, BarostatState& state) {
        engine.advance_with_barostat(0, 75, barostat, state);
        const standin::Counts before = counts();
        engine.advance_with_barostat(75, 100, barostat, state);
        // Four graphs, the barostat's upload and the report's download.
        CHECK(counts().submissions - before.submissions == 4 + 2);
        CHECK(counts().waits - before.waits == 1);
        CHECK(counts().kernels - before.kernels == 4 * 195);
        CHECK(state.move_sizes[0].trial_count == 6);
    };
    run_at_constant_pressure(gas, BarostatMode::kIsotropic, {}, run);
}

TEST_CASE("the GPU's barostat takes the decisions that the host's does", "[repeats][sanitized][brief]") {
    NEEDS_CUDA();
    const auto mode = GENERATE(BarostatMode::kIsotropic, BarostatMode::kAnisotropic);
    CAPTURE(mode);
    System gas = make_dilute_gas(12, 20);
    gas.method.list_period = 15;  // so that moves fall both on and between builds
    constexpr int kStepCount = 160;
    const PressureRun on_gpu =
        run_at_constant_pressure(gas, mode, {}, [](Engine& engine, const Barostat& barostat, BarostatState& state) {
            engine.advance_with_barostat(0, kStepCount, barostat, state);
        });
    const PressureRun on_host =
        run_at_constant_pressure(gas, mode, {}, [](Engine& engine, const Barostat& barostat, BarostatState& state) {
            engine.Engine::advance_with_barostat(0, kStepCount, barostat, state);
        });
    int trial_count = 0;
    int accepted_count = 0;
    for (int kind = 0; kind < 3; ++kind) {
        const BarostatState::MoveSize& size = on_gpu.barostat.move_sizes[kind];
        CHECK(size.trial_count == on_host.barostat.move_sizes[kind].trial_count);
        CHECK(size.accepted_count == on_host.barostat.move_sizes[kind].accepted_count);
        trial_count += size.trial_count;
        accepted_count += size.accepted_count;
    }
    CHECK(trial_count == 6);
    CHECK(accepted_count > 0);
    CHECK(accepted_count < trial_count);
    CHECK(on_gpu.barostat.volume == Approx(on_gpu.state.box.volume()).epsilon(1e-12));
    CHECK(on_gpu.barostat.volume == Approx(on_host.barostat.volume).epsilon(1e-12));
    CHECK(relative_force_error(on_gpu.state.velocities, on_host.state.velocities) < 1e-4);
}

TEST_CASE("a list that overflows just before a volume move changes no bit", "[lists]") {
    NEEDS_CUDA();
    System gas = make_collapsing_gas();
    gas.method.list_period = 5;
    gas.state.step = 5;
    const auto run = [](Engine& engine, const Barostat& barostat, BarostatState& state) {
        engine.advance_with_barostat(5, 21, barostat, state);
    };
    const PressureRun expected = run_at_constant_pressure(gas, BarostatMode::kIsotropic, {.list_capacity = 1000}, run);
    const PressureRun actual = run_at_constant_pressure(gas, BarostatMode::kIsotropic, {.list_capacity = 1}, run);
    CHECK(identical(actual.state, expected.state));
    CHECK(actual.barostat.move_sizes[0].trial_count == 1);
}

TEST_CASE("a barostat that shrinks the cell past the cutoff ends in an error that gives both", "[driver]") {
    NEEDS_CUDA();
    System gas = make_dilute_gas(8, 2);
    gas.state.box = {{1.801, 0, 0}, {0, 1.801, 0}, {0, 0, 1.801}};
    gas.method.coulomb_cutoff = 0.45;
    const auto run = [](Engine& engine, const Barostat& barostat, BarostatState& state) {
        engine.advance_with_barostat(0, 500, barostat, state);
    };
    CHECK_THROWS_WITH(run_at_constant_pressure(gas, BarostatMode::kIsotropic, {}, run),
                      Mentions("the cell has shrunk to 17.") && Mentions("need 18.00 A"));
}

TEST_CASE("with a kernel timeout, graphs and launches are cut short, and no bit changes", "[driver][sanitized]") {
    NEEDS_STANDIN();
    System gas = make_dilute_gas(8, 100);
    gas.method.list_period = 25;
    gas.method.mesh = {8, 8, 8};
    const auto run = [&](double max_launch_seconds) {
        const standin::Counts before = (gas.on_gpu(), counts());
        const PressureRun result =
            run_at_constant_pressure(gas, BarostatMode::kIsotropic, {.max_launch_seconds = max_launch_seconds},
                                     [](Engine& engine, const Barostat& barostat, BarostatState& state) {
                                         engine.advance_with_barostat(0, 75, barostat, state);
                                     });
        return std::tuple(result.state, counts().kernels - before.kernels, counts().last_graph_node_count);
    };
    const auto [expected, kernel_count, node_count] = run(1e-9);
    CHECK(node_count > 25 * 7);

    const Variable timeout("STANDIN_KERNEL_TIMEOUT", "1");
    const auto [with_short_graphs, _, short_node_count] = run(1e-4);
    CHECK(identical(with_short_graphs, expected));
    CHECK(short_node_count < node_count / 2);
    const auto [with_short_launches, split_kernel_count, last_node_count] = run(2e-7);
    CHECK(identical(with_short_launches, expected));
    CHECK(split_kernel_count > kernel_count + 2 * 75);
}

TEST_CASE("the estimate keeps a slow GPU's graphs short, and leaves a fast one's whole", "[driver]") {
    const cuda::WorkSize million_atoms = {1.1e6, 2.2e6, 5e7};
    platform::CudaDevice device;
    device.has_kernel_timeout = true;
    device.multiprocessors = 3;
    CHECK(cuda::choose_work_limits(device, million_atoms, 0.25).max_graph_steps == 0);
    CHECK(cuda::choose_work_limits(device, million_atoms, 0.25).launches_per_pass == 3);
    device.multiprocessors = 68;
    CHECK(cuda::choose_work_limits(device, million_atoms, 0.25).launches_per_pass == 1);
    CHECK(cuda::choose_work_limits(device, {1e5, 2e5, 4.5e6}, 0.25).max_graph_steps >= 50);
}

TEST_CASE("each failure of the driver is reported by name, and a fresh engine then works", "[driver][sanitized]") {
    NEEDS_STANDIN();
    const auto [fault, words] = GENERATE(table<std::string, std::string>({
        {"launch@60", "CUDA_ERROR_LAUNCH_FAILED"},
        {"memory@9", "CUDA_ERROR_OUT_OF_MEMORY"},
        {"cufft@1", "CUFFT_EXEC_FAILED"},
        {"cufft@11", "CUFFT_EXEC_FAILED"},  // during a capture
        {"no-binary", "CUDA_ERROR_NO_BINARY_FOR_GPU"},
        {"nan@6", "not finite"},
        {"huge@6", "not finite"},
    }));
    CAPTURE(fault);
    System gas = random_gas(10, 150);
    gas.method.mesh = {8, 8, 8};  // so that some charge feels every point
    {
        const Variable request("STANDIN_FAULT", fault);
        CHECK_THROWS_WITH(gas.on_gpu({.always_use_cufft = fault.starts_with("cufft")})->advance(12), Mentions(words));
    }
    CHECK_NOTHROW(gas.on_gpu()->advance(1));
}

TEST_CASE("a card that is not there is unusable", "[driver]") {
    const System gas = random_gas(10, 2);
    CHECK_THROWS_AS(make_cuda_engine(gas.topology, gas.physics, gas.method, 99), DeviceUnusable);
}
