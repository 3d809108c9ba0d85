#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/physics/ewald.h"
#include "kernels/physics/noise.h"
#include "kernels/reference/force_field.h"
#include "kernels/reference/rigid_groups.h"
#include "kernels/simulation/motion.h"
#include "tests/kernels/engines/engines.h"
#include "tests/kernels/systems.h"

using namespace md;

namespace {

double force_gate(const std::string& name) { return name == "dhfr" ? 8e-4 : 1.5e-3; }

std::vector<std::string> system_names() {
    std::vector<std::string> names = {"ala2", "water", "pep_opc_oct"};
    if (system_folder("ala3_charmm")) names.emplace_back("ala3_charmm");
    if (system_folder("dhfr")) names.emplace_back("dhfr");
    return names;
}

void check_gate(const std::string& name, const Evaluation& found, const Evaluation& expected) {
    CHECK(relative_force_error(found.forces, expected.forces) < force_gate(name));
    const double size = std::abs(total(expected.energies));
    CHECK(std::abs(total(found.energies) - total(expected.energies)) < 3e-4 * size);
    for (int term = 0; term < kTermCount; ++term) {
        INFO(kTermNames[term]);
        const double share = term == kLj || term == kCoulomb ? 3e-4 : 1e-5;
        CHECK(std::abs(found.energies[term] - expected.energies[term]) < share * size);
    }
}

// The reference at settings so fine that it can stand in for exact Ewald sums.
Evaluation exact_evaluation(const Input& input, State state) {
    Method method = {input.physics.cutoff, kLongSplit, 16, {}, input.physics.cutoff / 9, 1, 0};
    const Vec3 edges = {length(state.box.a), length(state.box.b), length(state.box.c)};
    for (int edge = 0; edge < 3; ++edge) {
        method.mesh[edge] = 4 * static_cast<int>(std::ceil(edges[edge] / method.mesh_spacing / 4));
    }
    place_sites(input.topology, state);
    return ReferenceForceField(input.topology, input.physics, method).evaluate(state);
}

Input with_only(Term kept, Input input) {
    Topology& t = input.topology;
    if (kept != kBond) t.bonds.clear();
    if (kept != kAngle) t.angles.clear();
    if (kept != kUreyBradley) t.urey_bradleys.clear();
    if (kept != kProperTorsion) t.proper_torsions.clear();
    if (kept != kImproperTorsion) t.improper_torsions.clear();
    if (kept != kHarmonicImproper) t.harmonic_impropers.clear();
    if (kept != kCmap) t.mapped_torsions.clear();
    if (kept != kRestraint) t.restraints.clear();
    if (kept != kCoulomb) std::ranges::fill(t.charges, 0);
    if (kept != kLj) t.lj.c6 = t.lj.c12 = std::vector<double>(t.lj.c6.size());
    for (ScaledPair& pair : t.scaled_pairs) {
        if (kept != kLj14) pair.c6 = pair.c12 = 0;
        if (kept != kCoulomb14) pair.charge_product = 0;
    }
    return input;
}

std::vector<Term> terms_with_forces() {
    std::vector<Term> terms;
    for (int term = 0; term < kTermCount; ++term) {
        if (term != kDispersionCorrection) terms.push_back(Term(term));
    }
    return terms;
}

// The relative gap between the work that one term's forces do along a move, and the fall in its energy. Atoms move by
// up to about `stride` nm either way, in a random direction with a good part along the force.
double slope_error(Backend backend, Term term, double stride) {
    const Subject subject(backend, with_only(term, thin_sample({.box = small_octahedron(), .four_point = true})));
    const auto engine = subject.engine();
    const std::vector<Vec3> forces = engine->evaluate().forces;
    double largest = 0;
    for (const Vec3& force : forces) largest = std::max(largest, length(force));
    REQUIRE(largest > 0.1);

    State ahead = subject.input.state;
    State behind = ahead;
    double work = 0;
    for (std::uint32_t atom = 0; atom < forces.size(); ++atom) {
        const Vec3 random = normal_noise<double>(7, NoiseUse::kThermostat, 0, atom);
        const Vec3 move = (forces[atom] + random * (length(forces[atom]) / 3)) * (stride / largest);
        ahead.positions[atom] += move;
        behind.positions[atom] -= move;
        work += 2 * dot(forces[atom], move);
    }
    const auto energy_at = [&](const State& state) {
        engine->load(state);
        return engine->evaluate().energies[term];
    };
    return std::abs((energy_at(behind) - energy_at(ahead)) / work - 1);
}

// Charges with no LJ term and no bond.
Input bare_charges(const std::vector<double>& charges, const std::vector<Vec3>& positions, const Box& box) {
    Input input;
    input.topology.charges = charges;
    input.topology.masses.assign(charges.size(), 20);
    input.topology.lj_types.resize(charges.size());
    input.topology.lj = {1, {0}, {0}};
    input.state = {0, box, positions, std::vector<Vector<int>>(charges.size()), std::vector<Vec3>(charges.size())};
    return input;
}

constexpr Box kCube = {{2, 0, 0}, {0, 2, 0}, {0, 0, 2}};

}  // namespace

ENGINE_TEST("every term and force meets the gate, through each input format") {
    if (!system_folder("dhfr")) report_skip("dhfr and ala3_charmm, since SLOTMD_SYSTEMS is unset");
    for (const std::string& name : system_names()) {
        for (const Files files : {Files::kNative, Files::kXml}) {
            CAPTURE(name, files);
            ReferenceSystem system = load_system(name, files);
            const Subject subject(backend, std::move(system.input));
            check_gate(name, subject.engine()->evaluate(), system.expected);
        }
    }
}

ENGINE_TEST("the gate holds for nucleic acids, ligands, other waters and a thin cell") {
    for (const char* name : {"dna_tip4pew", "ligand_spce", "thin_dodecahedron"}) {
        CAPTURE(name);
        ReferenceSystem system = load_system(name, Files::kXml);
        const Subject subject(backend, std::move(system.input));
        check_gate(name, subject.engine()->evaluate(), system.expected);
    }
}

TEST_CASE("reference: at fine settings it converges on the outside references", "[reference]") {
    for (const char* name : {"ala2", "pep_opc_oct"}) {
        CAPTURE(name);
        const auto [input, expected] = load_system(name);
        const Evaluation found = exact_evaluation(input, input.state);
        CHECK(relative_force_error(found.forces, expected.forces) < 2e-5);
        for (int term = 0; term < kTermCount; ++term) {
            INFO(kTermNames[term]);
            CHECK(found.energies[term] ==
                  Approx(expected.energies[term]).margin(term == kCoulomb ? 0.5 : 1e-3).epsilon(0));
        }
    }
}

ENGINE_TEST("the gate holds on a pair list's last step at 4 fs") {
    // The reference has no list to go stale, and the stand-in driver is slow.
    for (const std::string& name : backend == Backend::kCpu ? system_names() : std::vector<std::string>{"ala2"}) {
        CAPTURE(name);
        Subject subject(backend, load_system(name, Files::kNative, "thermostat on\nthermostatdamping 1\n").input);
        constrain_positions(subject.input.topology, subject.input.state);
        draw_velocities(subject.input.topology, 300, 1, subject.input.state);
        const auto engine = subject.engine();
        engine->advance(subject.method.list_period - 1);
        check_gate(name, engine->evaluate(), exact_evaluation(subject.input, engine->save()));
    }
}

ENGINE_TEST("forces match the reference's with a switch of any width") {
    Input input = load_system("water").input;
    for (const double width : {0.8, 0.043, 0.01, 0.0005}) {
        CAPTURE(width);
        input.physics.switch_start = input.physics.cutoff - width;
        const Subject subject(backend, input);
        subject.check_against_reference(*subject.engine());
    }
}

ENGINE_TEST("forces match the reference's in any cell, with three- and four-point water") {
    const Box cells[] = {kCube,
                         {{1.8, 0, 0}, {0, 1.81, 0}, {0, 0, 3.9}},
                         small_dodecahedron(),
                         small_octahedron(),
                         {{1.85, 0, 0}, {0.92, 1.85, 0}, {-0.92, 0.92, 1.85}}};
    for (int cell = 0; cell < std::ssize(cells); ++cell) {
        CAPTURE(cell);
        Input input = make_sample_system({.box = cells[cell], .four_point = cell % 2 == 0});
        if (cell % 3 == 1) input.physics.switch_start.reset();
        const Subject subject(backend, std::move(input));
        subject.check_against_reference(*subject.engine());
    }
}

ENGINE_TEST("any method runs on any back end") {
    Subject subject(backend, thin_sample());
    subject.method = GENERATE(Method{0.5, kShortSplit, 11, {16, 16, 16}, 0.125, 7, 0.02},
                              Method{0.6, kLongSplit, 16, {28, 32, 36}, 0.07, 3, 0.01});
    subject.check_against_reference(*subject.engine());
}

ENGINE_TEST("a cell and its double have the same energy per copy") {
    Input single = make_sample_system({.box = small_dodecahedron()});
    // The sample's waters lie on a lattice, which can beat against an everyday mesh.
    single.physics.force_tolerance = 1e-4;
    const Subject doubled(backend, replicate(single, 1, 1, 2));
    const Energies expected = exact_evaluation(single, single.state).energies;
    const Energies found = doubled.engine()->evaluate().energies;
    doubled.check_against_reference(*doubled.engine());
    CHECK(found[kLj] / 2 == Approx(expected[kLj]).epsilon(1e-5));
    // The net charge is doubled too, so this needs the right neutralising background.
    CHECK(found[kCoulomb] / 2 == Approx(expected[kCoulomb]).margin(1e-4 * 13 * single.topology.size()));
}

ENGINE_TEST("molecules may lie far outside the cell") {
    Subject subject(backend, thin_sample({.box = small_octahedron(), .four_point = true}));
    const Evaluation expected = subject.reference()->evaluate();
    State& state = subject.input.state;
    for (const auto& [atoms, site] : subject.input.topology.waters.molecules) {
        const Vec3 shift = state.box.at({atoms[0] % 7 - 3.0, 400, -(atoms[0] % 50) * 1.0});
        for (const int atom : {atoms[0], atoms[1], atoms[2], site}) state.positions[atom] += shift;
    }
    const auto engine = subject.engine();
    CHECK(relative_force_error(engine->evaluate().forces, expected.forces) < 1e-4);
    CHECK(largest_gap(engine->save(), state) < 1e-6);
}

ENGINE_TEST("each term's force is the slope of its energy") {
    // Float needs a long stride to rise above its rounding.
    const bool exact = backend == Backend::kReference;
    for (const Term term : terms_with_forces()) {
        INFO(kTermNames[term]);
        CHECK(slope_error(backend, term, exact ? 1e-6 : 3e-4) < (exact ? 1e-6 : 3e-3));
    }
}

// For ./dev validate.
TEST_CASE("print the slopes' errors", "[.slopes]") {
    for (const auto& [name, backend] :
         {std::pair("reference", Backend::kReference), {"CPU", Backend::kCpu}, {"CUDA", Backend::kCuda}}) {
        if (backend == Backend::kCuda && cuda_architectures().empty()) continue;
        for (const Term term : terms_with_forces()) {
            for (const double stride : {1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3}) {
                fmt::print("slope {} {} {} {}\n", name, kTermNames[term], stride, slope_error(backend, term, stride));
            }
        }
    }
}

ENGINE_TEST("a lone ion has the energy of a Wigner lattice") {
    const Subject subject(backend, bare_charges({1}, {{0.3, 1.1, 0.7}}, kCube));
    const double madelung = 2.837297479;
    CHECK(subject.engine()->evaluate().energies[kCoulomb] == Approx(-kCoulombConstant * madelung / 4).epsilon(2e-3));
}

ENGINE_TEST("systems that lack water, charges, LJ terms or everything still run") {
    std::vector<Input> systems = {make_sample_system({.spacing = 0}), with_only(kLj, thin_sample()),
                                  with_only(kCoulomb, thin_sample()), bare_charges({0}, {{0, 0, 0}}, kCube),
                                  bare_charges({1, -1}, {{0.1, 0, 0}, {-0.4, 2, 0}}, kCube)};
    systems.push_back(make_sample_system({.box = {{9, 0, 0}, {0, 5, 0}, {0, 0, 2}}, .spacing = 0}));
    for (std::size_t system = 0; system < systems.size(); ++system) {
        CAPTURE(system);
        const Subject subject(backend, systems[system]);
        const auto engine = subject.engine();
        const auto reference = subject.reference();
        subject.check_against_reference(*engine);
        engine->advance(2);
        reference->advance(2);
        CHECK(largest_gap(engine->save(), reference->save()) < 1e-5);
    }
}

ENGINE_TEST("a restraint follows its set-points and sees unwrapped positions") {
    Input input = bare_charges({0, 0}, {{0.5, 0.5, 0.5}, {1.5, 0.5, 0.5}}, kCube);
    input.state.images[0] = {1, 0, 0};
    input.topology.schedules = {{{{10, 100}, {20, 300}}}};
    // The group's centre is at x = 2.25: 0.25 from where it is held, and 0.15 past the flat bottom.
    input.topology.restraints = {{{{0, 0.75}, {1, 0.25}}, {2, 0, 0.45}, {0.1, 0.1, 0.1}, {1, 0, 1}, 0}};
    const auto [step, k] = GENERATE(table<int, double>({{0, 100}, {15, 200}, {1000, 300}}));
    input.state.step = step;
    const Evaluation found = Subject(backend, input).engine()->evaluate();
    CHECK(found.energies[kRestraint] == Approx(k * 0.15 * 0.15).epsilon(1e-4));
    CHECK(length(found.forces[0] - Vec3{-0.75 * 2 * k * 0.15, 0, 0}) < 0.01);
    CHECK(length(found.forces[1] - Vec3{-0.25 * 2 * k * 0.15, 0, 0}) < 0.01);
}
