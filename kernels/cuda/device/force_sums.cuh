// Adding to the fixed-point sums of forces and energies, and reading them.
//
// A packed component wraps past 32,768 kJ/mol/nm, which takes at least eight large contributions in one direction. To
// detect that, each contribution is also added to a linear checksum, and the integrator subtracts what it unpacks.
// One wrapped sum always leaves a remainder; those of different slots cancel with a probability under 1e-3.
#pragma once

#include "kernels/cuda/device/common.cuh"

namespace md::cuda {

MD_DEVICE PartialSums& get_partial_sums(const Atoms& atoms) { return atoms.partial_sums[get_warp_index() % kWarpSize]; }

// One thread's access to the force sums.
class ForceSums {
public:
    MD_DEVICE explicit ForceSums(const Atoms& atoms) : atoms_(atoms) {}

    // `force` is in kJ/mol/nm.
    MD_DEVICE void add(int slot, const Float3& force) {
        const float norm = get_one_norm(force);
        if (!(norm < atoms_.max_packed_contribution)) return add_wide(slot, force, norm);
        // Rounding to the nearest unit would drop the many small forces of the LJ tail. Only neighbors get those one at
        // a time, and neighbors lie towards +a, so the system would accelerate. A dither makes the rounding unbiased.
        const Float3 dithered = force * float(kPackedUnits) + get_dither(norm);
        const Vector<std::uint32_t> biased = {round_with_bias(dithered.x, 1), round_with_bias(dithered.y, 1),
                                              round_with_bias(dithered.z, 1)};
        // The biases leave through constants, which saves subtracting each.
        constexpr Vector<std::uint32_t> kBiases = {kRoundingBias, kRoundingBias, kRoundingBias};
        const PackedForce word = pack(biased) - pack(kBiases);
        if (word != 0) atomicAdd(atoms_.packed_forces + slot, word);
        checksum_ += get_weight(slot) * (combine(biased) - combine(kBiases));
    }

    // Returns the force in kJ/mol/nm, given the slot's packed sum, and clears both sums.
    MD_DEVICE Float3 take(int slot, PackedForce packed) {
        const Vector<int> units = unpack_force(packed);
        checksum_ -= get_weight(slot) * combine(vector_cast<std::uint32_t>(units));
        Float3 force = vector_cast<float>(units) * (1 / kPackedUnits);
        atoms_.packed_forces[slot] = 0;
        if ((packed & kHasWideForce) != 0) {
            force += vector_cast<float>(vector_cast<long long>(atoms_.wide_forces[slot])) * (1 / kWideUnits);
            atoms_.wide_forces[slot] = {};
        }
        return force;
    }

    // The whole warp calls this, last.
    MD_DEVICE void flush_checksum() const {
        const std::uint32_t sum = sum_over_warp(checksum_);
        if (get_lane_index() == 0) atomicAdd(&get_partial_sums(atoms_).force_checksum, sum);
    }

private:
    // Uniform from -1/2 to 1/2, by a hash of `seed`'s bits. A seed of 0 gives -1/2, which rounds to 0.
    static MD_DEVICE Float3 get_dither(float seed) {
        const float dither = __uint_as_float(__float_as_uint(seed) * 0x9E3779B1 >> 9 | __float_as_uint(1.0f)) - 1.5f;
        return {dither, dither, dither};
    }

    static MD_DEVICE PackedForce pack(const Vector<std::uint32_t>& units) {
        return (PackedForce{units.x} << (2 * kPackedBits + 1)) + (PackedForce{units.y} << (kPackedBits + 1)) +
               (PackedForce{units.z} << 1);
    }

    // A contribution's checksum is the product of these two. Each slot's weight is odd.
    static MD_DEVICE std::uint32_t get_weight(int slot) { return std::uint32_t(slot) * 0x9E3779B6 + 1; }
    static MD_DEVICE std::uint32_t combine(const Vector<std::uint32_t>& units) {
        return units.x + 3 * units.y + 5 * units.z;
    }

    MD_DEVICE void add_wide(int slot, const Float3& force, float norm) const {
        // A larger force keeps its direction, which is what minimization needs of it.
        constexpr float kMaxNorm = 0x1p56f / kWideUnits;
        if (norm == 0) return;  // as for the lists' padding, whose slot has no sums
        if (!is_finite(norm)) report_error(atoms_.status, kNotFinite);
        const Float3 scaled = force * (norm > kMaxNorm ? kWideUnits * kMaxNorm / norm : kWideUnits);
        WideForce& sum = atoms_.wide_forces[slot];
        add_signed(&sum.x, __float2ll_rn(scaled.x));
        add_signed(&sum.y, __float2ll_rn(scaled.y));
        add_signed(&sum.z, __float2ll_rn(scaled.z));
        atomicOr(atoms_.packed_forces + slot, PackedForce{kHasWideForce});
    }

    const Atoms& atoms_;
    std::uint32_t checksum_ = 0;
};

// The whole warp calls this.
MD_DEVICE void add_energy(const Atoms& atoms, Term term, float lane_energy) {
    constexpr float kMaxCoarseUnits = 0x1p52f;
    const float energy = sum_over_warp(lane_energy);
    if (get_lane_index() != 0) return;
    if (!is_finite(energy)) report_error(atoms.status, kNotFinite);
    EnergySum& sum = get_partial_sums(atoms).energies[term];
    const float coarse = nearest_whole(energy * (1 / kCoarseEnergy));
    if (coarse != 0) {
        add_signed(&sum.coarse, __float2ll_rn(maximum(-kMaxCoarseUnits, minimum(coarse, kMaxCoarseUnits))));
    }
    add_signed(&sum.fine, __float2ll_rn((energy - coarse * kCoarseEnergy) * (1 / kFineEnergy)));
}

}  // namespace md::cuda
