// Spreading and gathering with no tile: five lanes take a charge, one for each point along c. There is far more traffic
// to the mesh than in bricks.cuh, but no barrier, and a small system fills the GPU.
#pragma once

#include "kernels/cuda/device/bricks.cuh"

namespace md::cuda {

// The lane's 5 x 5 points of its charge.
struct LanePlane {
    int slot, k;
    bool is_active;
    Site site;
    Footprint footprint;
    Float3 weights[kWindowOrder], slopes[kWindowOrder];

    MD_DEVICE explicit LanePlane(const BrickArguments& mesh)
        : slot(get_warp_index() * kDirectChargesPerWarp + get_lane_index() / kWindowOrder),
          k(get_lane_index() % kWindowOrder),
          is_active(get_lane_index() < kDirectChargesPerWarp * kWindowOrder && slot < mesh.grid.end_slot),
          site(load_constant(mesh.atoms.sites + (is_active ? slot : 0))),
          footprint(mesh, site.x) {
        MD_UNROLL
        for (int n = 0; n < kWindowOrder; ++n) {
            window_weight(mesh.window.weight[n], footprint.offset.x, weights[n].x, slopes[n].x);
            window_weight(mesh.window.weight[n], footprint.offset.y, weights[n].y, slopes[n].y);
        }
        window_weight(mesh.window_table->weight[k], footprint.offset.z, weights[0].z, slopes[0].z);
    }

    // visit(i, j, index in the mesh)
    template <class Visit>
    MD_DEVICE void for_each_point(const BrickArguments& mesh, Visit visit) const {
        if (!is_active) return;
        MD_UNROLL
        for (int i = 0; i < kWindowOrder; ++i) {
            MD_UNROLL
            for (int j = 0; j < kWindowOrder; ++j)
                visit(i, j, get_mesh_index(mesh.points, footprint.first_point, i, j, k));
        }
    }
};

MD_DEVICE void spread_directly(const BrickArguments& mesh) {
    wait_for_predecessor();
    release_successor();
    const LanePlane plane(mesh);
    const float charge = plane.site.parameter * plane.weights[0].z;
    plane.for_each_point(mesh, [&](int i, int j, int index) {
        add_density(mesh.density + index, charge * plane.weights[i].x * plane.weights[j].y);
    });
}

MD_DEVICE void gather_directly(const BrickArguments& mesh) {
    release_successor();
    const LanePlane plane(mesh);
    wait_for_predecessor();
    Float3 sum = {};
    plane.for_each_point(mesh, [&](int i, int j, int index) {
        const float potential = load_constant(mesh.potential + index);
        const float weighted = potential * plane.weights[j].y;
        sum += {weighted * plane.slopes[i].x, potential * plane.slopes[j].y * plane.weights[i].x,
                weighted * plane.weights[i].x};
    });
    sum = scale_axes(sum, {plane.weights[0].z, plane.weights[0].z, plane.slopes[0].z});
    Float3 gradient = sum;
    MD_UNROLL
    for (int k = 1; k < kWindowOrder; ++k) {
        MD_UNROLL
        for (int axis = 0; axis < 3; ++axis) gradient[axis] += __shfl_sync(kFullWarp, sum[axis], get_lane_index() + k);
    }
    ForceSums sums(mesh.atoms);
    if (plane.is_active && plane.k == 0) sums.add(plane.slot, get_mesh_force(mesh, plane.site.parameter, gradient));
    sums.flush_checksum();
}

}  // namespace md::cuda
