// Forces between pairs of atoms, as functions of the squared distance in nm^2.
#pragma once

#include "kernels/physics/vector.h"

namespace md {

inline constexpr double kCoulombConstant = 138.93545764438198;  // kJ nm / (mol e^2)

// The force on atom i is force_over_r * (x_i - x_j). A caller that ignores the energy does not pay for it.
template <class T>
struct PairTerm {
    T force_over_r, energy;
};

// The switch multiplies the energy by 1 - 10 t^3 + 15 t^4 - 6 t^5, where t goes from 0 at its start to 1 at the cutoff.
// That is (1 - t)^2 times `energy`, and the force's 12 and 6 become (1 - t)^2 times `repulsion` and `attraction`.
template <class T>
struct Taper {
    T t, energy, repulsion, attraction;
    MD_FORMULA T fade(T x) const { return x - x * t; }
};

template <class T>
struct NoTaper {
    T energy = T(1), repulsion = T(12), attraction = T(6);
    MD_FORMULA T fade(T x) const { return x; }
};

// All zeros, it changes nothing.
template <class T>
struct LjSwitch {
    T inverse_width;
    T start;  // in widths

    // Leaves exactly nothing of a pair beyond the cutoff.
    MD_FORMULA Taper<T> at(T r) const {
        const T t = minimum(maximum(r * inverse_width - start, T(0)), T(1));
        const T lean = T(30) * start;
        return {t, T(1) + t * (T(2) + t * (T(3) - T(6) * t)), T(12) + t * (T(24) + t * ((T(36) + lean) - T(42) * t)),
                T(6) + t * (T(12) + t * ((T(18) + lean) - T(6) * t))};
    }
};

// c12 / r^12 - c6 / r^6. An `inverse_r2` of 0 gives exactly nothing, which is how callers leave a pair out.
template <class T, class AnyTaper = NoTaper<T>>
MD_FORMULA PairTerm<T> lennard_jones(T inverse_r2, T c6, T c12, const AnyTaper& taper = {}) {
    const T inverse_r4 = inverse_r2 * inverse_r2;
    const T inverse_r6 = inverse_r4 * inverse_r2;
    const T faded = taper.fade(inverse_r4);
    return {(taper.repulsion * c12 * inverse_r6 - taper.attraction * c6) * (faded * faded),
            (c12 * inverse_r6 - c6) * (faded * taper.fade(inverse_r2)) * taper.energy};
}

// Lorentz-Berthelot coefficients from each atom's sigma / 2 and 2 sqrt(epsilon).
template <class T>
MD_FORMULA void combine_lj(T half_sigma_i, T root_epsilon_i, T half_sigma_j, T root_epsilon_j, T& c6, T& c12) {
    const T sigma = half_sigma_i + half_sigma_j;
    const T sigma3 = sigma * sigma * sigma;
    const T sigma6 = sigma3 * sigma3;
    c6 = root_epsilon_i * root_epsilon_j * sigma6;
    c12 = c6 * sigma6;
}

// The same as lennard_jones with those coefficients, in fewer operations where each pair has its own.
template <class T, class AnyTaper>
MD_FORMULA PairTerm<T> combined_lennard_jones(T inverse_r2, T half_sigma_i, T root_epsilon_i, T half_sigma_j,
                                              T root_epsilon_j, const AnyTaper& taper) {
    const T sigma = half_sigma_i + half_sigma_j;
    const T ratio2 = sigma * sigma * inverse_r2;
    const T ratio6 = ratio2 * ratio2 * ratio2;
    const T faded = taper.fade(ratio2);
    const T attraction = root_epsilon_i * root_epsilon_j * (faded * faded * ratio2);
    return {(taper.repulsion * ratio6 - taper.attraction) * (attraction * inverse_r2),
            (ratio6 - T(1)) * attraction * taper.energy};
}

// A 1-4 pair: no cutoff, switch or screening. `charges` is the Coulomb constant times the scaled charge product.
template <class T>
MD_FORMULA void scaled_pair(const Vector<T> (&x)[2], T charges, T c6, T c12, Vector<T> (&force)[2], T& lj_energy,
                            T& coulomb_energy) {
    const Vector<T> d = x[0] - x[1];
    const T inverse_r = inverse_root(dot(d, d));
    const T inverse_r2 = inverse_r * inverse_r;
    const PairTerm<T> lj = lennard_jones(inverse_r2, c6, c12);
    lj_energy = lj.energy;
    coulomb_energy = charges * inverse_r;
    force[0] = d * (lj.force_over_r + coulomb_energy * inverse_r2);
    force[1] = -force[0];
}

}  // namespace md
