// Each format as people save it, and when it is cut short, damaged, or asks for what slotmd lacks.
#include <fmt/core.h>

#include <random>

#include "kernels/formats/cell_shape.h"
#include "kernels/formats/pdb.h"
#include "kernels/formats/text.h"
#include "tests/kernels/formats/samples.h"
#include "tests/support/catch.h"

namespace {

// A hash of all that was read. The stamp will not do: it comes from the files' bytes.
std::uint64_t fingerprint(const md::Input& input) {
    std::uint64_t hash = 0;
    const auto add = [&](const auto&... values) {
        ((hash = md::hash_bytes({reinterpret_cast<const char*>(&values), sizeof values}, hash)), ...);
    };
    const auto add_each = [&](const auto&... lists) { (std::ranges::for_each(lists, add), ...); };
    const auto add_springs = [&](const auto&... lists) {
        (std::ranges::for_each(lists, [&](const auto& term) { add(term.atoms, term.k, term.rest); }), ...);
    };
    const md::Topology& topology = input.topology;
    add_each(topology.masses, topology.charges, topology.lj_types, topology.lj.c6, topology.lj.c12, topology.exclusions,
             topology.scaled_pairs, topology.mapped_torsions, topology.waters.molecules, input.state.positions,
             input.state.velocities);
    add_springs(topology.bonds, topology.urey_bradleys, topology.angles, topology.harmonic_impropers);
    for (const auto* list : {&topology.proper_torsions, &topology.improper_torsions}) {
        for (const md::Torsion& term : *list) add(term.atoms, term.periodicity, term.k, term.phase);
    }
    for (const md::CorrectionMap& map : topology.maps) add_each(map.energy);
    for (const md::HydrogenStar& star : topology.stars) add(star.centre, star.hydrogens, star.lengths);
    for (const md::Restraint& restraint : topology.restraints)
        add(restraint.centre, restraint.half_width, restraint.axes);
    add(input.state.box, input.physics.cutoff, input.run.steps);
    return hash;
}

std::string replaced_everywhere(const std::string& text, char from, const std::string& to) {
    std::string result;
    for (const char c : text) result += c == from ? to : std::string(1, c);
    return result;
}

std::string with_tab_stops(const std::string& text) {
    std::string result;
    std::size_t column = 0;
    for (const char c : text) {
        result += c;
        column = c == '\n' ? 0 : column + 1;
        if (column % 8 != 0 || !result.ends_with("  ")) continue;
        for (int left = 8; left > 0 && result.ends_with(' '); --left) result.pop_back();
        result += '\t';
    }
    return result;
}

bool is_binary(const std::string& name) { return name == "amber.ncrst" || name == "last.coor" || name == "last.vel"; }
bool is_xml(const std::string& name) { return name.ends_with(".xml") || name.ends_with(".state"); }

struct Edit {
    std::string sample, from, to, message;
};

void check_refusals(const std::vector<Edit>& edits) {
    const Samples samples;
    for (const auto& [name, from, to, message] : edits) {
        INFO(name << ": " << to);
        CHECK_THROWS_WITH(samples.load_with(name, replaced(samples.bytes(name), from, to)),
                          Mentions("my." + name) && Mentions(message));
    }
}

}  // namespace

TEST_CASE("files as people save them give the same system, and the same stamp") {
    const Samples samples;
    for (const auto& [name, sample] : samples.all()) {
        if (is_binary(name)) continue;
        const std::string& text = sample.bytes;
        std::map<std::string, std::string> variants = {
            {"CRLF", replaced_everywhere(text, '\n', "\r\n")},
            {"byte-order mark", "\xEF\xBB\xBF" + text},
            {"trailing blanks", replaced_everywhere(text, '\n', " \t \n")},
            {"no last line end", text.substr(0, text.find_last_not_of(" \n") + 1)},
            {"empty lines at the end", text + "\n\n  \n"}};
        if (name != "input.yaml") variants["tabs"] = with_tab_stops(text);
        if (!is_xml(name) && !sample.run_file.empty()) {
            variants["lower case"] = md::lower(text);
            variants["upper case"] = md::upper(text);
        }
        const md::Input clean = samples.load_sample(name);
        for (const auto& [how, bytes] : variants) {
            INFO(name << ", " << how);
            md::Input input;
            CHECK_NOTHROW(input = samples.load_with(name, bytes));
            CHECK(fingerprint(input) == fingerprint(clean));
            CHECK(input.stamp == clean.stamp);
        }
    }
}

TEST_CASE("a file that is cut short is refused by name, unless nothing that counts is lost", "[slow]") {
    const Samples samples;
    std::mt19937 random(1);
    for (const auto& [name, sample] : samples.all()) {
        if (sample.run_file.empty()) continue;
        const std::uint64_t whole = fingerprint(samples.load_sample(name));
        const std::size_t size = sample.bytes.size();
        for (std::size_t k = 0; k < std::min<std::size_t>(size, 200); ++k) {
            const std::string rest = sample.bytes.substr(0, k < 100 ? size - 1 - k : random() % size);
            // A prmtop that stops just before its maps is a whole prmtop of another force field.
            if (name == "amber.prmtop" && md::trim(sample.bytes.substr(rest.size())).starts_with("%FLAG CMAP_COUNT"))
                continue;
            INFO(name << " cut to " << rest.size() << " bytes of " << size);
            std::string failure;
            std::uint64_t found = 0;
            try {
                found = fingerprint(samples.load_with(name, rest));
            } catch (const md::InputError& error) {
                failure = error.what();
            }
            INFO(failure);
            CHECK((found == whole || failure.find("my." + name) != std::string::npos));
        }
    }
}

TEST_CASE("random damage gives an InputError or a system, and never anything else", "[slow]") {
    const Samples samples;
    const std::vector<std::string> splices = {"",      "-",   "0",  "1", "9",  "-1", "2147483647",
                                              "1e308", "nan", "\n", " ", "\"", "("};
    std::mt19937 random(2);
    for (const auto& [name, sample] : samples.all()) {
        int refused = 0;
        for (int trial = 0; trial < 150; ++trial) {
            std::string bytes = sample.bytes;
            const std::size_t place = random() % bytes.size();
            const std::string& splice = splices[random() % splices.size()];
            bytes.replace(place, random() % 2 == 0 ? splice.size() : 3, splice);
            INFO(name << ", trial " << trial);
            try {
                const md::Input input = samples.load_with(name, bytes);
                REQUIRE(std::ssize(input.state.positions) == input.topology.size());
            } catch (const md::InputError&) {
                ++refused;
            }
        }
        CHECK(refused > 0);
    }
}

TEST_CASE("an absurd count is refused before it is believed") {
    check_refusals({
        {"amber.prmtop", "(10I8)                                                                   \n      31",
         "(10I8)\n99999999", "the limit is 1 to 20000000"},
        {"amber.prmtop", "(10I8)                                                                   \n      31",
         "(10I8)\n19999999", "CHARGE has 31 values where 19999999 are expected"},
        {"amber.rst7", "\n    31", "\n2000000000", "the limit is 1 to 20000000"},
        {"amber.rst7", "\n    31", "\n19999999", "do not make up 19999999 atoms"},
        {"charmm.psf", "        27 !NATOM", "1999999999 !NATOM", "more than the rest of the file could hold"},
        {"charmm.psf", "        24 !NBOND", "        -5 !NBOND", "NBOND"},
        {"charmm.crd", "        27  EXT", "  19999999  EXT", "cut short"},
        {"charmm.str", "CO  NA   4", "CO  NA   99999", "outside 2 to 360"},
        {"amber.xml", "<Map size=\"24\"", "<Map size=\"2000000000\"", "size is '2000000000'"},
        {"last.coor", std::string("\x1f\0\0\0", 4), std::string("\xff\xff\xff\0", 4),
         "counts 16777215 atoms and has 748 bytes"},
    });
}

TEST_CASE("what slotmd does not implement is refused by name") {
    const auto section = [](const std::string& flag) {
        return "%FLAG " + flag + "\n%FORMAT(5E16.8)\n 1.0\n%FLAG MASS";
    };
    const auto force = [](const std::string& attributes) { return "<Force " + attributes + "/></Forces>"; };
    check_refusals({
        {"amber.prmtop", "%FLAG MASS", section("LENNARD_JONES_CCOEF"), "12-6-4"},
        {"amber.prmtop", "%FLAG MASS", section("AMOEBA_FORCEFIELD"), "AMOEBA"},
        {"amber.prmtop", "%FLAG IPOL", "%FLAG IPOL\n%FORMAT(1I8)\n       1\n%FLAG OTHER", "polarisable"},
        {"charmm.psf", "XPLOR", "XPLOR DRUDE", "Drude"},
        {"charmm.psf", "0         0 !NUMLP NUMLPH\n", "1 3 !NUMLP NUMLPH\n2 1 F 1.64 0.0 0.0\n1 2 3\n", "lone pair"},
        {"charmm.str", "set app\n", "goto end\n", "branches"},
        {"charmm.str", "nbxmod  5", "nbxmod  3", "NBXMOD"},
        {"charmm.str", "set app\n", "stream toppar/more.str\n", "Name each file"},
        {"amber.xml", "</Forces>", force("type='GBSAOBCForce'"), "'GBSAOBCForce'"},
        {"amber.xml", "</Forces>", force("type='DrudeForce'"), "'DrudeForce'"},
        {"amber.xml", "</Forces>", force("type='CustomExternalForce' energy='k*x^2'"),
         "'CustomExternalForce', with the energy 'k*x^2'"},
        {"amber.xml", "</Forces>", force("type='CustomNonbondedForce' energy='-c/r^4'"), "12-6-4"},
        {"amber.xml", "<Angle ", "<angle ", "the element 'angle'"},
        {"amber.xml", "<Constraint ", "<Constrain ", "the element 'Constrain'"},
        {"amber.xml", "method=\"4\"", "method=\"5\"", "LJPME"},
        {"amber.xml", "<ThreeParticleAverageSite", "<OutOfPlaneSite", "'OutOfPlaneSite'"},
        {"amber.xml", "</Constraints>", "<Constraint d='.15' p1='1' p2='4'/></Constraints>",
         "constrains only water and bonds to hydrogen"},
    });
}

TEST_CASE("a file that contradicts itself or the others is refused, with the cause") {
    check_refusals({
        {"charmm.psf", "HY1      HM ", "HY1      HQ ", "no NONBONDED entry for 'HQ'"},
        {"charmm.psf", "HY1      HM ", "HY1      HN ", "no entry for the types HN CM, of atoms 1 2"},
        {"charmm.psf", "bonds\n         1", "bonds\n        28", "atom 28 of 27"},
        {"charmm.psf", "12.0110", "-12.011", "atom 2 has a negative mass"},
        {"charmm.pdb", "ATOM     27", "REMARK   27", "has 26 atoms, but the topology has 27"},
        {"charmm.pdb", "90.00  90.00  90.00", "10.00  10.00  90.00", "no volume"},
        {"charmm.pdb", "CRYST1", "REMARK", "no cell"},
        {"charmm.str", "320.0", "320,0", "line 44: '320,0' is not a number"},
        {"amber.state", "<Position x=\"", "<Position x=\"nan\" was=\"", "not a finite number"},
    });
    const Samples samples;
    CHECK_THROWS_WITH(samples.load(replaced(kAmber, "amber.rst7", "absent.rst7")),
                      Mentions("absent.rst7: cannot be opened"));
    CHECK_THROWS_WITH(samples.load_with("amber.rst7", ""), Mentions("my.amber.rst7: is empty"));
    CHECK_THROWS_WITH(samples.load_with("amber.prmtop", samples.bytes("amber.rst7")),
                      Mentions("is not an Amber prmtop"));
    CHECK_THROWS_WITH(samples.load_with("amber.xml", samples.bytes("amber.state")),
                      Mentions("OpenMM System is needed"));
    CHECK_THROWS_WITH(samples.load_with("amber.rst7", "<soft_link>../../projects/p/f</soft_link>\n"),
                      Mentions("<copy_file/>"));

    CHECK_THROWS_WITH(samples.load_with("input", replaced_everywhere(kVersion3, '\n', "\r")),
                      Mentions("carriage return alone"));

    std::string packed(500, '\0');
    std::ifstream(SLOTWRAP_SOURCE_DIR "/tests/data/systems/tiny_amber/system.prmtop.gz", std::ios::binary)
        .read(packed.data(), 500);
    CHECK_THROWS_WITH(samples.load_with("amber.prmtop", packed), Mentions("my.amber.prmtop: is cut short"));
}

TEST_CASE("a file is read whole, and has one digest, wherever its chunks end") {
    const Samples samples;
    const std::string text(std::size_t{2} << 20, 'x');
    md::InputFile plain(samples.write("plain", text));
    CHECK((plain.read_bytes() == text));
    CHECK(plain.digest() == md::hash_bytes(text));
    for (const std::size_t blanks : {1, 1 << 20}) {
        md::InputFile padded(samples.write("padded", std::string(blanks, ' ') + text));
        CHECK(padded.read_bytes().size() == blanks + text.size());
        CHECK(padded.digest() == plain.digest());
    }
}

TEST_CASE("coordinates in another order than the topology's are refused") {
    const Samples samples;
    md::State state = samples.load(kAmber).state;
    std::ranges::shuffle(state.positions, std::mt19937(3));
    state.box = {{9, 0, 0}, {0, 9, 0}, {0, 0, 9}};
    samples.write("mixed.coor", md::coor_file(state));
    CHECK_THROWS_WITH(samples.load(kAmber + "bincoordinates mixed.coor\nboxsize 90 90 90\n"),
                      Mentions("mixed.coor") && Mentions("not in the topology's order"));
}

TEST_CASE("every format of coordinates gives the same state") {
    const Samples samples;
    const std::map<std::string, std::string> same_as = {{"amber.ncrst", "amber.rst7"},
                                                        {"amber.state", "amber.rst7"},
                                                        {"last.coor", "amber.rst7"},
                                                        {"charmm.crd", "charmm.pdb"}};
    for (const auto& [name, other] : same_as) {
        INFO(name);
        const md::State found = samples.load_sample(name).state;
        const md::State expected = samples.load_sample(other).state;
        CHECK(length(found.box.c - expected.box.c) < 1e-12);
        for (std::size_t atom = 0; atom < expected.positions.size(); ++atom) {
            CHECK(length(found.positions[atom] - expected.positions[atom]) < 1e-8);
            CHECK(length(found.velocities[atom] - expected.velocities[atom]) < 1e-6);
        }
    }
}

TEST_CASE("a psf may give its atom types by number") {
    const Samples samples;
    const std::string psf =
        replaced(replaced(samples.bytes("charmm.psf"), "CAY      CM", "CAY       4"), "HY1      HM", "HY1       1");
    CHECK(fingerprint(samples.load_with("charmm.psf", psf)) == fingerprint(samples.load(kCharmm)));
}

TEST_CASE("a later parameter file replaces an earlier one's entries") {
    const Samples samples;
    samples.write("more.prm", "* More\n*\nDIHEDRALS\nCG NA CO CM 7.0 4 0.0\nEND\n");
    std::vector<int> periodicities;
    for (const md::Torsion& term : samples.load(kCharmm + "parameters more.prm\n").topology.proper_torsions) {
        if (term.atoms == std::array{1, 4, 6, 8}) periodicities.push_back(term.periodicity);
    }
    CHECK(periodicities == std::vector{4});
}

TEST_CASE("a parameter file may be empty, as some of CHARMM-GUI's are") {
    const Samples samples;
    samples.write("unused.str", "");
    const md::Input input = samples.load(kCharmm + "parameters unused.str\n");
    CHECK(fingerprint(input) == fingerprint(samples.load(kCharmm)));
    CHECK_THAT(input.notes.at(0), Mentions("unused.str is empty"));
}

TEST_CASE("what follows a stream file's RETURN is not read, unless it is another file") {
    const Samples samples;
    const std::string bond = "BONDS\nCM CO 1.0 1.49\nEND\n";
    const auto with = [&](const std::string& tail) {
        return fingerprint(samples.load_with("charmm.str", samples.bytes("charmm.str") + tail));
    };
    CHECK(with("goto notes\n" + bond) == with(""));
    CHECK(with("* Joined on\n*\n" + bond) != with(""));
}

TEST_CASE("a PDB is read past 99,999 atoms, however its numbers overflow") {
    const std::map<std::string, int> residue_of = {
        {"ATOM  *****  OH2 TIP3W9999 ", 9999},    {"ATOM  186a0  OH2 TIP3W271a ", 10000},
        {"ATOM  A0000  OH2 TIP3WA000 ", 10000},   {"ATOM      0  OH2 TIP3W   0 ", 0},
        {"ATOM  00000  OH2 TIP3W33333", 33333},   {"ATOM 100000  OH2 TIP3W**** ", 10000},
        {"ATOM  100000  OH2 TIP3W33333 ", 33333}, {"HETATM1000000  OH2 TIP3W333333 ", 333333}};
    const Samples samples;
    for (const auto& [start, residue] : residue_of) {
        INFO(start);
        const std::string end = "   -112.345-100.500   7.250  1.00  0.00      SOLV\n";
        md::InputFile file(samples.write("large.pdb", fmt::format("ATOM  99999  H2  TIP3W9999 {0}{1}{0}", end, start)));
        const md::Coordinates coordinates = md::read_pdb(file);
        CHECK(length(coordinates.positions.at(1) - md::Vec3{-11.2345, -10.05, 0.725}) < 1e-12);
        const md::AtomLabel& label = coordinates.labels.at(1);
        CHECK(fmt::format("{} {} {} {}", label.name.view(), label.residue_name.view(), label.chain,
                          label.segment.view()) == "OH2 TIP3 W SOLV");
        CHECK(label.residue_id == residue);
    }
}

TEST_CASE("a reduced cell leans by at most half an edge, and is the same lattice") {
    std::mt19937 random(4);
    std::uniform_real_distribution<double> edge(2, 9);
    std::uniform_real_distribution<double> angle(62, 116);
    for (int trial = 0; trial < 200; ++trial) {
        const md::Box given = md::cell_from_angles({edge(random), edge(random), edge(random)},
                                                   {angle(random), angle(random), angle(random)});
        const md::Box box = md::reduced_cell(given);
        CHECK(std::max({std::abs(box.b.x / box.a.x), std::abs(box.c.x / box.a.x), std::abs(box.c.y / box.b.y)}) <
              0.50001);
        for (const md::Vec3& side : {given.a, given.b, given.c}) {
            CHECK(length(side - nearest_lattice_vector(side, box, box.inverse_diagonal())) < 1e-9);
        }
    }
}
