// A "Larger than Life" automaton in a periodic square, in CUDA C++. A cell is a byte, and counts the living in a
// square of 5 by 5 with its middle.
//
//     life EXPECTED STRIDE STEPS REPEATS SIDE
//
// The side is a multiple of 256. EXPECTED holds every STRIDE-th cell after the steps, as a float, and the error is
// the largest difference from those.
#include <cstdint>

#include "schedules.cuh"

constexpr int RADIUS = 2, LEAST_FOR_BIRTH = 7, MOST_FOR_BIRTH = 9, LEAST_TO_SURVIVE = 7, MOST_TO_SURVIVE = 12;

// The same as in `src/further.rs`.
__device__ float noise(unsigned index) {
    unsigned bits = index * 0x9e3779b1u;
    bits = (bits ^ (bits >> 15)) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
    return (bits >> 16) / 65536.0f - 0.5f;
}

__global__ void start(uint8_t *cells) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    cells[cell] = noise(cell) > 0.125f;
}

__global__ void to_floats(const uint8_t *cells, float *floats) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    floats[cell] = cells[cell];
}

__global__ void one_step(const uint8_t *__restrict__ now, uint8_t *__restrict__ next, int side) {
    const int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    const auto wrap = [&](int at) { return at < 0 ? at + side : at >= side ? at - side : at; };
    int count = 0;
#pragma unroll
    for (int down = -RADIUS; down <= RADIUS; down++)
#pragma unroll
        for (int across = -RADIUS; across <= RADIUS; across++) count += now[wrap(row + down) * side + wrap(column + across)];
    const int cell = row * side + column;
    next[cell] = now[cell] ? count >= LEAST_TO_SURVIVE && count <= MOST_TO_SURVIVE
                           : count >= LEAST_FOR_BIRTH && count <= MOST_FOR_BIRTH;
}

int main(int count, char **arguments) {
    if (count != 6) {
        fprintf(stderr, "usage: life EXPECTED STRIDE STEPS REPEATS SIDE\n");
        return 2;
    }
    const int side = atoi(arguments[5]), cells = side * side;
    const std::vector<float> expected = read_file<float>(arguments[1]);
    uint8_t *const copies[2] = {allocate<uint8_t>(cells), allocate<uint8_t>(cells)};
    float *const floats = allocate<float>(cells);

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] { start<<<cells / 256, 256, 0, trial.stream>>>(copies[0]); };
    trial.error = [&] {
        to_floats<<<cells / 256, 256>>>(copies[trial.steps % 2], floats);
        return Trial::sampled_error(floats, atoi(arguments[2]), expected);
    };
    for (const dim3 block : {dim3(32, 8), dim3(32, 16), dim3(64, 4), dim3(128, 2), dim3(256, 1)})
        trial.graph("graph-" + std::to_string(block.x) + "-wide", block.x * block.y, [&](int done) {
            const dim3 grid(side / block.x, side / block.y);
            one_step<<<grid, block, 0, trial.stream>>>(copies[done % 2], copies[1 - done % 2], side);
        });
}
