// A descent by the best swaps of a symmetric quadratic assignment in CUDA C++, with each gain from scratch.
//
//     qap FLOWS DISTANCES EXPECTED MOVES REPEATS
//
// The files hold ints. Facility i starts at location i, and the error is the largest difference from the EXPECTED
// locations after the moves.
#include <numeric>

#include "moves.cuh"

struct Problem {
    const int *__restrict__ flows, *__restrict__ distances;
    int *locations, size;
    Move *best;
};

extern __shared__ int at[];

__device__ void stage(const Problem &problem) {
    for (int facility = threadIdx.x; facility < problem.size; facility += blockDim.x) at[facility] = problem.locations[facility];
    __syncthreads();
}

// A thread has a pair. It reads columns, which by symmetry are the rows, so that a warp's loads coalesce.
__global__ void by_threads(const Problem problem) {
    const int n = problem.size, i = blockIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
    if ((blockIdx.x + 1) * blockDim.x <= i + 1) return;
    stage(problem);
    int gain = 0;
    if (i < j && j < n) {
        const int from = at[i], to = at[j];
#pragma unroll 8
        for (int k = 0; k < n; k++) {
            const int *flows = problem.flows + k * n, *distances = problem.distances + at[k] * n;
            const int saved = (__ldg(flows + i) - __ldg(flows + j)) * (__ldg(distances + from) - __ldg(distances + to));
            gain += k == i || k == j ? 0 : saved;
        }
    }
    offer(pack(2 * gain, i, j), problem.best);
}

// A warp has PAIRS pairs in turn, and its lanes share the rows of each.
template <int PAIRS> __global__ void by_warps(const Problem problem) {
    const int n = problem.size, i = blockIdx.y, warps = blockDim.x / 32;
    if ((blockIdx.x + 1) * warps * PAIRS <= i + 1) return;
    stage(problem);
    Move best = 0;
    for (int pair = 0; pair < PAIRS; pair++) {
        const int j = (blockIdx.x * PAIRS + pair) * warps + threadIdx.x / 32;
        if (j <= i || j >= n) continue;
        const int *from = problem.distances + at[i] * n, *to = problem.distances + at[j] * n;
        int gain = 0;
#pragma unroll 4
        for (int k = threadIdx.x % 32; k < n; k += 32) {
            const int flow = __ldg(problem.flows + i * n + k) - __ldg(problem.flows + j * n + k);
            const int saved = flow * (__ldg(from + at[k]) - __ldg(to + at[k]));
            gain += k == i || k == j ? 0 : saved;
        }
        for (int distance = 16; distance; distance /= 2) gain += __shfl_xor_sync(~0u, gain, distance);
        best = max(best, pack(2 * gain, i, j));
    }
    offer(best, problem.best);
}

__global__ void swap_locations(const Problem problem) {
    const int2 pair = take(problem.best);
    if (threadIdx.x == 0 && pair.x != pair.y) {
        const int location = problem.locations[pair.x];
        problem.locations[pair.x] = problem.locations[pair.y];
        problem.locations[pair.y] = location;
    }
}

int main(int count, char **arguments) {
    if (count != 6) {
        fprintf(stderr, "usage: qap FLOWS DISTANCES EXPECTED MOVES REPEATS\n");
        return 2;
    }
    const std::vector<int> expected = read_file<int>(arguments[3]);
    const int size = expected.size();
    std::vector<int> start(size);
    std::iota(start.begin(), start.end(), 0);
    const int *const first = upload(start);
    const Problem problem{upload(read_file<int>(arguments[1])), upload(read_file<int>(arguments[2])), upload(start), size,
                          upload(std::vector<Move>{0})};

    Trial trial(atoi(arguments[4]), atoi(arguments[5]));
    trial.reset = [&] { CHECK(cudaMemcpyAsync(problem.locations, first, 4 * size, cudaMemcpyDefault, trial.stream)); };
    trial.error = [&] { return largest_difference(download(problem.locations, size), expected); };
    const auto run = [&](const char *name, auto kernel, int threads, int block_pairs) {
        trial.graph(name, threads, [&](int) {
            kernel<<<dim3((size + block_pairs - 1) / block_pairs, size - 1), threads, 4 * size, trial.stream>>>(problem);
            swap_locations<<<1, 32, 0, trial.stream>>>(problem);
        });
    };
    for (const int threads : {64, 128, 256}) run("thread-a-pair", by_threads, threads, threads);
    for (const int threads : {128, 256, 512}) {
        run("warp-a-pair", by_warps<1>, threads, threads / 32);
        run("warp-4-pairs", by_warps<4>, threads, threads / 8);
    }
}
