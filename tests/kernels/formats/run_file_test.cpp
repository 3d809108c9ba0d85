// What a run file means: keywords, defaults, selections and restraints.
#include <numeric>

#include "kernels/formats/final_state.h"
#include "kernels/formats/text.h"
#include "kernels/system/units.h"
#include "tests/kernels/formats/samples.h"
#include "tests/kernels/systems.h"
#include "tests/support/catch.h"

namespace {

constexpr double kKcalPerSquareAngstrom = 418.4;

std::vector<int> restrained_atoms(const md::Input& input) {
    std::vector<int> atoms;
    atoms.reserve(input.topology.restraints.size());
    for (const md::Restraint& restraint : input.topology.restraints) atoms.push_back(restraint.members.front().atom);
    return atoms;
}

std::string restraining(const std::string& selection) { return "atomrestraint \"" + selection + "\" setpoints 1@0\n"; }

double total_mass(const md::Topology& topology) {
    return std::accumulate(topology.masses.begin(), topology.masses.end(), 0.0);
}

// How far the restrained point is from the middle of its box.
md::Vec3 offset_of(const md::Restraint& restraint, const md::State& state) {
    md::Vec3 offset = restraint.centre * -1.0;
    for (const auto& [atom, weight] : restraint.members) offset += state.positions[atom] * weight;
    return offset;
}

}  // namespace

TEST_CASE("keywords that are left out have ACEMD's defaults") {
    const md::Input input = Samples().load(kAmber);
    CHECK(input.physics.cutoff == 0.9);
    CHECK(input.physics.switch_start == 0.75);
    CHECK_FALSE(input.physics.dispersion_correction);
    CHECK(input.physics.timestep == 0.004);
    CHECK(input.physics.friction == 0);
    CHECK(input.physics.slow_period == 1);
    CHECK_FALSE(input.run.barostat);
    CHECK(input.run.trajectory_file == "output.xtc");
    CHECK(input.run.trajectory_period == 25000);
    CHECK(input.has_velocities);
}

TEST_CASE("versions 3 and 4 of a run file mean the same") {
    const Samples samples;
    const md::Input input = samples.load(kVersion3);
    CHECK(input.state.box.a.x == Approx(2.65));
    CHECK(input.physics.cutoff == 1.0);
    CHECK(input.physics.switch_start == 0.85);
    CHECK(input.physics.slow_period == 2);
    CHECK(input.physics.temperature == 310);
    CHECK(input.physics.friction == 1);
    CHECK(input.run.velocity_temperature == 310);
    CHECK(input.run.barostat.value().mode == md::BarostatMode::kConstantRatio);
    CHECK(input.run.barostat.value().pressure == Approx(1.01325 * md::kBar));
    CHECK(input.run.minimize_steps == 50);
    CHECK(input.run.steps == 500'000);
    CHECK(input.run.trajectory_file == "frames.dcd");
    CHECK(input.run.trajectory_period == 500);
    CHECK(samples.load(kVersion4).echo == input.echo);

    std::string older = kVersion3;
    for (const auto& [from, to] :
         std::map<std::string, std::string>{{"thermostattemperature", "ThermostatTemp"},
                                            {"switchdistance", "switchdist"},
                                            {"trajectoryperiod", "TRAJECTORYFREQ"},
                                            {"boxsize", "celldimension"},
                                            {"barostatconstratio     on", "useConstantRatio Yes # a membrane"},
                                            {"2ns", "2000 ps"}}) {
        older = replaced(older, from, to);
    }
    CHECK(samples.load(older).echo == input.echo);
}

TEST_CASE("the stamp follows every setting and file but the length of the run") {
    const Samples samples;
    const std::uint64_t stamp = samples.load(kVersion3).stamp;
    CHECK(samples.load(kVersion3 + "run 5us\nrestart off\n").stamp == stamp);
    for (const char* line :
         {"cutoff 9.5", "seed 1", "timestep 2", "temperature 300", "thermostatdamping 2", "boxsize 30 30 30",
          "barostatpressure 1", "hydrogenmass 3", "slowperiod 1", "atomrestraint ions setpoints 1@0"}) {
        INFO(line);
        CHECK(samples.load(kVersion3 + line).stamp != stamp);
    }
    CHECK(samples.load_with("charmm.str", replaced(samples.bytes("charmm.str"), "320.0", "321.0")).stamp !=
          samples.load(kCharmm).stamp);
}

// Checkpoints hold the stamp, so a change to it would strand every task in progress.
TEST_CASE("the stamp is the same from release to release") {
    CHECK(Samples().load(kVersion3).stamp == 0xa1f668cafdca9a11U);
}

TEST_CASE("a mistake in a run file is named, with its line") {
    const Samples samples;
    const std::map<std::string, std::string> messages = {
        {"cutof 9", "line 3: 'cutof' is not a keyword"},
        {"cutoff\u00a09", "'cutoff<no-break space>9'"},
        {"cutoff", "line 3: 'cutoff' needs a value"},
        {"cutoff 9,5", "takes a number, not '9,5'"},
        {"cutoff 0.9", "must be from 5 to 30"},
        {"cutoff 7", "not below the cutoff"},
        {"timestep nan", "takes a number"},
        {"thermostat maybe", "takes on or off"},
        {"run 10 days", "'run'"},
        {"run 1.5", "whole number"},
        {"run -1", "must be from 0"},
        {"boxsize 30 30", "three numbers"},
        {"barostat on", "needs 'thermostat on'"},
        {"trajectoryfile out.trr", ".xtc or .dcd"},
        {"trajectoryperiod 0", "at least one step"},
        {"system amber.xml", "two topologies"},
        {"coordinates \"a b", "never closed"},
        {"plumedfile plumed.dat", "PLUMED, which slotmd does not implement"},
        {"implicitsolvent on", "implicit solvent, which slotmd does not implement"},
        {"pme off", "without an Ewald sum"},
        {"atomrestraint name CA setpoints 1@0", "is the selection in quotes?"},
        {"atomrestraint protein", "needs setpoints"},
        {"atomrestraint protein setpoints 1@10 0@5", "line 3: each set-point must come at a later step"},
        {"atomrestraint protein axes +z setpoints 1@0", "one side only"},
        {"atomrestraint protein fbcentresel water setpoints 1@0", "needs a width"},
        {"atomrestraint protein fbcentreoffset \"0 0 5\" setpoints 1@0", "no centre"},
    };
    for (const auto& [line, message] : messages) {
        CHECK_THROWS_WITH(samples.load(kAmber + line), Mentions("my.input") && Mentions(message));
    }
    const std::map<std::string, std::string> yaml_messages = {
        {"plumedfile: x\n", "PLUMED"},
        {"nnp: {name: ani}\n", "'nnp'"},
        {"cutoff: [9\n", "not valid YAML"},
        {"---\ncutoff: 12\n", "second YAML document"},
        {"extforces:\n- type: pullForce\n", "'pullForce'"},
        {"extforces:\n- {sel: protein, setpoints: [1@0], colour: red}\n", "'colour'"},
    };
    for (const auto& [line, message] : yaml_messages)
        CHECK_THROWS_WITH(samples.load(kVersion4 + line), Mentions(message));
}

TEST_CASE("velocities and the cell come from the source that ranks highest") {
    const Samples samples;
    CHECK(samples.load(kAmber + "temperature 200\n").has_velocities);
    CHECK_THAT(samples.load(kAmber + "timestep 2\ntemperature 200\n").notes.at(0),
               Mentions("'temperature' is not used"));
    CHECK_FALSE(samples.load(kAmber + "velocities 200\n").has_velocities);
    CHECK_FALSE(samples.load(kAmber + "bincoordinates last.coor\n").has_velocities);
    CHECK(samples.load(kAmber + "bincoordinates last.coor\nvelocities last.vel\n").has_velocities);
    CHECK(samples.load(kAmber + "boxsize 40 40 40\n").state.box.a.x == Approx(4));
    CHECK(samples.load(kAmber + "extendedsystem last.xsc\nboxsize 40 40 40\n").state.box.a.x == Approx(2.6));
    CHECK(samples.load("structure: amber.prmtop\ncoordinates: last.coor\nboxsize: last.xsc\n").state.box.a.x ==
          Approx(2.6));
}

TEST_CASE("hydrogens are made heavy for long steps, and the total mass is kept") {
    const Samples samples;
    const md::Topology light = samples.load(kAmber + "timestep 2\n").topology;
    const int in_water = light.waters.molecules.at(0).atoms[1];
    const std::map<std::string, std::array<double, 2>> masses = {{"timestep 2", {1.008, 1.008}},
                                                                 {"timestep 4", {4.032, 4.032}},
                                                                 {"hydrogenmass 3", {3, 1.008}},
                                                                 {"hydrogenmass off", {1.008, 1.008}},
                                                                 {"timestep 2\nhmr on", {4.032, 4.032}}};
    for (const auto& [lines, expected] : masses) {
        INFO(lines);
        const md::Topology topology = samples.load(kAmber + lines).topology;
        CHECK(topology.masses[0] == Approx(expected[0]));
        CHECK(topology.masses[in_water] == Approx(expected[1]));
        CHECK(total_mass(topology) == Approx(total_mass(light)));
    }
}

TEST_CASE("velocities keep their kinetic energy when masses are repartitioned") {
    const Samples samples;
    const auto twice_kinetic = [&](const std::string& lines) {
        const md::Input input = samples.load(kAmber + lines);
        double sum = 0;
        for (int atom = 0; atom < input.topology.size(); ++atom) {
            sum += input.topology.masses[atom] * dot(input.state.velocities[atom], input.state.velocities[atom]);
        }
        return sum;
    };
    for (const char* lines : {"", "velocities amber.ncrst", "velocities amber.state", "binvelocities last.vel"}) {
        INFO(lines);
        CHECK(twice_kinetic(lines) == Approx(twice_kinetic("timestep 2")));
    }
}

TEST_CASE("a chain of runs keeps its temperature, whichever masses the earlier run had") {
    const md::Input heavy = load_system("water", Files::kNative, "timestep 4\n").input;
    for (const std::string earlier : {"timestep 2\n", "timestep 4\n"}) {
        const ScratchFolder folder;
        const auto file =
            folder.write("last.vel", md::vel_file(load_system("water", Files::kNative, earlier).input.state));
        const std::string lines = "timestep 4\nbinvelocities \"" + file.generic_string() + "\"\n";
        const md::State next = load_system("water", Files::kNative, lines).input.state;
        INFO(earlier);
        CHECK(relative_force_error(next.velocities, heavy.state.velocities) < 1e-12);
    }
}

TEST_CASE("constraints can be turned off, which brings their terms back") {
    const Samples samples;
    const md::Topology flexible = samples.load(kCharmm + "timestep 1\nhbondconstr off\nrigidwater off\n").topology;
    CHECK(flexible.stars.empty());
    CHECK(flexible.waters.molecules.empty());
    CHECK(flexible.bonds.size() == 24);
    CHECK(samples.load(kCharmm).topology.bonds.size() == 8);
    CHECK_THROWS_WITH(samples.load_with("charmm.xml", samples.bytes("charmm.xml"), "rigidwater off"),
                      Mentions("constraints of its own"));
}

TEST_CASE("an OpenMM System's own settings are the defaults") {
    const Samples samples;
    const md::Physics physics = samples.load_sample("charmm.xml").physics;
    CHECK(physics.cutoff == 1.2);
    CHECK(physics.switch_start == 1.0);
    CHECK(samples.load_sample("amber.xml").physics.dispersion_correction);
    CHECK_FALSE(samples.load_sample("amber.xml").physics.switch_start);

    const std::string system = replaced(samples.bytes("amber.xml"), "</Forces>",
                                        "<Force type='MonteCarloMembraneBarostat' pressure='2' temperature='310' "
                                        "frequency='25' surfaceTension='0' xymode='0' zmode='0'/></Forces>");
    const md::Input input = samples.load_with("amber.xml", system);
    CHECK(input.run.barostat.value().mode == md::BarostatMode::kConstantRatio);
    CHECK(input.run.barostat.value().pressure == Approx(2 * md::kBar));
    CHECK(input.physics.temperature == 310);
    CHECK_FALSE(samples.load_with("amber.xml", system, "barostat off\n").run.barostat);
}

TEST_CASE("a System's CMMotionRemover holds the centre of mass, unless restraints do") {
    const Samples samples;
    CHECK(samples.load_sample("charmm.xml").run.holds_centre);
    CHECK_FALSE(samples.load(kCharmm).run.holds_centre);
    const md::Input restrained = samples.load_with("charmm.xml", samples.bytes("charmm.xml"), restraining("noh"));
    CHECK_FALSE(restrained.run.holds_centre);
    CHECK_THAT(restrained.notes.back(), Mentions("CMMotionRemover is off"));
}

TEST_CASE("selections choose the atoms that VMD's language means") {
    const Samples samples;
    const std::map<std::string, std::vector<int>> expected = {
        {"name CA", {8}},
        {"NAME ca OR Name n", {6, 8}},
        {"backbone", {6, 8, 11, 12}},
        {"protein and noh", {6, 8, 11, 12}},
        {"segid PROA and noh and not protein", {1, 4, 5, 13, 15}},
        {"resname GLY and not backbone", {7, 9, 10}},
        {"resname ''GLY'' and sidechain", {7, 9, 10}},
        {"water noh", {19, 22}},
        {"not (segname PROA or water)", {25, 26}},
        {"ions", {25, 26}},
        {"segname SOLV IONS and resid 2", {22, 23, 24, 26}},
        {"SEGNAME SOLV RESID 2", {22, 23, 24}},
        {"chain W and hydrogen and resid 1", {20, 21}},
        {"index 0 3 to 5 25:26", {0, 3, 4, 5, 25, 26}},
        {"serial 1-2", {0, 1}},
        {"index>=25", {25, 26}},
        {"residue 5", {25}},
        {"(chain P)and(resid 2 to 3)and(name N NT)", {6, 13}},
        {"resname SOD and ions or index 0", {0, 25}},
    };
    for (const auto& [selection, atoms] : expected) {
        INFO(selection);
        CHECK(restrained_atoms(samples.load(kCharmm + restraining(selection))) == atoms);
    }
    // A water's site is never restrained.
    CHECK(restrained_atoms(samples.load(kAmber + restraining("water"))).size() == 6);
}

TEST_CASE("selections find nucleic acids and proteins in real topologies") {
    const auto count = [](const std::string& system, const std::string& selection) {
        return load_system(system, Files::kNative, restraining(selection)).input.topology.restraints.size();
    };
    CHECK(count("dna_tip4pew", "nucleic and name C1'") == 3);
    CHECK(count("dna_tip4pew", "nucleic and backbone") == 3 * 5 + 2 * 3);
    CHECK(count("dna_tip4pew", "not nucleic and not water") == 2);
    CHECK(count("ala2", "protein") == 10);
}

TEST_CASE("a selection that is unclear, or chooses nothing, is refused") {
    const Samples samples;
    const std::map<std::string, std::string> messages = {
        {"resname LIG", "matches no atoms"},
        {"water or protein and noh", "add brackets"},
        {"within 5 of protein", "'within', which is not a selection word"},
        {"name CA mass 12", "'mass', which is not a selection word"},
        {"name C*", "pattern"},
        {"name N CA\u00a0C", "<no-break space>"},
        {"resid 3 to 1", "backwards"},
        {"resid one", "whole number"},
        {"(protein", "never closed"},
        {"protein)", ") too many"},
        {"protein and", "ends too soon"},
        {std::string(500, '('), "nested too deeply"},
        {"chain A", "which none of the files gives"},
    };
    for (const auto& [selection, message] : messages) {
        CHECK_THROWS_WITH(samples.load(kAmber + restraining(selection)), Mentions("line 3") && Mentions(message));
    }
    CHECK_THROWS_WITH(samples.load("system amber.xml\ncoordinates amber.state\n" + restraining("protein")),
                      Mentions("give a PDB"));
}

TEST_CASE("an atom restraint holds each atom where it starts, on a schedule") {
    const md::Input input = Samples().load(kVersion3);
    REQUIRE(input.topology.restraints.size() == 9);
    for (const md::Restraint& restraint : input.topology.restraints) {
        CHECK(length(offset_of(restraint, input.state)) < 1e-12);
        CHECK(length(restraint.half_width - md::Vec3{0.05, 0.1, 0.15}) < 1e-12);
        CHECK(restraint.axes == md::Vec3{1, 1, 0});
    }
    const auto& points = input.topology.schedules.at(0).points;
    REQUIRE(points.size() == 2);
    CHECK(points[0].k == Approx(2 * kKcalPerSquareAngstrom));
    CHECK(points[1].step == 250);

    const auto late = Samples().load(kCharmm + "atomrestraint all setpoints 10@1ns").topology.schedules.at(0).points;
    CHECK((late.size() == 2 && late[0].step == 0 && late[0].k == 0));
}

TEST_CASE("a restraint's centre may be a point, another group, or other coordinates") {
    const Samples samples;
    const auto first_offset = [&](const std::string& lines) {
        const md::Input input = samples.load(kCharmm + "timestep 2\n" + lines + " setpoints 1@0");
        return offset_of(input.topology.restraints.at(0), input.state);
    };
    md::State state = samples.load(kCharmm).state;
    const md::Vec3 sodium = state.positions[25];
    const md::Vec3 chloride = state.positions[26];
    const md::Vec3 salt = (sodium * 22.99 + chloride * 35.45) * (1 / 58.44);
    CHECK(length(first_offset("grouprestraint ions")) < 1e-12);
    CHECK(length(first_offset("grouprestraint ions fbcentre \"5 6 7\"") - (salt - md::Vec3{0.5, 0.6, 0.7})) < 1e-12);
    // The same point, one cell away.
    CHECK(length(first_offset("grouprestraint ions fbcentre \"31 6 7\"") - (salt - md::Vec3{0.5, 0.6, 0.7})) < 1e-12);
    CHECK(length(first_offset("grouprestraint \"name SOD\" fbcentresel ions fbcentreoffset \"0 0 1\"") -
                 (sodium - salt - md::Vec3{0, 0, 0.1})) < 1e-12);

    // In a leaning cell, what is given for a free axis does not count.
    state.box.c.x = 1;
    samples.write("leaning.xsc", md::xsc_file(state));
    CHECK(first_offset("extendedsystem leaning.xsc\ngrouprestraint ions axes x fbcentre \"12.7 6 33\"").x ==
          Approx(salt.x - 1.27));
    // But it does if it is the same point, one cell away.
    CHECK(first_offset("extendedsystem leaning.xsc\ngrouprestraint ions axes x fbcentre \"22.7 6 33\"").x ==
          Approx(salt.x - 1.27));

    state.positions[25].y += 0.3;
    samples.write("reference.coor", md::coor_file(state));
    CHECK(length(first_offset("fbrefcoor reference.coor\natomrestraint \"name SOD\"") - md::Vec3{0, -0.3, 0}) < 1e-12);

    const md::Input boxed = samples.load(kCharmm + "atomrestraint ions fbcentre \"5 6 7\" setpoints 1@0");
    CHECK(boxed.topology.restraints.at(1).half_width.y == Approx(std::abs(sodium.y - chloride.y) / 2));
}
