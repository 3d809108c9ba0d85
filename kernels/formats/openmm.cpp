#include "kernels/formats/openmm.h"

#include <fmt/core.h>

#include <cmath>

#include "kernels/formats/openmm_pairs.h"
#include "kernels/formats/text.h"
#include "kernels/formats/xml.h"
#include "kernels/physics/bonded.h"
#include "kernels/system/errors.h"
#include "kernels/system/molecules.h"
#include "kernels/system/units.h"

namespace md {
namespace {

void require_root(const XmlTag& tag, std::string_view type) {
    if (tag.depth() == 0 && tag.find("type").value_or(tag.name()) != type) {
        tag.fail(
            fmt::format("holds {}, where an OpenMM {} is needed", quote(tag.find("type").value_or(tag.name())), type));
    }
}

// Reads the tag if it is one of the cell's edges.
void read_edge(const XmlTag& tag, std::optional<Box>& box) {
    if (tag.depth() != 2 || (tag.name() != "A" && tag.name() != "B" && tag.name() != "C")) return;
    if (!box) box = Box{};
    (tag.name() == "A" ? box->a : tag.name() == "B" ? box->b : box->c) = tag.vector();
}

[[noreturn]] void refuse(const XmlTag& tag, std::string_view what) {
    tag.fail(fmt::format("slotmd does not implement {}", what));
}

// For the items of a list. One that is misspelt or damaged would drop its term unseen.
void require_known(const XmlTag& tag) {
    constexpr std::string_view kKnown[] = {
        "Exception", "Particle", "Torsion",   "Exclusion", "Angle",  "Constraint",       "Bond", "Energy", "Value",
        "Values",    "Map",      "Parameter", "Function",  "Offset", "InteractionGroup", "A",    "B",      "C"};
    if (std::ranges::find(kKnown, tag.name()) == std::end(kKnown)) refuse(tag, "the element " + quote(tag.name()));
}

// Without blanks or a last semicolon, and with "pi" for its digits and no definition of it.
std::string tidy_expression(std::string_view expression) {
    std::string text(expression);
    std::erase_if(text, is_blank);
    for (std::size_t at = text.find("3.14159"); at != std::string::npos; at = text.find("3.14159", at)) {
        text.replace(at, text.find_first_not_of("0123456789", at + 2) - at, "pi");
    }
    while (text.ends_with(';')) text.pop_back();
    if (text.ends_with(";pi=pi")) text.resize(text.size() - 6);
    return text;
}

bool is_harmonic_torsion(const std::string& energy) {
    return energy == "k*(theta-theta0)^2" || energy == "k*min(dtheta,2*pi-dtheta)^2;dtheta=abs(theta-theta0)" ||
           energy == "k*dtheta_torus^2;dtheta_torus=dtheta-floor(dtheta/(2*pi)+0.5)*(2*pi);dtheta=theta-theta0";
}

// OpenMM files Urey-Bradley terms among the bonds, and impropers among the torsions.
void sort_out_terms(Topology& topology) {
    constexpr double kSmallestOpenAngle = 75 * kDegree;  // below this, the ends are a bond of a three-ring
    std::vector<std::array<int, 2>> ends;
    for (const auto& [atoms, k, rest] : topology.angles) {
        if (rest > kSmallestOpenAngle) ends.push_back({atoms[0], atoms[2]});
    }
    sort_pairs(ends);
    const IndexLists across = partners(topology.size(), ends);
    const auto span_an_angle = [&](int i, int j) { return std::ranges::binary_search(across[i], j); };
    const auto move_if = [](auto& from, auto& to, const auto& belongs) {
        std::ranges::copy_if(from, std::back_inserter(to), belongs);
        std::erase_if(from, belongs);
    };
    move_if(topology.bonds, topology.urey_bradleys,
            [&](const Harmonic<2>& bond) { return span_an_angle(bond.atoms[0], bond.atoms[1]); });
    // Any two of an improper's outer atoms span an angle. A proper's neighbours are bonded, and so do not.
    move_if(topology.proper_torsions, topology.improper_torsions, [&](const Torsion& torsion) {
        const auto& [i, j, k, l] = torsion.atoms;
        return span_an_angle(i, j) || span_an_angle(j, k) || span_an_angle(k, l);
    });
}

class SystemReader {
public:
    Structure read(InputFile& file) && {
        read_xml(file, [this](const XmlTag& tag) { visit(tag); });
        if (topology_.size() == 0) file.fail("has no particles");
        blaming(file.name(), [this] {
            merge_pair_forces(pairs_, structure_);
            for (CorrectionMap& map : topology_.maps) recentre(map);
        });
        sort_out_terms(topology_);
        return std::move(structure_);
    }

private:
    using Visitor = void (SystemReader::*)(const XmlTag&);

    void visit(const XmlTag& tag) {
        require_root(tag, "System");
        if (tag.depth() == 1) {
            in_forces_ = tag.name() == "Forces";
            visitor_ = &SystemReader::visit_particles_and_constraints;
        } else if (in_forces_ && tag.depth() == 2) {
            start_force(tag);
        } else if (tag.depth() > 1) {
            if (tag.depth() != 3) require_known(tag);
            (this->*visitor_)(tag);
        }
    }

    template <int N>
    std::array<int, N> atoms_of(const XmlTag& tag, char letter = 'p') const {
        std::array<int, N> atoms{};
        for (int k = 0; k < N; ++k) {
            const char attribute[] = {letter, static_cast<char>('1' + k)};
            atoms[k] = tag.index({attribute, 2}, topology_.size());
        }
        return atoms;
    }

    void visit_particles_and_constraints(const XmlTag& tag) {
        read_edge(tag, structure_.box);
        if (tag.name() == "Particle") {
            if (topology_.size() == kMaxAtoms) tag.fail(fmt::format("has more than the limit of {} atoms", kMaxAtoms));
            topology_.masses.push_back(tag.real("mass"));
        } else if (tag.name() == "Constraint") {
            structure_.constraints.push_back({atoms_of<2>(tag), tag.real("d")});
        } else if (tag.depth() == 3 && topology_.size() > 0) {
            read_site(tag);
        }
    }

    // Its parents may come later in the file, so they are checked along with the water that they belong to.
    void read_site(const XmlTag& tag) {
        WaterSite site{topology_.size() - 1, {}};
        const auto is = [&](std::string_view attribute, double value) {
            return std::abs(tag.real(attribute) - value) < 1e-6;
        };
        if (tag.name() == "ThreeParticleAverageSite" && is("w3", tag.real("w2")) && is("w1", 1 - 2 * tag.real("w2"))) {
            site.weight = tag.real("w2");
        } else if (tag.name() == "LocalCoordinatesSite" && tag.find("p3") && !tag.find("p4") && is("wo1", 1) &&
                   is("wo2", 0) && is("wx1", -1) && is("wx2", 0.5) && is("pos2", 0) && is("pos3", 0)) {
            site.distance = tag.real("pos1");
        } else {
            refuse(tag, fmt::format("this {}: the only virtual site is that of four-point water", quote(tag.name())));
        }
        site.parents = {tag.index("p1", kMaxAtoms), tag.index("p2", kMaxAtoms), tag.index("p3", kMaxAtoms)};
        structure_.sites.push_back(site);
    }

    void start_force(const XmlTag& tag) {
        const std::string_view type = tag.text("type");
        parameter_names_.clear();
        visitor_ = &SystemReader::visit_nothing;
        if (type == "HarmonicBondForce") {
            visitor_ = &SystemReader::visit_bond;
        } else if (type == "HarmonicAngleForce") {
            visitor_ = &SystemReader::visit_angle;
        } else if (type == "PeriodicTorsionForce") {
            visitor_ = &SystemReader::visit_torsion;
        } else if (type == "CMAPTorsionForce") {
            first_map_ = static_cast<int>(topology_.maps.size());
            visitor_ = &SystemReader::visit_map;
        } else if (type == "NonbondedForce") {
            start_nonbonded(tag);
        } else if (type.starts_with("Custom") && tag.find("energy")) {
            start_custom(tag, type, tidy_expression(tag.text("energy")));
        } else if (type.starts_with("MonteCarlo") && type.ends_with("Barostat")) {
            read_barostat(tag, type);
        } else if (type == "CMMotionRemover") {
            structure_.holds_centre = true;
        } else {
            refuse(tag, "the force " + quote(type));
        }
    }

    static PairSettings read_pair_settings(const XmlTag& tag, std::string_view correction) {
        PairSettings settings{tag.real("cutoff"), std::nullopt, tag.flag(correction, false)};
        if (tag.flag("useSwitchingFunction", false)) settings.switch_start = tag.real("switchingDistance");
        return settings;
    }

    void start_nonbonded(const XmlTag& tag) {
        constexpr std::array<std::string_view, 6> kMethods = {
            "NoCutoff", "CutoffNonPeriodic", "CutoffPeriodic", "Ewald", "PME", "LJPME"};
        const std::string_view method = kMethods.at(tag.index("method", kMethods.size()));
        if (method != "PME" && method != "Ewald") refuse(tag, fmt::format("the nonbonded method {}: use PME", method));
        if (pairs_.settings) refuse(tag, "a second NonbondedForce");
        if (!tag.flag("includeDirectSpace", true)) refuse(tag, "a NonbondedForce without its direct space");
        pairs_.settings = read_pair_settings(tag, "dispersionCorrection");
        visitor_ = &SystemReader::visit_nonbonded;
    }

    void start_custom(const XmlTag& tag, std::string_view type, const std::string& energy) {
        constexpr std::string_view kLjBond = "*epsilon*((sigma/r)^12-(sigma/r)^6)";
        const bool a_is_root = energy == "(a/r6)^2-b/r6;r6=r^6;a=acoef(type1,type2);b=bcoef(type1,type2)" ||
                               energy == "(a/r6)^2-b/r6;r6=r2*r2*r2;r2=r^2;a=acoef(type1,type2);b=bcoef(type1,type2)";
        const bool is_table = a_is_root || energy == "acoef(type1,type2)/r^12-bcoef(type1,type2)/r^6";
        const std::optional<double> factor =
            energy.ends_with(kLjBond) ? to_real(energy.substr(0, energy.size() - kLjBond.size())) : std::nullopt;
        if (type == "CustomTorsionForce" && is_harmonic_torsion(energy)) {
            visitor_ = &SystemReader::visit_harmonic_torsion;
        } else if (type == "CustomBondForce" && factor) {
            lj_bond_scale_ = *factor / 4;
            visitor_ = &SystemReader::visit_lj_bond;
        } else if (type == "CustomNonbondedForce" && is_table && !pairs_.table && tag.text("method") == "2") {
            pairs_.table = {read_pair_settings(tag, "useLongRangeCorrection"), a_is_root, 0, {}, {}, {}, {}};
            visitor_ = &SystemReader::visit_lj_table;
        } else if (energy.find("c/r^4") != std::string::npos) {
            refuse(tag, fmt::format("the 12-6-4 potential in this {}", type));
        } else {
            refuse(tag, fmt::format("this {}, with the energy {}", quote(type), quote(energy)));
        }
    }

    void read_barostat(const XmlTag& tag, std::string_view type) {
        if (structure_.barostat) refuse(tag, "a second barostat");
        OwnBarostat barostat;
        if (type == "MonteCarloAnisotropicBarostat") {
            barostat.pressure = tag.real("pressurez");
            barostat.anisotropic = tag.flag("scalex", true);
            barostat.constant_area = !barostat.anisotropic;
            const bool even = tag.real("pressurex") == barostat.pressure && tag.real("pressurey") == barostat.pressure;
            if (!tag.flag("scalez", true) || tag.flag("scaley", true) != barostat.anisotropic ||
                (barostat.anisotropic && !even)) {
                refuse(tag, "a MonteCarloAnisotropicBarostat with these axes or unequal pressures");
            }
        } else if (type == "MonteCarloMembraneBarostat") {
            if (tag.real("surfaceTension") != 0 || tag.text("zmode") != "0") {
                refuse(tag, "a MonteCarloMembraneBarostat with a surface tension, or with z not free");
            }
            barostat.pressure = tag.real("pressure");
            barostat.anisotropic = tag.index("xymode", 2) == 1;
            barostat.constant_ratio = !barostat.anisotropic;
        } else if (type == "MonteCarloBarostat") {
            barostat.pressure = tag.real("pressure");
        } else {
            refuse(tag, "the force " + quote(type));
        }
        barostat.temperature = tag.real("temperature");
        if (barostat.temperature <= 0) tag.fail("the barostat's temperature is not above 0");
        if (tag.real("frequency") != 0) structure_.barostat = barostat;
    }

    void visit_nothing(const XmlTag&) {}

    void visit_bond(const XmlTag& tag) {
        if (tag.name() == "Bond") topology_.bonds.push_back({atoms_of<2>(tag), tag.real("k"), tag.real("d")});
    }

    void visit_angle(const XmlTag& tag) {
        if (tag.name() == "Angle") topology_.angles.push_back({atoms_of<3>(tag), tag.real("k"), tag.real("a")});
    }

    void visit_torsion(const XmlTag& tag) {
        if (tag.name() != "Torsion") return;
        topology_.proper_torsions.push_back(
            {atoms_of<4>(tag), tag.index("periodicity", kMaxPeriodicity + 1), tag.real("k"), tag.real("phase")});
    }

    void visit_map(const XmlTag& tag) {
        if (tag.name() == "Map") {
            topology_.maps.push_back({tag.index("size", kMaxMapSize + 1), {}});
        } else if (tag.name() == "Energy" && !topology_.maps.empty()) {
            topology_.maps.back().energy.push_back(tag.real("e"));
        } else if (tag.name() == "Torsion") {
            MappedTorsions term{{}, first_map_ + tag.index("map", topology_.maps.size() - first_map_)};
            std::ranges::copy(atoms_of<4>(tag, 'a'), term.atoms.begin());
            std::ranges::copy(atoms_of<4>(tag, 'b'), term.atoms.begin() + 4);
            topology_.mapped_torsions.push_back(term);
        }
    }

    // OpenMM's maps start at 0 and run fastest along phi.
    static void recentre(CorrectionMap& map) {
        const int size = map.size;
        if (size < 2 || size % 2 != 0 || std::ssize(map.energy) != size * size) {
            throw InputError(fmt::format("a CMAP has size {} and {} energies; an even size is needed, and its square",
                                         size, map.energy.size()));
        }
        const std::vector<double> given = map.energy;
        for (int k = 0; k < size * size; ++k) {
            map.energy[k] = given[(k / size + size / 2) % size + (k + size / 2) % size * size];
        }
    }

    void add_scaled_pair(const std::array<int, 2>& atoms, double charge_product, double sigma, double epsilon) {
        const double sigma6 = sigma * sigma * sigma * (sigma * sigma * sigma);
        if (charge_product == 0 && epsilon == 0) return;
        topology_.scaled_pairs.push_back({atoms, charge_product, 4 * epsilon * sigma6, 4 * epsilon * sigma6 * sigma6});
    }

    void visit_nonbonded(const XmlTag& tag) {
        if (tag.name() == "Particle") {
            topology_.charges.push_back(tag.real("q"));
            pairs_.sigma_epsilon.push_back({tag.real("sig"), tag.real("eps")});
            if (pairs_.sigma_epsilon.back()[1] < 0) tag.fail("eps is negative");
        } else if (tag.name() == "Exception") {
            topology_.exclusions.push_back(atoms_of<2>(tag));
            add_scaled_pair(topology_.exclusions.back(), tag.real("q"), tag.real("sig"), tag.real("eps"));
        } else if (tag.name() == "Offset") {
            refuse(tag, "parameter offsets in a NonbondedForce");
        }
    }

    // A custom force lists its terms' parameters by name, then gives them by number.
    double parameter(const XmlTag& tag, std::string_view name) const {
        const auto found = std::ranges::find(parameter_names_, name);
        if (found == parameter_names_.end())
            refuse(tag, fmt::format("a custom force whose terms do not each give {}", name));
        return tag.real("param" + std::to_string(found - parameter_names_.begin() + 1));
    }

    void note_parameter(const XmlTag& tag) {
        if (tag.name() == "Parameter" && !tag.find("default")) parameter_names_.emplace_back(tag.text("name"));
    }

    void visit_harmonic_torsion(const XmlTag& tag) {
        if (tag.name() != "Torsion") return note_parameter(tag);
        topology_.harmonic_impropers.push_back({atoms_of<4>(tag), 2 * parameter(tag, "k"), parameter(tag, "theta0")});
    }

    void visit_lj_bond(const XmlTag& tag) {
        if (tag.name() != "Bond") return note_parameter(tag);
        add_scaled_pair(atoms_of<2>(tag), 0, parameter(tag, "sigma"), lj_bond_scale_ * parameter(tag, "epsilon"));
    }

    void visit_lj_table(const XmlTag& tag) {
        OpenmmPairs::Table& table = *pairs_.table;
        if (tag.name() == "Particle") {
            table.types.push_back(tag.index("param1", kMaxLjTypes));
        } else if (tag.name() == "Exclusion") {
            table.exclusions.push_back(atoms_of<2>(tag));
        } else if (tag.name() == "Function") {
            if (tag.text("type") != "Discrete2DFunction" ||
                (tag.text("name") != "acoef" && tag.text("name") != "bcoef")) {
                refuse(tag, "the tabulated function " + quote(tag.text("name")));
            }
            table.size = tag.index("xsize", kMaxLjTypes + 1);
            in_acoef_ = tag.text("name") == "acoef";
        } else if (tag.name() == "Value") {
            (in_acoef_ ? table.a : table.b).push_back(tag.real("v"));
        } else if (tag.name() == "InteractionGroup") {
            refuse(tag, "interaction groups in a CustomNonbondedForce");
        }
    }

    Structure structure_;
    Topology& topology_ = structure_.topology;
    OpenmmPairs pairs_;

    // Where in the file we are.
    Visitor visitor_ = &SystemReader::visit_nothing;
    bool in_forces_ = false, in_acoef_ = false;
    int first_map_ = 0;
    double lj_bond_scale_ = 1;
    std::vector<std::string> parameter_names_;
};

}  // namespace

Structure read_openmm_system(InputFile& file) { return SystemReader().read(file); }

Coordinates read_openmm_state(InputFile& file) {
    Coordinates state;
    read_xml(file, [&](const XmlTag& tag) {
        require_root(tag, "State");
        read_edge(tag, state.box);
        if (tag.name() != "Position" && tag.name() != "Velocity") return;
        std::vector<Vec3>& vectors = tag.name() == "Position" ? state.positions : state.velocities;
        if (vectors.size() == kMaxAtoms) tag.fail(fmt::format("has more than the limit of {} atoms", kMaxAtoms));
        vectors.push_back(tag.vector());
    });
    return state;
}

}  // namespace md
