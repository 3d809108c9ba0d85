// What is particular to the CPU engine. tests/kernels/engines holds it to the reference, feature by feature.
#include "kernels/cpu/cpu_engine.h"

#include <Random123/threefry.h>

#include <random>

#include "kernels/cpu/instruction_sets.h"
#include "kernels/physics/noise.h"
#include "tests/kernels/systems.h"
#include "tests/support/catch.h"

namespace {

md::Method method_for(const md::Input& input) {
    return md::choose_method(input.topology, input.state.box, input.physics, md::Processor::kCpu);
}

std::unique_ptr<md::Engine> loaded_engine(const md::Input& input, int threads = 1,
                                          const md::cpu::Kernels* kernels = nullptr) {
    auto engine = md::make_cpu_engine(input.topology, input.physics, method_for(input), threads, kernels);
    engine->load(input.state);
    return engine;
}

double kinetic_energy(const md::Topology& topology, const md::State& state) {
    double energy = 0;
    for (int atom = 0; atom < topology.size(); ++atom) {
        energy += topology.masses[atom] * dot(state.velocities[atom], state.velocities[atom]) / 2;
    }
    return energy;
}

// kT/ns for each degree of freedom: the least-squares slope of the total energy.
double drift(const md::Input& input, const md::Method& method, double picoseconds) {
    constexpr int kStride = 100;
    const md::Topology& topology = input.topology;
    const auto engine = md::make_cpu_engine(topology, input.physics, method, 1, nullptr);
    engine->load(input.state);
    const double nanoseconds_apart = kStride * input.physics.timestep / 1000;
    const int samples = static_cast<int>(picoseconds / 1000 / nanoseconds_apart);
    double moment = 0, spread = 0;
    for (int sample = 0; sample < samples; ++sample) {
        engine->advance(kStride - 1);
        double energy = md::total(engine->evaluate().energies) + kinetic_energy(topology, engine->save()) / 2;
        engine->advance(1);
        energy += kinetic_energy(topology, engine->save()) / 2;
        const double time = (sample - (samples - 1) / 2.0) * nanoseconds_apart;
        moment += time * energy;
        spread += time * time;
    }
    double freedoms = 3.0 * topology.size() - 3.0 * static_cast<double>(topology.waters.molecules.size());
    for (const md::HydrogenStar& star : topology.stars) freedoms -= star.count;
    return moment / spread / (md::kBoltzmann * 300) / freedoms;
}

}  // namespace

TEST_CASE("each instruction set meets the gate, on one thread and on sixteen", "[forces]") {
    for (const std::string name : {"ala2", "pep_opc_oct", "ala3_charmm", "dhfr"}) {
        if (!system_folder(name)) SKIP_TEST(name << " needs SLOTMD_SYSTEMS");
        const auto [input, expected] = load_system(name);
        const double size = std::abs(md::total(expected.energies));
        for (const md::cpu::InstructionSet& set : md::cpu::instruction_sets()) {
            if (!set.supported) {
                report_skip("this processor lacks " + std::string(set.key));
                continue;
            }
            for (const int threads : {1, 16}) {
                INFO(name << ", " << set.key << ", " << threads << " threads");
                const md::Evaluation found = loaded_engine(input, threads, set.kernels)->evaluate();
                CHECK(relative_force_error(found.forces, expected.forces) < (name == "dhfr" ? 8e-4 : 1.5e-3));
                CHECK(std::abs(md::total(found.energies) - md::total(expected.energies)) < 3e-4 * size);
                CHECK(std::abs(found.energies[md::kLj] - expected.energies[md::kLj]) < 1e-5 * size);
            }
        }
    }
}

TEST_CASE("the force error follows the tolerance", "[forces]") {
    for (const char* name : {"ala2", "pep_opc_oct"}) {
        auto [input, expected] = load_system(name);
        for (const double tolerance : {5e-3, md::kDefaultForceTolerance, 1e-4, 3e-5}) {
            INFO(name << " at " << tolerance);
            input.physics.force_tolerance = tolerance;
            CHECK(relative_force_error(loaded_engine(input)->evaluate().forces, expected.forces) < 1.5 * tolerance);
        }
    }
}

TEST_CASE("ions with no water, whose forces are weak, meet the gate too", "[forces]") {
    md::Input input;
    md::Topology& topology = input.topology;
    topology.lj = {.types = 1, .c6 = {0}, .c12 = {0}};
    input.state.box = {{6, 0, 0}, {0, 6, 0}, {0, 0, 6}};
    std::mt19937 random(1);
    const auto near = [&](int place) { return place + 0.6 * md::unit_interval(std::uint32_t(random())); };
    for (int ion = 0; ion < 216; ++ion) {
        topology.masses.push_back(23);
        topology.charges.push_back(ion % 2 == 0 ? 1 : -1);
        topology.lj_types.push_back(0);
        input.state.positions.push_back({near(ion % 6), near(ion / 6 % 6), near(ion / 36)});
    }
    const md::Evaluation found = loaded_engine(input)->evaluate();
    input.physics.force_tolerance = 1e-5;
    CHECK(relative_force_error(found.forces, loaded_engine(input)->evaluate().forces) < 1.5e-3);
}

TEST_CASE("lists on their last step miss almost nothing", "[forces]") {
    for (const std::string name : {"pep_opc_oct", "ala2", "ala3_charmm"}) {
        if (!system_folder(name)) SKIP_TEST(name << " needs SLOTMD_SYSTEMS");
        md::Input input = load_system(name, Files::kNative, "thermostat on\nthermostatdamping 10\n").input;
        const auto engine = loaded_engine(input, 3);
        engine->advance(10 * method_for(input).list_period - 1);
        input.state = engine->save();
        INFO(name);
        // Errors add as squares, so this much moves the gate's figure by half a percent.
        CHECK(relative_force_error(engine->evaluate().forces, loaded_engine(input)->evaluate().forces) < 7e-5);
    }
}

TEST_CASE("an atom at the origin, where empty sites lie, has a finite force", "[forces]") {
    md::Input input = load_system("ala2").input;
    const md::Evaluation expected = loaded_engine(input)->evaluate();
    for (int atom = 0; atom < 22; ++atom) {
        const md::Vec3 origin = input.state.positions[atom];
        for (md::Vec3& position : input.state.positions) position -= origin;
        const md::Evaluation found = loaded_engine(input)->evaluate();
        // The mesh's error changes as the atoms move across it.
        CHECK(relative_force_error(found.forces, expected.forces) < 2 * 1.5e-3);
        CHECK(std::isfinite(md::total(found.energies)));
    }
}

TEST_CASE("our Threefry is Random123's", "[forces]") {
    std::mt19937_64 random(1);
    for (int trial = 0; trial < 100; ++trial) {
        const std::uint64_t seed = random(), step = random() >> 1;
        const auto atom = static_cast<std::uint32_t>(random());
        const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
        std::uint32_t words[4];
        md::random_words(seed, md::NoiseUse::kBarostat, static_cast<std::int64_t>(step), atom, words);
        const threefry4x32_ctr_t expected =
            threefry4x32_R(12, {{atom, low(step), low(step >> 32), std::uint32_t(md::NoiseUse::kBarostat)}},
                           {{low(seed), low(seed >> 32), 0, 0}});
        CHECK(std::ranges::equal(words, expected.v));
    }
}

TEST_CASE("energy drift over 100 ps is inside the gate, also in a run that began on a GPU", "[drift]") {
    const md::Input input = load_system("ala2", Files::kNative, "timestep 2\nhydrogenmass off\n").input;
    const md::Processor first = GENERATE(md::Processor::kCpu, md::Processor::kGpu);
    CHECK(std::abs(drift(input, md::choose_method(input.topology, input.state.box, input.physics, first), 100)) < 0.03);
}
