// Gray and Scott's reaction in a square or a cube with closed edges, in CUDA C++. Each species has an array of its own.
//
//     gray_scott EXPECTED STRIDE STEPS REPEATS EXTENT...
//
// The extents are equal, and multiples of 256. EXPECTED holds every STRIDE-th value of the first species after the
// steps, and the error is the largest difference from those.
#include "schedules.cuh"

// The same as in `src/gray_scott.rs`.
__global__ void start(float *species, int cells) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    species[cell] = 1;
    species[cells + cell] = cell % 3001 < 8 ? 0.9f : 0;
}

template <int AXES> __global__ void one_step(const float *__restrict__ now, float *__restrict__ next, int side) {
    const int place[3] = {int(blockIdx.x * blockDim.x + threadIdx.x), int(blockIdx.y * blockDim.y + threadIdx.y), int(blockIdx.z)};
    const int cell = (place[2] * side + place[1]) * side + place[0], cells = side * side * (AXES == 3 ? side : 1);
    const auto laplacian = [&](const float *own) {
        float sum = -2 * AXES * own[0];
        for (int axis = 0, stride = 1; axis < AXES; axis++, stride *= side)
            sum += own[place[axis] > 0 ? -stride : 0] + own[place[axis] < side - 1 ? stride : 0];
        return sum;
    };
    const float u = now[cell], v = now[cells + cell], reaction = u * v * v;
    next[cell] = u + 0.5f * (0.16f * laplacian(now + cell) - reaction + 0.03f * (1 - u));
    next[cells + cell] = v + 0.5f * (0.08f * laplacian(now + cells + cell) + reaction - 0.087f * v);
}

int main(int count, char **arguments) {
    if (count != 7 && count != 8) {
        fprintf(stderr, "usage: gray_scott EXPECTED STRIDE STEPS REPEATS EXTENT...\n");
        return 2;
    }
    const int side = atoi(arguments[5]), planes = count == 8 ? side : 1, cells = planes * side * side;
    const std::vector<float> expected = read_file<float>(arguments[1]);
    float *const copies[2] = {allocate<float>(2 * cells), allocate<float>(2 * cells)};

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] { start<<<cells / 256, 256, 0, trial.stream>>>(copies[0], cells); };
    trial.error = [&] { return Trial::sampled_error(copies[trial.steps % 2], atoi(arguments[2]), expected); };
    const auto kernel = count == 8 ? one_step<3> : one_step<2>;
    for (const dim3 block : {dim3(32, 8), dim3(64, 4), dim3(128, 2), dim3(128, 4), dim3(256, 1)})
        trial.graph("graph-" + std::to_string(block.x) + "-wide", block.x * block.y, [&](int done) {
            const dim3 grid(side / block.x, side / block.y, planes);
            kernel<<<grid, block, 0, trial.stream>>>(copies[done % 2], copies[1 - done % 2], side);
        });
}
