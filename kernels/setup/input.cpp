#include "kernels/setup/input.h"

#include <cmath>

#include "kernels/formats/amber.h"
#include "kernels/formats/charmm.h"
#include "kernels/formats/openmm.h"
#include "kernels/formats/run_file.h"
#include "kernels/formats/xml.h"
#include "kernels/setup/record.h"
#include "kernels/setup/restraints.h"
#include "kernels/setup/rigid_groups.h"
#include "kernels/setup/settings.h"
#include "kernels/setup/starting_state.h"
#include "kernels/setup/velocities.h"
#include "kernels/system/molecules.h"

namespace md {
namespace {

using Path = std::filesystem::path;

constexpr double kAcemdHydrogenMass = 4.032;
constexpr double kLongestStepForLightHydrogens = 2.5;  // fs

// ACEMD's Amber runs may name a psf beside the prmtop, which then has no say.
const Path& topology_path(const RunFile& file) {
    if (!file.system.empty()) return file.system;
    return file.parmfile.empty() ? file.structure : file.parmfile;
}

void check_files_named(const RunFile& file) {
    if (topology_path(file).empty()) throw InputError("names no topology: give parmfile, structure or system");
    if (!file.system.empty() && !file.parmfile.empty()) throw InputError("names two topologies: system and parmfile");
    if (file.coordinates.empty() && file.bincoordinates.empty()) throw InputError("names no coordinates");
}

CharmmParameters read_parameters(const RunFile& file, Record& record) {
    if (file.parameters.empty())
        throw InputError(topology_path(file).string() + ": a psf needs 'parameters' in the run file");
    CharmmParameters parameters;
    const auto read_more = [&](InputFile& source) {
        if (source.head().empty()) record.note(source.name() + " is empty");
        return read_charmm_parameters(source, std::move(parameters));
    };
    // CHARMM-GUI leaves empty the files of its standard list that a system does not need.
    for (const Path& path : file.parameters)
        parameters = record.read("parameters", path, read_more, InputFile::Empty::kAllowed);
    return parameters;
}

Structure read_structure(const RunFile& file, Record& record) {
    if (!file.system.empty() && !file.structure.empty()) record.note("'structure' is not used: 'system' replaces it");
    return record.read("structure", topology_path(file), [&](InputFile& source) {
        if (is_psf(source.head())) return read_psf(source, read_parameters(file, record));
        if (!file.parameters.empty())
            record.note(fmt::format("'parameters' is not used: {} has its own", source.name()));
        if (is_xml(source.head())) return read_openmm_system(source);
        if (!is_prmtop(source.head())) source.fail("is not an Amber prmtop, a CHARMM psf or an OpenMM System");
        return read_prmtop(source);
    });
}

template <class Terms>
void check_distinct_atoms(const Terms& terms, std::string_view kind) {
    for (const auto& term : terms) {
        for (const int atom : term.atoms) {
            if (std::ranges::count(term.atoms, atom) > 1)
                throw InputError(fmt::format("atom {} is in {} twice", atom + 1, kind));
        }
    }
}

// What no format rules out, and no engine can take.
void check_topology(const Topology& topology) {
    check_distinct_atoms(topology.bonds, "a bond");
    check_distinct_atoms(topology.urey_bradleys, "a Urey-Bradley term");
    check_distinct_atoms(topology.angles, "an angle");
    check_distinct_atoms(topology.proper_torsions, "a torsion");
    check_distinct_atoms(topology.improper_torsions, "an improper");
    check_distinct_atoms(topology.harmonic_impropers, "an improper");
    for (const auto& [i, j] : topology.exclusions) {
        if (i == j) throw InputError(fmt::format("atom {} is excluded from itself", i + 1));
    }
    for (int atom = 0; atom < topology.size(); ++atom) {
        if (topology.masses[atom] < 0) throw InputError(fmt::format("atom {} has a negative mass", atom + 1));
    }
}

// An OpenMM System says for itself what is rigid, and keeps its masses if they are already repartitioned.
void shape_topology(const RunFile& file, Structure& structure, const std::vector<bool>& hydrogens, Record& record) {
    const bool is_openmm = structure.pair_settings.has_value();
    const Rigidity rigidity = {file.hbondconstr.value_or(!is_openmm), file.rigidwater.value_or(!is_openmm)};
    make_rigid_groups(structure, hydrogens, rigidity);
    if ((file.hbondconstr == false && !structure.topology.stars.empty()) ||
        (file.rigidwater == false && !structure.topology.waters.molecules.empty())) {
        throw InputError("has constraints of its own, which hbondconstr and rigidwater cannot turn off");
    }
    if (!is_openmm || rigidity.hydrogen_bonds) record.setting("hbondconstr", rigidity.hydrogen_bonds);
    if (!is_openmm || rigidity.water) record.setting("rigidwater", rigidity.water);

    Topology& topology = structure.topology;
    bool already_heavy = false;
    for (int atom = 0; atom < topology.size(); ++atom) already_heavy |= hydrogens[atom] && topology.masses[atom] > 1.1;
    const bool wanted = file.timestep > kLongestStepForLightHydrogens && !(is_openmm && already_heavy);
    if (!file.hmr.value_or(file.hydrogenmass || wanted)) return record.setting("hydrogenmass", false);
    const double mass = file.hydrogenmass.value_or(kAcemdHydrogenMass);
    repartition_mass(topology, hydrogens, mass, !file.hydrogenmass);
    record.setting("hydrogenmass", fmt::format("{:.10g}{}", mass, file.hydrogenmass ? "" : " (water too)"));
}

// Building a model leaves long bonds between heavy atoms, but not to hydrogens.
void check_atom_order(const Topology& topology, const State& state) {
    constexpr double kTornApart = 0.25;  // nm
    constexpr std::size_t kMostTorn = 9;
    std::vector<std::array<int, 2>> torn = chemical_bonds(topology, 0);
    std::erase_if(torn, [&](const std::array<int, 2>& bond) {
        return topology.masses[bond[1]] == 0 ||
               length(state.positions[bond[0]] - state.positions[bond[1]]) < kTornApart;
    });
    if (torn.size() <= kMostTorn) return;
    throw InputError(
        fmt::format("{} hydrogens are far from their atoms, such as atom {} from atom {}: the coordinates are not in "
                    "the topology's order, or not in its cell",
                    torn.size(), torn[0][1] + 1, torn[0][0] + 1));
}

void fit_velocities(const RunFile& file, const std::vector<double>& own_masses, const std::vector<double>& masses,
                    StartingState& start, Record& record) {
    if (start.velocities.empty()) return;
    if (file.temperature) {
        record.note("'temperature' is not used, because a file has velocities; 'velocities T' draws new ones");
    }
    if (masses == own_masses) return;
    if (!suit_earlier_masses(own_masses, masses, start.velocities).value_or(start.velocities_suit_own_masses)) return;
    keep_temperature(own_masses, masses, start.velocities);
    record.note("the velocities are scaled to the repartitioned masses");
}

void adopt_state(Coordinates& start, Input& input, Record& record) {
    State& state = input.state;
    state.box = *start.box;
    state.positions = std::move(start.positions);
    input.coordinates_hash =
        hash_bytes({reinterpret_cast<const char*>(state.positions.data()), state.positions.size() * sizeof(Vec3)});
    state.images.assign(state.positions.size(), {0, 0, 0});
    input.has_velocities = !start.velocities.empty();
    if (!input.has_velocities) record.setting("temperature", input.run.velocity_temperature);
    state.velocities = std::move(start.velocities);
    state.velocities.resize(state.positions.size(), {0, 0, 0});
    for (const auto& water : input.topology.waters.molecules) {
        if (water.site >= 0) state.velocities[water.site] = {0, 0, 0};
    }
}

}  // namespace

Input load_input(const Path& run_file) {
    RunFile file = read_run_file(run_file);
    const std::string name = run_file.string();
    blaming(name, [&] { check_files_named(file); });

    Input input;
    input.notes = file.notes;
    Record record(input);
    Structure structure = read_structure(file, record);
    if (structure.barostat) adopt_barostat(*structure.barostat, file);
    StartingState start = read_starting_state(file, structure, record);
    const std::string coordinates = (file.bincoordinates.empty() ? file.coordinates : file.bincoordinates).string();
    if (!start.box)
        throw InputError(coordinates + ": has no cell, or is cut short before it: give boxsize or extendedsystem");
    blaming(name, [&] {
        input.physics = resolve_physics(file, structure.pair_settings, record);
        input.run = resolve_run(file, record);
    });

    const std::vector<bool> hydrogens = find_hydrogens(structure);
    const std::vector<double> own_masses = structure.topology.masses;
    blaming(topology_path(file).string(), [&] {
        check_topology(structure.topology);
        shape_topology(file, structure, hydrogens, record);
    });
    input.topology = std::move(structure.topology);
    fit_velocities(file, own_masses, input.topology.masses, start, record);
    adopt_state(start, input, record);
    blaming(coordinates, [&] {
        make_molecules_whole(input.topology, input.state);
        check_atom_order(input.topology, input.state);
    });
    input.run.holds_centre = structure.holds_centre && file.restraints.empty();
    if (structure.holds_centre && !input.run.holds_centre) {
        record.note("the System's CMMotionRemover is off, because it would pull against the restraints");
    }
    if (!file.restraints.empty()) {
        const Atoms atoms(input.topology, hydrogens, merge_labels(std::move(structure.labels), start.labels));
        add_restraints(name, file, atoms, input, record);
    }
    return input;
}

}  // namespace md
