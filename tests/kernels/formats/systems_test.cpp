// Whole systems, read through each of their formats and held to OpenMM's energies and forces.
#include "tests/kernels/systems.h"

#include "kernels/reference/reference_engine.h"
#include "tests/support/catch.h"

namespace {

md::Evaluation evaluate(const md::Input& input) {
    const md::Method method = md::choose_method(input.topology, input.state.box, input.physics, md::Processor::kCpu);
    const auto engine = md::make_reference_engine(input.topology, input.physics, method);
    engine->load(input.state);
    return engine->evaluate();
}

// Far tighter than the accuracy gate, so that one misread term shows.
void check_against_openmm(const std::string& name, Files files) {
    INFO(name << (files == Files::kXml ? ", from XML" : ", from its own files"));
    if (!system_folder(name)) SKIP_TEST(name << " needs SLOTMD_SYSTEMS");
    const auto [input, expected] = load_system(name, files, "forcetolerance 3e-6\n");
    const md::Evaluation found = evaluate(input);
    CHECK(relative_force_error(found.forces, expected.forces) < 2e-5);
    for (int term = 0; term < md::kTermCount; ++term) {
        INFO(md::kTermNames[term]);
        // A prmtop holds nine digits of each parameter.
        CHECK(found.energies[term] ==
              Approx(expected.energies[term]).margin(1e-4).epsilon(term == md::kCoulomb ? 1e-5 : 1e-7));
    }
}

}  // namespace

TEST_CASE("each system has OpenMM's energies and forces, through each of its formats", "[slow]") {
    for (const char* name : {"water", "ala2", "pep_opc_oct", "ala3_charmm", "dhfr", "tiny_amber", "tiny_charmm",
                             "dna_tip4pew", "ligand_spce"}) {
        for (const Files files : {Files::kNative, Files::kXml}) check_against_openmm(name, files);
    }
    check_against_openmm("thin_dodecahedron", Files::kXml);
}

TEST_CASE("each copy of a replicated cell has the original's energies and forces", "[slow]") {
    const std::string more = "forcetolerance 1e-5\ngrouprestraint protein fbcentre \"1 2 3\" setpoints 1@0\n";
    for (const char* name : {"tiny_amber", "tiny_charmm"}) {
        const md::Input input = load_system(name, Files::kNative, more).input;
        const md::Evaluation one = evaluate(input);
        const md::Evaluation six = evaluate(md::replicate(input, 2, 1, 3));
        CHECK(one.energies[md::kRestraint] > 1);
        CHECK(six.energies[md::kRestraint] == Approx(6 * one.energies[md::kRestraint]));
        CHECK(six.energies[md::kCoulomb] == Approx(6 * one.energies[md::kCoulomb]));
        CHECK(relative_force_error({six.forces.end() - input.topology.size(), six.forces.end()}, one.forces) < 1e-5);
        CHECK_THROWS_WITH(md::replicate(input, 1000, 1000, 1000), Mentions("past the limit"));
    }
}
