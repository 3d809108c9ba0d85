// Spreading the charges over the mesh, and gathering their forces from it. A block takes one brick of charges and holds
// the tile of the mesh around them in shared memory, which cuts the traffic to the mesh to a tenth.
#pragma once

#include "kernels/cuda/device/force_sums.cuh"
#include "kernels/cuda/device/sort.cuh"

namespace md::cuda {

// The plane pitch is kWindowOrder modulo 32, so the 5 x 5 points of one charge along a and c lie in distinct banks.
inline constexpr int kTileRowPitch = kTileEdge + 2;
inline constexpr int kTilePlanePitch = kTileEdge * kTileRowPitch + kWindowOrder;
inline constexpr int kTileSize = kTileEdge * kTilePlanePitch;
static_assert(kTilePlanePitch % kWarpSize == kWindowOrder);

MD_DEVICE int get_tile_index(int i, int j, int k) { return i * kTilePlanePitch + j * kTileRowPitch + k; }

// For an index below twice `point_count`.
MD_DEVICE int wrap_point(int point, int point_count) { return point < point_count ? point : point - point_count; }

// The block's brick and tile along one edge.
struct BrickEdge {
    int first_bin, end_bin;
    int point_count, first_point;

    MD_DEVICE BrickEdge(unsigned brick, unsigned brick_count, unsigned bin_count, int points)
        : first_bin(int(brick * bin_count / brick_count)),
          end_bin(int((brick + 1) * bin_count / brick_count)),
          point_count(points) {
        const float center = 0.5f * (float(first_bin + end_bin) / float(bin_count) + 1 / float(points) - 1);
        first_point = int(window_place(center, float(points)).first_point) - (kTileEdge - kWindowOrder + 1) / 2;
        if (first_point < 0) first_point += points;
    }

    MD_DEVICE int get_tile_offset(int point) const {
        return point - first_point + (point < first_point ? point_count : 0);
    }
    // The smallest mesh is half a tile long.
    MD_DEVICE int get_point(int tile_offset) const {
        return wrap_point(wrap_point(first_point + tile_offset, point_count), point_count);
    }
};

// Where a charge's 5 x 5 x 5 points lie.
struct Footprint {
    Vector<int> first_point;
    Float3 offset;        // for window_weight
    int tile_index = -1;  // of the first point; -1 if some point is outside the tile

    MD_DEVICE Footprint(const BrickArguments& mesh, const Float3& x) {
        const Float3 fraction = mesh.atoms.geometry->reciprocal.fraction(x);
        MD_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
            const WindowPlace<float> coordinate = window_place(fraction[axis], float(mesh.points[axis]));
            first_point[axis] = int(coordinate.first_point);
            offset[axis] = coordinate.offset;
        }
    }
};

// A block takes a brick, and each of its warps one of the brick's columns.
struct Brick {
    BrickEdge a, b, c;
    SlotRange slots = {0, 0};

    MD_DEVICE explicit Brick(const BrickArguments& mesh)
        : a(blockIdx.x / mesh.bricks.z / mesh.bricks.y, mesh.bricks.x, mesh.grid.bins.x, mesh.points.x),
          b(blockIdx.x / mesh.bricks.z % mesh.bricks.y, mesh.bricks.y, mesh.grid.bins.y, mesh.points.y),
          c(blockIdx.x % mesh.bricks.z, mesh.bricks.z, mesh.grid.bins.z, mesh.points.z) {}

    MD_DEVICE void load_slots(const BrickArguments& mesh) {
        const int bin_a = a.first_bin + int(threadIdx.x / kWarpSize / kBrickColumns);
        const int bin_b = b.first_bin + int(threadIdx.x / kWarpSize % kBrickColumns);
        if (bin_a >= a.end_bin || bin_b >= b.end_bin) return;
        slots = get_slot_range(mesh.grid, mesh.bin_starts, get_column_index(mesh.grid, bin_a, bin_b), c.first_bin,
                               c.end_bin - 1);
    }

    MD_DEVICE Footprint get_footprint(const BrickArguments& mesh, const Float3& x) const {
        Footprint footprint(mesh, x);
        const int i = a.get_tile_offset(footprint.first_point.x);
        const int j = b.get_tile_offset(footprint.first_point.y);
        const int k = c.get_tile_offset(footprint.first_point.z);
        footprint.tile_index = max(i, max(j, k)) <= kTileEdge - kWindowOrder ? get_tile_index(i, j, k) : -1;
        return footprint;
    }

    // visit(tile index, mesh index) for each point of the tile, spread over the block's threads.
    template <class Visit>
    MD_DEVICE void for_each_point(Visit visit) const {
        if (threadIdx.x >= kTileEdge * kTileEdge) return;
        const int j = int(threadIdx.x / kTileEdge);
        const int k = int(threadIdx.x % kTileEdge);
        const unsigned plane_size = b.point_count * c.point_count;
        const unsigned mesh_size = a.point_count * plane_size;
        unsigned mesh_index = a.first_point * plane_size + b.get_point(j) * c.point_count + c.get_point(k);
        MD_UNROLL
        for (int i = 0; i < kTileEdge; ++i) {
            visit(get_tile_index(i, j, k), mesh_index);
            mesh_index = min(mesh_index + plane_size, mesh_index + plane_size - mesh_size);  // wraps
        }
    }
};

MD_DEVICE int get_mesh_index(const Vector<int>& points, const Vector<int>& first_point, int i, int j, int k) {
    return (wrap_point(first_point.x + i, points.x) * points.y + wrap_point(first_point.y + j, points.y)) * points.z +
           wrap_point(first_point.z + k, points.z);
}

// Sums of multiples of 2^-22 are exact in float up to 4, and matter puts less than one elementary charge on a point.
// So the order of the additions changes nothing, and the transform can read the sums as they are.
MD_DEVICE void add_density(float* point, float charge) { atomicAdd(point, nearest_whole(charge * 0x1p22f) * 0x1p-22f); }

// What a lane prepares for the whole warp.
struct alignas(16) StagedCharge {
    float weights_b[kWindowOrder];  // times the charge, in tile units
    float offset_a, offset_c;
    int index;  // in the tile; if negative, the complement of the first point's index in the mesh
};

// The warp adds one charge at a time: lane (i, k) takes the five points along b, with no bank conflict.
MD_DEVICE void spread_charges(const BrickArguments& mesh) {
    __shared__ int tile[kTileSize];
    __shared__ StagedCharge staging[BrickArguments::kThreads];
    Brick brick(mesh);
    for (int index = int(threadIdx.x); index < kTileSize; index += BrickArguments::kThreads) tile[index] = 0;
    const int lane = get_lane_index();
    const bool has_points = lane < kWindowOrder * kWindowOrder;
    const int i = has_points ? lane / kWindowOrder : 0;
    const int k = lane % kWindowOrder;
    float coefficients_a[kWindowTerms], coefficients_c[kWindowTerms];
    MD_UNROLL
    for (int n = 0; n < kWindowTerms; ++n) {
        coefficients_a[n] = load_constant(&mesh.window_table->weight[i][n]);
        coefficients_c[n] = load_constant(&mesh.window_table->weight[k][n]);
    }
    wait_for_predecessor();
    release_successor();
    brick.load_slots(mesh);
    __syncthreads();

    StagedCharge* warp_staging = staging + (threadIdx.x - lane);
    for (int first_slot = brick.slots.start; first_slot < brick.slots.end; first_slot += kWarpSize) {
        const int charge_count = min(brick.slots.end - first_slot, int(kWarpSize));
        if (lane < charge_count) {
            const Site site = load_constant(mesh.atoms.sites + (first_slot + lane));
            const Footprint footprint = brick.get_footprint(mesh, site.x);
            StagedCharge charge = {{}, footprint.offset.x, footprint.offset.z, footprint.tile_index};
            if (charge.index < 0) charge.index = ~get_mesh_index(mesh.points, footprint.first_point, 0, 0, 0);
            MD_UNROLL
            for (int j = 0; j < kWindowOrder; ++j) {
                charge.weights_b[j] = polynomial<kWindowTerms>(mesh.window.weight[j], footprint.offset.y) *
                                      (site.parameter * mesh.tile_units);
            }
            warp_staging[lane] = charge;
        }
        __syncwarp();
        for (int source = 0; has_points && source < charge_count; ++source) {
            const StagedCharge charge = warp_staging[source];
            const float weight = polynomial<kWindowTerms>(coefficients_a, charge.offset_a) *
                                 polynomial<kWindowTerms>(coefficients_c, charge.offset_c);
            if (charge.index >= 0) {
                MD_UNROLL
                for (int j = 0; j < kWindowOrder; ++j) {
                    atomicAdd(tile + charge.index + get_tile_index(i, j, k),
                              int(round_with_bias(weight, charge.weights_b[j]) - kRoundingBias));
                }
            } else {
                const int row = ~charge.index / mesh.points.z;
                const Vector<int> first = {row / mesh.points.y, row % mesh.points.y, ~charge.index % mesh.points.z};
                MD_UNROLL
                for (int j = 0; j < kWindowOrder; ++j) {
                    add_density(mesh.density + get_mesh_index(mesh.points, first, i, j, k),
                                weight * charge.weights_b[j] / mesh.tile_units);
                }
            }
        }
        __syncwarp();
    }
    __syncthreads();

    const float unit_charge = 1 / mesh.tile_units;
    brick.for_each_point([&](int tile_index, unsigned mesh_index) {
        const int sum = tile[tile_index];
        if (sum != 0) add_density(mesh.density + mesh_index, float(sum) * unit_charge);
    });
}

// The potential's gradient per mesh spacing, from get_potential(i, j, k) at the footprint's points.
template <class GetPotential>
MD_DEVICE Float3 interpolate_gradient(const Window<float>& window, const Float3& offset, GetPotential get_potential) {
    Float3 weights[kWindowOrder], slopes[kWindowOrder];
    MD_UNROLL
    for (int n = 0; n < kWindowOrder; ++n) {
        MD_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
            window_weight(window.weight[n], offset[axis], weights[n][axis], slopes[n][axis]);
        }
    }
    Float3 gradient = {};
    MD_UNROLL
    for (int i = 0; i < kWindowOrder; ++i) {
        Float3 plane = {};  // its potential, and its slopes along b and c
        MD_UNROLL
        for (int j = 0; j < kWindowOrder; ++j) {
            float potential = 0;
            float slope = 0;
            MD_UNROLL
            for (int k = 0; k < kWindowOrder; ++k) {
                const float value = get_potential(i, j, k);
                potential += value * weights[k].z;
                slope += value * slopes[k].z;
            }
            plane += {potential * weights[j].y, potential * slopes[j].y, slope * weights[j].y};
        }
        gradient += {plane.x * slopes[i].x, plane.y * weights[i].x, plane.z * weights[i].x};
    }
    return gradient;
}

MD_DEVICE Float3 get_mesh_force(const BrickArguments& mesh, float charge, const Float3& gradient) {
    return mesh.atoms.geometry->reciprocal.combine(scale_axes(gradient, vector_cast<float>(mesh.points))) *
           (-charge * mesh.force_weight);
}

// A thread for each charge.
MD_DEVICE void gather_forces(const BrickArguments& mesh) {
    __shared__ float tile[kTileSize];
    release_successor();
    Brick brick(mesh);
    brick.load_slots(mesh);
    wait_for_predecessor();
    brick.for_each_point(
        [&](int tile_index, unsigned mesh_index) { tile[tile_index] = load_constant(mesh.potential + mesh_index); });
    __syncthreads();

    ForceSums sums(mesh.atoms);
    for (int slot = brick.slots.start + get_lane_index(); slot < brick.slots.end; slot += kWarpSize) {
        const Site site = load_constant(mesh.atoms.sites + slot);
        const Footprint footprint = brick.get_footprint(mesh, site.x);
        const auto read_tile = [&](int i, int j, int k) {
            return tile[footprint.tile_index + get_tile_index(i, j, k)];
        };
        const auto read_mesh = [&](int i, int j, int k) {
            return mesh.potential[get_mesh_index(mesh.points, footprint.first_point, i, j, k)];
        };
        const Float3 gradient = footprint.tile_index >= 0
                                    ? interpolate_gradient(mesh.window, footprint.offset, read_tile)
                                    : interpolate_gradient(mesh.window, footprint.offset, read_mesh);
        sums.add(slot, get_mesh_force(mesh, site.parameter, gradient));
    }
    sums.flush_checksum();
}

}  // namespace md::cuda
