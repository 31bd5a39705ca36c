// Shallow water by the Lax-Friedrichs scheme in a square with clamped edges, in CUDA C++. The depth and the two
// discharges each have an array of their own.
//
//     shallow_water EXPECTED STRIDE STEPS REPEATS SIDE
//
// The side is a multiple of 256. EXPECTED holds every STRIDE-th value of the three arrays after the steps, in single
// precision, and the error is the largest difference from those.
#include "schedules.cuh"

constexpr double GRAVITY = 9.81, DT_OVER_DX = 0.1;

struct Water {
    double values[3];
};

// The same as in `src/further.rs`.
__device__ float noise(unsigned index) {
    unsigned bits = index * 0x9e3779b1u;
    bits = (bits ^ (bits >> 15)) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
    return (bits >> 16) / 65536.0f - 0.5f;
}

__global__ void start(double *water, int cells) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    water[index] = (index < cells ? 1.0 : 0.0) + 0.25 * noise(index);
}

__global__ void to_floats(const double *water, float *floats) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    floats[index] = water[index];
}

__device__ Water flux_x(Water water) {
    const auto [h, hu, hv] = water.values;
    const double u = hu / h;
    return {hu, hu * u + 0.5 * GRAVITY * h * h, hv * u};
}

__device__ Water flux_y(Water water) {
    const auto [h, hu, hv] = water.values;
    const double v = hv / h;
    return {hv, hu * v, hv * v + 0.5 * GRAVITY * h * h};
}

__global__ void one_step(const double *__restrict__ now, double *__restrict__ next, int side) {
    const int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x, cells = side * side;
    const auto at = [&](int row, int column) {
        const int cell = row * side + column;
        return Water{now[cell], now[cells + cell], now[2 * cells + cell]};
    };
    const Water west = at(max(i - 1, 0), j), east = at(min(i + 1, side - 1), j);
    const Water south = at(i, max(j - 1, 0)), north = at(i, min(j + 1, side - 1));
    const Water f_west = flux_x(west), f_east = flux_x(east), g_south = flux_y(south), g_north = flux_y(north);
    for (int k = 0; k < 3; k++) {
        const double mean = 0.25 * (west.values[k] + east.values[k] + south.values[k] + north.values[k]);
        const double outflow = f_east.values[k] - f_west.values[k] + g_north.values[k] - g_south.values[k];
        next[k * cells + i * side + j] = mean - 0.5 * DT_OVER_DX * outflow;
    }
}

int main(int count, char **arguments) {
    if (count != 6) {
        fprintf(stderr, "usage: shallow_water EXPECTED STRIDE STEPS REPEATS SIDE\n");
        return 2;
    }
    const int side = atoi(arguments[5]), cells = side * side;
    const std::vector<float> expected = read_file<float>(arguments[1]);
    double *const copies[2] = {allocate<double>(3 * cells), allocate<double>(3 * cells)};
    float *const floats = allocate<float>(3 * cells);

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] { start<<<3 * cells / 256, 256, 0, trial.stream>>>(copies[0], cells); };
    trial.error = [&] {
        to_floats<<<3 * cells / 256, 256>>>(copies[trial.steps % 2], floats);
        return Trial::sampled_error(floats, atoi(arguments[2]), expected);
    };
    for (const dim3 block : {dim3(32, 4), dim3(32, 8), dim3(64, 4), dim3(128, 2), dim3(256, 1)})
        trial.graph("graph-" + std::to_string(block.x) + "-wide", block.x * block.y, [&](int done) {
            const dim3 grid(side / block.x, side / block.y);
            one_step<<<grid, block, 0, trial.stream>>>(copies[done % 2], copies[1 - done % 2], side);
        });
}
