// Restraints, a warp for each term.
#pragma once

#include "kernels/cuda/device/force_sums.cuh"

namespace md::cuda {

// The sum of get_value(k) for k from `first` up to `end`, in a fixed order. The whole warp calls this.
template <class GetValue>
MD_DEVICE Float3 sum_over_range(int first, int end, GetValue get_value) {
    Float3 sum = {};
    for (int k = first + get_lane_index(); k < end; k += kWarpSize) sum += get_value(k);
    return {sum_over_warp(sum.x), sum_over_warp(sum.y), sum_over_warp(sum.z)};
}

// The members' weighted, unwrapped fractions.
MD_DEVICE Float3 sum_members(const Atoms& atoms, const Restraints& restraints, const RestraintTerm& term) {
    return sum_over_range(term.first_member, term.end_member, [&](int k) {
        const RestraintMember member = restraints.members[k];
        const Float3 fraction = to_floats(atoms.positions[member.atom].fraction) * (1 / kEdgeUnits);
        return (fraction + vector_cast<float>(atoms.images[member.atom])) * member.weight;
    });
}

MD_DEVICE void sum_restraint_parts(const RestraintArguments& arguments) {
    const Restraints& restraints = arguments.restraints;
    if (get_warp_index() >= restraints.split_count) return;
    const Float3 sum = sum_members(arguments.atoms, restraints, restraints.terms[get_warp_index()]);
    if (get_lane_index() == 0) restraints.partial_sums[get_warp_index()] = sum;
}

template <OutputKind Output>
MD_DEVICE void apply_restraint(const Atoms& atoms, const Restraints& restraints, int index, ForceSums& sums) {
    const RestraintTerm term = restraints.terms[index];
    const Float3 mean = term.part_count == 1 ? sum_members(atoms, restraints, term)
                                             : sum_over_range(term.first_part, term.first_part + term.part_count,
                                                              [&](int part) { return restraints.partial_sums[part]; });
    Float3 force;
    const float energy = flat_bottom_restraint(atoms.geometry->cell.at(mean) - term.center, term.half_width, term.axes,
                                               restraints.force_constants[term.schedule], force);
    if constexpr (Output == OutputKind::kEnergy) {
        add_energy(atoms, kRestraint, get_lane_index() == 0 && index == term.first_part ? energy : 0.0f);
    } else {
        for (int k = term.first_member + get_lane_index(); k < term.end_member; k += kWarpSize) {
            const RestraintMember member = restraints.members[k];
            sums.add(atoms.slots[member.atom].main, force * member.weight);
        }
    }
}

}  // namespace md::cuda
