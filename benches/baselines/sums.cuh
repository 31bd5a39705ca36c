// The usual sum over a cooperative grid: shuffles, an atomic for each block, and grid.sync().
#pragma once

#include <cooperative_groups.h>

__device__ inline double warp_sum(double value) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

// Three totals take turns, so that one can be cleared while the one before is still being read.
// They start as zeros.
struct GridSum {
    double *totals;
    int turn = 0;

    __device__ double operator()(double value) {
        __shared__ double partials[32];
        value = warp_sum(value);
        if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
        __syncthreads();
        double *const total = totals + turn;
        turn = turn == 2 ? 0 : turn + 1;
        if (threadIdx.x < 32) {
            value = warp_sum(threadIdx.x < blockDim.x / 32 ? partials[threadIdx.x] : 0.0);
            if (threadIdx.x == 0) atomicAdd(total, value);
            if (threadIdx.x == 0 && blockIdx.x == 0) totals[turn] = 0.0;
        }
        cooperative_groups::this_grid().sync();
        return *total;
    }
};
