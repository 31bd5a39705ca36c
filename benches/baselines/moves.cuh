// What the baselines of descents share. A move is two kernels in a graph: one finds the best pair, and one block
// applies it.
#pragma once

#include "schedules.cuh"

// A gain above a pair of items under 65,536, so that the greatest is the best and ties go to the lowest pair.
using Move = unsigned long long;

__device__ inline Move pack(int gain, int first, int second) {
    return gain > 0 ? Move(gain) << 32 | ~(unsigned(first) << 16 | unsigned(second)) : 0;
}

// For all threads of a block.
__device__ inline void offer(Move own, Move *best) {
    __shared__ Move warps[32];
    for (int distance = 16; distance; distance /= 2) own = max(own, __shfl_down_sync(~0u, own, distance));
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = own;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < blockDim.x / 32; warp++) own = max(own, warps[warp]);
        if (own) atomicMax(best, own);
    }
}

// For all threads of the only block. The two items are equal if no pair gains.
__device__ inline int2 take(Move *best) {
    const Move move = *best;
    __syncthreads();
    if (threadIdx.x == 0) *best = 0;
    const unsigned pair = ~unsigned(move);
    return make_int2(pair >> 16, pair & 0xffff);
}
