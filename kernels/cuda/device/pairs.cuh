// Pair terms. A warp holds a cluster in registers, and each lane takes one neighbor at a time against all of it. So
// the inner loop has no shuffle and no shared memory, and the cluster's forces are summed across the warp only once.
#pragma once

#include "kernels/cuda/device/force_sums.cuh"
#include "kernels/cuda/device/lists.cuh"

namespace md::cuda {

// A potential converts each cluster atom's parameter once, and then gives the term for each pair.
template <int SplitTerms>
struct CoulombPotential {
    static constexpr Term kTerm = kCoulomb;
    using Parameter = float;

    static MD_DEVICE Parameter convert(const ShortRangeArguments&, float charge) {
        return float(kCoulombConstant) * charge;
    }

    template <OutputKind>
    static MD_DEVICE PairTerm<float> get_term(const ShortRangeArguments& arguments, Parameter member_parameter,
                                              float neighbor_parameter, float r2, bool is_listed) {
        const PairTerm<float> unit =
            short_range_coulomb<SplitTerms>(arguments.split, is_listed ? r2 : arguments.split.cutoff2);
        return {member_parameter * neighbor_parameter * unit.force_over_r,
                member_parameter * neighbor_parameter * unit.energy};
    }
};

template <bool HasSwitch>
struct LjPotential {
    static constexpr Term kTerm = kLj;
    using Parameter = unsigned;  // the offset of its row in the table

    static MD_DEVICE Parameter convert(const ShortRangeArguments& arguments, float type) {
        return __float_as_uint(type) * arguments.pairs.lj_type_count;
    }

    template <OutputKind Output>
    static MD_DEVICE PairTerm<float> get_term(const ShortRangeArguments& arguments, Parameter member_parameter,
                                              float neighbor_parameter, float r2, bool is_listed) {
        constexpr bool kIsPremultiplied = !HasSwitch && Output == OutputKind::kForces;
        const LjPair* table = kIsPremultiplied ? arguments.pairs.lj_force_table : arguments.pairs.lj_table;
        const LjPair pair = load_constant(table + (member_parameter + __float_as_uint(neighbor_parameter)));
        if constexpr (HasSwitch) {
            // The switch leaves exactly zero beyond the cutoff.
            const float inverse_r = inverse_root(is_listed ? r2 : HUGE_VALF);
            return lennard_jones(inverse_r * inverse_r, pair.c6, pair.c12,
                                 arguments.pairs.lj_switch.at(r2 * inverse_r));
        } else {
            const float inverse_r2 = reciprocal(r2 < arguments.pairs.lj_cutoff2 ? r2 : HUGE_VALF);
            return lennard_jones(is_listed ? inverse_r2 : 0.0f, pair.c6, pair.c12, NoTaper<float>{1, 1, 1});
        }
    }
};

MD_DEVICE Float3 exchange_with_lane(const Float3& v, int flip) {
    return {__shfl_xor_sync(kFullWarp, v.x, flip), __shfl_xor_sync(kFullWarp, v.y, flip),
            __shfl_xor_sync(kFullWarp, v.z, flip)};
}

MD_DEVICE Float3 select_vector(bool condition, const Float3& a, const Float3& b) {
    return {condition ? a.x : b.x, condition ? a.y : b.y, condition ? a.z : b.z};
}

inline constexpr int kLanesPerAtom = kWarpSize / kClusterAtoms;

// Returns the warp's total for atom lane / kLanesPerAtom. In each round a lane sends half of its atoms to its partner,
// which takes 27 shuffles where a sum for each atom would take 120.
template <int Kept = kClusterAtoms / 2>
MD_DEVICE Float3 reduce_cluster_forces(Float3 (&force)[kClusterAtoms]) {
    const bool is_lower = (get_lane_index() & Kept * kLanesPerAtom) == 0;
    MD_UNROLL
    for (int i = 0; i < Kept; ++i) {
        const Float3 sent = select_vector(is_lower, force[i + Kept], force[i]);
        force[i] = select_vector(is_lower, force[i], force[i + Kept]) + exchange_with_lane(sent, Kept * kLanesPerAtom);
    }
    if constexpr (Kept > 1) {
        return reduce_cluster_forces<Kept / 2>(force);
    } else {
        MD_UNROLL
        for (int flip = kLanesPerAtom / 2; flip > 0; flip /= 2) force[0] += exchange_with_lane(force[0], flip);
        return force[0];
    }
}

template <OutputKind Output, class Potential>
MD_DEVICE void compute_row(const ShortRangeArguments& arguments, const EntryPool& pool, const Cluster& cluster, Row row,
                           ForceSums& sums) {
    const std::uint32_t* entries = pool.entries + (row.get_offset() + get_lane_index());
    const std::uint8_t* masks = pool.masks + (row.get_offset() + get_lane_index());
    // Fetched a batch ahead, since the neighbor's site cannot be requested until its entry has arrived.
    std::uint32_t next_entry = *entries;
    unsigned next_mask = *masks;

    Float3 x[kClusterAtoms];
    typename Potential::Parameter parameters[kClusterAtoms];
    MD_UNROLL
    for (int i = 0; i < kClusterAtoms; ++i) {
        const Site site = load_constant(arguments.atoms.sites + cluster.first_slot + i);
        x[i] = site.x;
        parameters[i] = Potential::convert(arguments, site.parameter);
    }

    Float3 cluster_forces[kClusterAtoms] = {};
    float energy = 0;
    MD_UNROLL_BY(1)
    for (int remaining_count = row.pruned_count; remaining_count > 0; remaining_count -= kWarpSize) {
        const std::uint32_t entry = next_entry;
        const unsigned mask = next_mask;
        const Site neighbor = load_neighbor(arguments.atoms, entry);
        next_entry = *(entries += kWarpSize);
        next_mask = *(masks += kWarpSize);
        Float3 neighbor_force = {};
        MD_UNROLL
        for (int i = 0; i < kClusterAtoms; ++i) {
            const Float3 d = x[i] - neighbor.x;
            const PairTerm<float> term = Potential::template get_term<Output>(
                arguments, parameters[i], neighbor.parameter, dot(d, d), (mask >> i & 1) != 0);
            energy += term.energy;
            cluster_forces[i] += d * term.force_over_r;
            neighbor_force -= d * term.force_over_r;
        }
        if constexpr (Output == OutputKind::kForces) sums.add(get_slot(entry), neighbor_force);
    }

    if constexpr (Output == OutputKind::kForces) {
        const Float3 total = reduce_cluster_forces(cluster_forces);
        const int member = get_lane_index() / kLanesPerAtom;
        if (get_lane_index() % kLanesPerAtom == 0 && member < cluster.size)
            sums.add(cluster.first_slot + member, total);
    } else {
        add_energy(arguments.atoms, Potential::kTerm, energy);
    }
}

template <OutputKind Output, class DefaultPotential, class VariantPotential>
MD_DEVICE void compute_cluster(const ShortRangeArguments& arguments, const NeighborList& list, int cluster_index,
                               bool uses_variant, ForceSums& sums) {
    const Cluster cluster(list.grid, cluster_index);
    if (cluster.size <= 0) return;
    Row row = list.rows[cluster.index];
    if (arguments.pairs.should_prune) prune_row(arguments.atoms, list, cluster, row);
    if (uses_variant) {
        compute_row<Output, VariantPotential>(arguments, list.pruned, cluster, row, sums);
    } else {
        compute_row<Output, DefaultPotential>(arguments, list.pruned, cluster, row, sums);
    }
}

// The LJ list's rows are the longer, so they start first.
template <OutputKind Output>
MD_DEVICE void compute_pairs(const ShortRangeArguments& arguments, int warp_index, ForceSums& sums) {
    const PairTerms& pairs = arguments.pairs;
    const int lj_cluster_count = pairs.lj_list.grid.cluster_count;
    if (warp_index < lj_cluster_count) {
        compute_cluster<Output, LjPotential<false>, LjPotential<true>>(arguments, pairs.lj_list, warp_index,
                                                                       pairs.has_switch, sums);
    } else {
        compute_cluster<Output, CoulombPotential<kShortSplit>, CoulombPotential<kLongSplit>>(
            arguments, pairs.coulomb_list, warp_index - lj_cluster_count, pairs.has_long_split, sums);
    }
}

}  // namespace md::cuda
