// A descent by 2-opt in CUDA C++.
//
//     two_opt TOUR EXPECTED MOVES REPEATS
//
// Both files hold pairs of floats, with the first city again at the end. The error is the largest difference from
// EXPECTED after the moves, of the variant that rounds each product. The one that fuses them may take other moves.
#include "moves.cuh"

template <bool FUSED> __device__ int distance(float2 a, float2 b) {
    const float x = a.x - b.x, y = a.y - b.y;
    return int(sqrtf(FUSED ? x * x + y * y : __fmul_rn(x, x) + __fmul_rn(y, y)) + 0.5f);
}

// A thread has a second edge, and its block ROWS first edges.
template <bool FUSED, int ROWS> __global__ void search(const float2 *__restrict__ tour, int cities, Move *best) {
    const int lowest = blockIdx.y * ROWS, second = blockIdx.x * blockDim.x + threadIdx.x;
    if ((blockIdx.x + 1) * blockDim.x <= lowest + 2) return;
    __shared__ float2 ends[ROWS + 1];
    __shared__ int lengths[ROWS];
    if (threadIdx.x <= ROWS) ends[threadIdx.x] = tour[min(lowest + int(threadIdx.x), cities)];
    __syncthreads();
    if (threadIdx.x < ROWS) lengths[threadIdx.x] = distance<FUSED>(ends[threadIdx.x], ends[threadIdx.x + 1]);
    __syncthreads();
    int most = 0, first = 0;
    if (second < cities) {
        const float2 from = tour[second], to = tour[second + 1];
        const int length = distance<FUSED>(from, to), rows = min(ROWS, second - 1 - lowest);
        for (int row = 0; row < rows; row++) {
            const int gain = lengths[row] + length - distance<FUSED>(ends[row], from) - distance<FUSED>(ends[row + 1], to);
            if (gain > most) most = gain, first = lowest + row;
        }
    }
    offer(pack(most, first, second), best);
}

__global__ void reverse(float2 *tour, Move *best) {
    const int2 pair = take(best);
    for (int at = threadIdx.x; at < (pair.y - pair.x) / 2; at += blockDim.x) {
        const float2 city = tour[pair.x + 1 + at];
        tour[pair.x + 1 + at] = tour[pair.y - at];
        tour[pair.y - at] = city;
    }
}

int main(int count, char **arguments) {
    if (count != 5) {
        fprintf(stderr, "usage: two_opt TOUR EXPECTED MOVES REPEATS\n");
        return 2;
    }
    const std::vector<float> start = read_file<float>(arguments[1]), expected = read_file<float>(arguments[2]);
    const int cities = start.size() / 2 - 1;
    float *const first = upload(start), *const floats = upload(start);
    float2 *const tour = reinterpret_cast<float2 *>(floats);
    Move *const best = upload(std::vector<Move>{0});

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] { CHECK(cudaMemcpyAsync(floats, first, 4 * start.size(), cudaMemcpyDefault, trial.stream)); };
    const auto run = [&](const char *name, auto kernel, int rows, int threads) {
        trial.graph(name + std::to_string(rows) + "-rows", threads, [&](int) {
            const dim3 grid((cities + threads - 1) / threads, (cities + rows - 1) / rows);
            kernel<<<grid, threads, 0, trial.stream>>>(tour, cities, best);
            reverse<<<1, 1024, 0, trial.stream>>>(tour, best);
        });
    };
    double error = 0.0;
    trial.error = [&] { return error = largest_difference(download(floats, start.size()), expected); };
    run("rounded-", search<false, 32>, 32, 256);
    trial.error = [&] { return error; };
    run("fused-", search<true, 16>, 16, 256);
    run("fused-", search<true, 32>, 32, 256);
    run("fused-", search<true, 64>, 64, 128);
}
