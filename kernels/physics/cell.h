// The periodic cell.
#pragma once

#include "kernels/physics/vector.h"

namespace md {

// Edges in nm, in reduced form: a lies along x, b in the xy plane, and no edge leans by more than half of an
// earlier one.
template <class T>
struct Cell {
    Vector<T> a, b, c;

    MD_FORMULA T volume() const { return a.x * b.y * c.z; }
    MD_FORMULA T get_min_width() const { return minimum(a.x, minimum(b.y, c.z)); }
    MD_FORMULA Vector<T> inverse_diagonal() const { return {T(1) / a.x, T(1) / b.y, T(1) / c.z}; }

    // The point at `u` edges from the origin.
    MD_FORMULA Vector<T> at(const Vector<T>& u) const {
        return {u.x * a.x + u.y * b.x + u.z * c.x, u.y * b.y + u.z * c.y, u.z * c.z};
    }

    MD_FORMULA Cell scaled(const Vector<T>& factors) const {
        return {scale_axes(a, factors), scale_axes(b, factors), scale_axes(c, factors)};
    }
};

using Box = Cell<double>;

template <class To, class From>
MD_FORMULA Cell<To> cell_cast(const Cell<From>& cell) {
    return {vector_cast<To>(cell.a), vector_cast<To>(cell.b), vector_cast<To>(cell.c)};
}

// Rows of the inverse: dot(a, x) is x's coordinate along the first edge, in edges, and so on.
template <class T>
struct ReciprocalCell {
    Vector<T> a, b, c;

    MD_FORMULA Vector<T> fraction(const Vector<T>& x) const { return {dot(a, x), b.y * x.y + b.z * x.z, c.z * x.z}; }

    // Turns a gradient along the edges into a Cartesian one, and mode numbers into a wave vector over 2 pi.
    MD_FORMULA Vector<T> combine(const Vector<T>& m) const {
        return {m.x * a.x, m.x * a.y + m.y * b.y, m.x * a.z + m.y * b.z + m.z * c.z};
    }
};

template <class T>
MD_FORMULA ReciprocalCell<T> reciprocal_of(const Cell<T>& cell) {
    const T scale = T(1) / cell.volume();
    return {cross(cell.b, cell.c) * scale, cross(cell.c, cell.a) * scale, cross(cell.a, cell.b) * scale};
}

// The least distance between opposite faces.
template <class T>
MD_FORMULA T get_min_height(const Cell<T>& cell) {
    const ReciprocalCell<T> reciprocal = reciprocal_of(cell);
    return T(1) / maximum(length(reciprocal.a), maximum(length(reciprocal.b), length(reciprocal.c)));
}

// The lattice vector to take from `d` to get its shortest image, if that is under half of each diagonal element.
template <class T>
MD_FORMULA Vector<T> nearest_lattice_vector(const Vector<T>& d, const Cell<T>& cell,
                                            const Vector<T>& inverse_diagonal) {
    Vector<T> lattice = cell.c * nearest_whole(d.z * inverse_diagonal.z);
    const T along_b = nearest_whole((d.y - lattice.y) * inverse_diagonal.y);
    lattice.x = lattice.x + along_b * cell.b.x;
    lattice.y = lattice.y + along_b * cell.b.y;
    lattice.x = lattice.x + nearest_whole((d.x - lattice.x) * inverse_diagonal.x) * cell.a.x;
    return lattice;
}

// How many edges to move a molecule back by, given its first atom's fractional coordinate. The slack makes a second
// wrap change nothing, whatever the rounding, so building the lists twice at one step is the same as once.
template <class T>
MD_FORMULA T edges_strayed(T fraction) {
    const T off_centre = fraction - T(0.5);
    return select(off_centre * off_centre > T(0.3), nearest_whole(off_centre), T(0));
}

}  // namespace md
