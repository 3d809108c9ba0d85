// The influence function, and its application to a mesh that cuFFT has transformed.
#pragma once

#include "kernels/cuda/device/force_sums.cuh"

namespace md::cuda {

// For the wave at `position` in the transformed mesh: the factor that turns its charge into its potential, or its
// squared magnitude into its energy. Computing it costs less than reading a table, and follows the barostat.
template <OutputKind Output>
MD_DEVICE float get_influence(const ConvolutionArguments& mesh, const Vector<int>& position) {
    const Mode a = load_constant(mesh.modes.x + position.x);
    const Mode b = load_constant(mesh.modes.y + position.y);
    const Mode c = load_constant(mesh.modes.z + position.z);
    const Geometry& geometry = *mesh.atoms.geometry;
    const Float3 m = geometry.reciprocal.combine({a.number, b.number, c.number});
    // The other waves also represent their mirror images, which are not stored.
    const float weight = Output == OutputKind::kEnergy && c.number == 0 ? 0.5f : 1.0f;
    return weight * float(kCoulombConstant) *
           influence(mesh.spectrum, dot(m, m), a.deconvolution * b.deconvolution * c.deconvolution,
                     geometry.cell.volume());
}

MD_DEVICE float get_squared_magnitude(const Wave& wave) { return wave.re * wave.re + wave.im * wave.im; }

// A thread for each wave. It also clears the density, which has fewer than twice as many points.
template <OutputKind Output>
MD_DEVICE void convolve_waves(const ConvolutionArguments& mesh) {
    const int index = get_thread_index();
    const int row_size = mesh.points.z / 2 + 1;
    const int row_count = mesh.points.x * mesh.points.y;
    const int row = index / row_size;
    float energy = 0;
    if (row < row_count) {
        const Wave charge = mesh.waves[index];
        const float factor = get_influence<Output>(mesh, {row / mesh.points.y, row % mesh.points.y, index % row_size});
        if constexpr (Output == OutputKind::kForces) mesh.waves[index] = charge * factor;
        energy = factor * get_squared_magnitude(charge);
        if (index < row_count * (row_size - 1)) mesh.density[index] = {};
    }
    if constexpr (Output == OutputKind::kEnergy) add_energy(mesh.atoms, kCoulomb, energy);
}

}  // namespace md::cuda
