// Bonded terms, 1-4 pairs and excluded pairs, a thread for each.
#pragma once

#include "kernels/cuda/device/restraints.cuh"

namespace md::cuda {

// With molecules whole, modulo four edges. In a thin cell, an excluded partner need not be the image nearest by edges.
MD_DEVICE Vector<std::uint32_t> unwrap_position(const Position& position) {
    return position.fraction +
           Vector<std::uint32_t>{position.image_a, position.image_b, position.image_c} * (1U << kEdgeBits);
}

// If `warp_index` is among the warps of this kind of term, runs formula(term, x, force), which returns the energy,
// with `x` measured from the term's first atom.
template <OutputKind Output, class Item, class Formula>
MD_DEVICE void apply_formula(const Atoms& atoms, const Terms<Item>& terms, Term energy_term, int warp_index,
                             ForceSums& sums, Formula formula) {
    constexpr int kAtoms = std::extent_v<decltype(Item::atoms)>;
    if (warp_index < 0 || warp_index >= terms.get_warp_count()) return;
    const int index = warp_index * kWarpSize + get_lane_index();
    float energy = 0;
    if (index < terms.count) {
        const Item& term = terms.terms[index];
        const Cell<float> cell = atoms.geometry->cell;
        Position positions[kAtoms];
        Float3 x[kAtoms] = {}, force[kAtoms];
        MD_UNROLL
        for (int k = 0; k < kAtoms; ++k) {
            positions[k] = load_constant(atoms.positions + term.atoms[k]);
            if (k > 0) x[k] = get_displacement(cell, unwrap_position(positions[k]) - unwrap_position(positions[0]));
        }
        energy = formula(term, x, force);
        if constexpr (Output == OutputKind::kForces) {
            MD_UNROLL
            for (int k = 0; k < kAtoms; ++k) sums.add(positions[k].main_slot, force[k]);
        }
    }
    if constexpr (Output == OutputKind::kEnergy) add_energy(atoms, energy_term, energy);
}

// The slowest kinds come first, so that they start first.
template <OutputKind Output>
MD_DEVICE void compute_bonded(const ShortRangeArguments& arguments, int warp_index, ForceSums& sums) {
    const BondedTerms& bonded = arguments.bonded;
    if (warp_index < bonded.restraints.count)
        return apply_restraint<Output>(arguments.atoms, bonded.restraints, warp_index, sums);
    warp_index -= bonded.restraints.count;

    const auto apply_next = [&](const auto& terms, Term energy_term, auto formula) {
        apply_formula<Output>(arguments.atoms, terms, energy_term, warp_index, sums, formula);
        warp_index -= terms.get_warp_count();
    };
    const auto torsion = [](const TorsionTerm& term, auto& x, auto& force) {
        return periodic_torsion(x, term.coefficients, term.harmonics, force);
    };
    const auto bond = [](const HarmonicTerm<2>& term, auto& x, auto& force) {
        return harmonic_bond(x, term.k, term.rest, force);
    };
    const auto make_scaled_pair = [](Term energy_term) {
        return [energy_term](const ScaledPairTerm& term, auto& x, auto& force) {
            float lj, coulomb;
            scaled_pair(x, term.charges, term.c6, term.c12, force, lj, coulomb);
            return energy_term == kLj14 ? lj : coulomb;
        };
    };

    apply_next(bonded.maps, kCmap, [](const MapTerm& term, auto& x, auto& force) {
        return correction_map(x, term.patches, term.size, force);
    });
    apply_next(bonded.propers, kProperTorsion, torsion);
    apply_next(bonded.impropers, kImproperTorsion, torsion);
    apply_next(bonded.harmonic_impropers, kHarmonicImproper, [](const HarmonicTerm<4>& term, auto& x, auto& force) {
        return harmonic_torsion(x, term.k, term.rest, force);
    });
    apply_next(bonded.angles, kAngle, [](const HarmonicTerm<3>& term, auto& x, auto& force) {
        return harmonic_angle(x, term.k, term.rest, force);
    });
    apply_next(bonded.bonds, kBond, bond);
    apply_next(bonded.urey_bradleys, kUreyBradley, bond);
    if constexpr (Output == OutputKind::kEnergy) {
        apply_formula<Output>(arguments.atoms, bonded.scaled_pairs, kCoulomb14, warp_index, sums,
                              make_scaled_pair(kCoulomb14));
    }
    apply_next(bonded.scaled_pairs, kLj14, make_scaled_pair(kLj14));
    apply_next(bonded.excluded_pairs, kCoulomb, [&](const ExcludedPairTerm& term, auto& x, auto& force) {
        const PairTerm<float> unit = excluded_coulomb<kLongSplit>(arguments.split, dot(x[1], x[1]));
        force[1] = x[1] * (term.charges * unit.force_over_r);
        force[0] = -force[1];
        return term.charges * unit.energy;
    });
}

}  // namespace md::cuda
