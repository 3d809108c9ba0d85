#include "kernels/reference/force_field.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/reference/mesh.h"
#include "kernels/reference/rigid_groups.h"
#include "kernels/system/errors.h"

namespace md {
namespace {

// Cuts the cell into slices along each edge, none thinner than `reach`, so that close atoms lie in adjoining bins.
class Bins {
public:
    Bins(const State& state, double reach) {
        const ReciprocalCell<double> reciprocal = reciprocal_of(state.box);
        const Vec3 thickness = {1 / length(reciprocal.a), 1 / length(reciprocal.b), 1 / length(reciprocal.c)};
        for (int edge = 0; edge < 3; ++edge) {
            slices_[edge] = static_cast<int>(std::clamp(thickness[edge] / reach, 1.0, kMostSlices));
        }
        members_.resize(slices_.x * slices_.y * slices_.z);
        for (int atom = 0; atom < std::ssize(state.positions); ++atom) {
            const Vec3 fraction = reciprocal.fraction(state.positions[atom]);
            Vector<int> place{};
            for (int edge = 0; edge < 3; ++edge) {
                if (!std::isfinite(fraction[edge])) throw Unstable("a position is not a finite number");
                place[edge] = static_cast<int>((fraction[edge] - std::floor(fraction[edge])) * slices_[edge]);
            }
            members_[index(place)].push_back(atom);
        }
    }

    // Calls visit(i, j) once for each i < j in the same or adjoining bins.
    template <class Visit>
    void for_each_pair(Visit visit) const {
        for (int bin = 0; bin < std::ssize(members_); ++bin) {
            if (members_[bin].empty()) continue;
            for (const int other : adjoining(bin)) {
                for (const int j : members_[other]) {
                    for (const int i : members_[bin]) {
                        if (i >= j) break;
                        visit(i, j);
                    }
                }
            }
        }
    }

private:
    static constexpr double kMostSlices = 64;

    int index(Vector<int> place) const {
        for (int edge = 0; edge < 3; ++edge) place[edge] = (place[edge] + slices_[edge]) % slices_[edge];
        return (place.x * slices_.y + place.y) * slices_.z + place.z;
    }

    std::set<int> adjoining(int bin) const {
        const Vector<int> place = {bin / slices_.z / slices_.y, bin / slices_.z % slices_.y, bin % slices_.z};
        std::set<int> bins;
        for (int n = 0; n < 27; ++n) bins.insert(index(place + Vector<int>{n / 9 - 1, n / 3 % 3 - 1, n % 3 - 1}));
        return bins;
    }

    Vector<int> slices_{};
    std::vector<std::vector<int>> members_;
};

// formula(term, positions, forces) sets one term's forces and returns its energy.
template <class Terms, class Formula>
double add_terms(const Terms& terms, const State& state, std::vector<Vec3>& forces, Formula formula) {
    double energy = 0;
    for (const auto& term : terms) {
        Vec3 force[std::tuple_size_v<decltype(term.atoms)>];
        energy += formula(term, Gathered(state.positions, term.atoms).values, force);
        for (std::size_t k = 0; k < term.atoms.size(); ++k) forces[term.atoms[k]] += force[k];
    }
    return energy;
}

void add_pair(Evaluation& sum, Term term, int i, int j, const Vec3& d, const PairTerm<double>& pair, double scale) {
    sum.energies[term] += scale * pair.energy;
    sum.forces[i] += d * (scale * pair.force_over_r);
    sum.forces[j] -= d * (scale * pair.force_over_r);
}

void move_forces_off_sites(const Waters& waters, std::vector<Vec3>& forces) {
    for (const auto& [atoms, site] : waters.molecules) {
        if (site < 0) return;
        Gathered force(forces, atoms);
        share_site_force(forces[site], waters.site_weight, force.values);
        force.put_back(forces, atoms);
        forces[site] = {};
    }
}

}  // namespace

ReferenceForceField::ReferenceForceField(const Topology& topology, const Physics& physics, const Method& method)
    : topology_(topology),
      physics_(physics),
      coulomb_cutoff_(method.coulomb_cutoff),
      plan_(plan_ewald<double>(topology, method)),
      dispersion_(dispersion_coefficient(topology, physics)),
      excluded_(partners(topology.size(), topology.exclusions)),
      proper_torsions_(merge_torsions(topology.proper_torsions)),
      improper_torsions_(merge_torsions(topology.improper_torsions)) {
    for (const CorrectionMap& map : topology.maps) patches_.push_back(bicubic_patches(map));
}

Evaluation ReferenceForceField::evaluate(const State& state, double mesh_weight) const {
    Evaluation sum;
    sum.forces.resize(topology_.size());
    add_pairs(state, sum);
    add_excluded_pairs(state, sum);
    add_bonded(state, sum);
    add_restraints(state, sum);
    if (mesh_weight != 0) {
        sum.energies[kCoulomb] += add_mesh_forces(plan_, topology_.charges, state, mesh_weight, sum.forces);
    }
    sum.energies[kCoulomb] += plan_.constant_energy(state.box.volume());
    sum.energies[kDispersionCorrection] = dispersion_ / state.box.volume();
    move_forces_off_sites(topology_.waters, sum.forces);
    return sum;
}

void ReferenceForceField::add_bonded(const State& state, Evaluation& sum) const {
    const auto add = [&](Term term, const auto& terms, auto formula) {
        sum.energies[term] = add_terms(terms, state, sum.forces, formula);
    };
    const auto bond = [](const auto& t, const auto& x, auto& f) { return harmonic_bond(x, t.k, t.rest, f); };
    const auto torsion = [](const auto& t, const auto& x, auto& f) {
        return periodic_torsion(x, t.coefficients, t.harmonics, f);
    };
    add(kBond, topology_.bonds, bond);
    add(kUreyBradley, topology_.urey_bradleys, bond);
    add(kAngle, topology_.angles,
        [](const auto& t, const auto& x, auto& f) { return harmonic_angle(x, t.k, t.rest, f); });
    add(kProperTorsion, proper_torsions_, torsion);
    add(kImproperTorsion, improper_torsions_, torsion);
    add(kHarmonicImproper, topology_.harmonic_impropers,
        [](const auto& t, const auto& x, auto& f) { return harmonic_torsion(x, t.k, t.rest, f); });
    add(kCmap, topology_.mapped_torsions, [&](const auto& t, const auto& x, auto& f) {
        return correction_map(x, patches_[t.map].data(), topology_.maps[t.map].size, f);
    });
    add(kLj14, topology_.scaled_pairs, [&](const auto& t, const auto& x, auto& f) {
        double lj = 0;
        double coulomb = 0;
        scaled_pair(x, kCoulombConstant * t.charge_product, t.c6, t.c12, f, lj, coulomb);
        sum.energies[kCoulomb14] += coulomb;
        return lj;
    });
}

void ReferenceForceField::add_restraints(const State& state, Evaluation& sum) const {
    for (const Restraint& restraint : topology_.restraints) {
        Vec3 offset = -restraint.centre;
        for (const auto& [atom, weight] : restraint.members) offset += state.unwrapped(atom) * weight;
        const double k = force_constant_at(topology_.schedules[restraint.schedule], state.step);
        Vec3 force{};
        sum.energies[kRestraint] += flat_bottom_restraint(offset, restraint.half_width, restraint.axes, k, force);
        for (const auto& [atom, weight] : restraint.members) sum.forces[atom] += force * weight;
    }
}

PairTerm<double> ReferenceForceField::lj_between(int i, int j, double r2) const {
    const int pair = topology_.lj_types[i] * topology_.lj.types + topology_.lj_types[j];
    return lennard_jones(1 / r2, topology_.lj.c6[pair], topology_.lj.c12[pair],
                         lj_switch<double>(physics_).at(std::sqrt(r2)));
}

// A short split's unused coefficients are zero, so the long polynomial serves for both.
void ReferenceForceField::add_pairs(const State& state, Evaluation& sum) const {
    const Vec3 inverse_diagonal = state.box.inverse_diagonal();
    const double reach = std::max(physics_.cutoff, coulomb_cutoff_);
    Bins(state, reach).for_each_pair([&](int i, int j) {
        Vec3 d = state.positions[i] - state.positions[j];
        d -= nearest_lattice_vector(d, state.box, inverse_diagonal);
        const double r2 = dot(d, d);
        if (r2 >= reach * reach || std::ranges::count(excluded_[i], j) > 0) return;
        if (r2 < physics_.cutoff * physics_.cutoff) add_pair(sum, kLj, i, j, d, lj_between(i, j, r2), 1);
        if (r2 < plan_.split.cutoff2) {
            add_pair(sum, kCoulomb, i, j, d, short_range_coulomb<kLongSplit>(plan_.split, r2),
                     kCoulombConstant * topology_.charges[i] * topology_.charges[j]);
        }
    });
}

void ReferenceForceField::add_excluded_pairs(const State& state, Evaluation& sum) const {
    for (const auto& [i, j] : topology_.exclusions) {
        const Vec3 d = state.positions[i] - state.positions[j];
        add_pair(sum, kCoulomb, i, j, d, excluded_coulomb<kLongSplit>(plan_.split, dot(d, d)),
                 kCoulombConstant * topology_.charges[i] * topology_.charges[j]);
    }
}

}  // namespace md
