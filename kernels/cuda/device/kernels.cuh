// Every device function that SLOTMD_KERNELS names.
#pragma once

#include "kernels/cuda/device/bricks.cuh"
#include "kernels/cuda/device/cell.cuh"
#include "kernels/cuda/device/direct_mesh.cuh"
#include "kernels/cuda/device/fft.cuh"
#include "kernels/cuda/device/integrator.cuh"
#include "kernels/cuda/device/short_range.cuh"
