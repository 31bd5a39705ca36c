// Path-integral Monte Carlo in CUDA C++: the even beads and then the odd ones, in each schedule and
// block size.
//
//     pimc EXPECTED SWEEPS REPEATS
//
// EXPECTED holds the beads, as 7 floats each, after so many sweeps from zero with the same random
// numbers. The error is the share of the positions that are elsewhere.
#include "schedules.cuh"

constexpr int PARTICLES = 6, BEADS = 4096, PAIRS = BEADS / 2;
constexpr float TAU = 16.0f / BEADS, OMEGA = 1.0f, COUPLING = 0.25f, STEP = 0.125f;
constexpr unsigned SEED = 1;

__device__ __forceinline__ uint4 philox(uint4 counter, uint2 key) {
    for (int round = 0; round < 10; round++, key.x += 0x9e3779b9u, key.y += 0xbb67ae85u)
        counter = {__umulhi(counter.z, 0xcd9e8d57u) ^ counter.y ^ key.x, counter.z * 0xcd9e8d57u,
                   __umulhi(counter.x, 0xd2511f53u) ^ counter.w ^ key.y, counter.x * 0xd2511f53u};
    return counter;
}

__device__ __forceinline__ float uniform(unsigned word) { return ((word >> 9) + 0.5f) * 0x1p-23f; }

// A column for each colour of each particle.
__host__ __device__ int place(int particle, unsigned bead) { return (2 * particle + bead % 2) * PAIRS + bead % BEADS / 2; }

// Offers each particle of one bead a move, and stores the bead for its neighbours.
__device__ __forceinline__ void move(float *paths, float (&x)[PARTICLES], unsigned bead, unsigned sweep) {
    float around[PARTICLES], sum = 0.0f;
    for (int particle = 0; particle < PARTICLES; particle++) {
        around[particle] = paths[place(particle, bead - 1)] + paths[place(particle, bead + 1)];
        sum += x[particle];
    }
#pragma unroll
    for (unsigned particle = 0; particle < PARTICLES; particle++) {
        const uint4 words = philox({sweep, 0, bead, particle / 2 << 8}, {SEED, 0});
        const float shift = (uniform(particle % 2 ? words.z : words.x) - 0.5f) * (2.0f * STEP);
        const float halfway = x[particle] + 0.5f * shift;
        const float slope = (2.0f * halfway - around[particle]) * (1.0f / TAU) + TAU * OMEGA * OMEGA * halfway +
                            TAU * COUPLING * ((PARTICLES - 1) * halfway + x[particle] - sum);
        if (uniform(particle % 2 ? words.w : words.y) < expf(-shift * slope)) x[particle] += shift, sum += shift;
        paths[place(particle, bead)] = x[particle];
    }
}

__global__ void one_colour(float *paths, int colour, int sweep) {
    const int bead = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + colour;
    float x[PARTICLES];
    for (int particle = 0; particle < PARTICLES; particle++) x[particle] = paths[place(particle, bead)];
    move(paths, x, bead, sweep);
}

__global__ void in_registers(float *paths, int sweeps) {
    const auto grid = cooperative_groups::this_grid();
    float even[PARTICLES] = {}, odd[PARTICLES] = {};
    for (int sweep = 0; sweep < sweeps; sweep++) {
        move(paths, even, 2 * grid.thread_rank(), sweep);
        grid.sync();
        move(paths, odd, 2 * grid.thread_rank() + 1, sweep);
        grid.sync();
    }
}

int main(int count, char **arguments) {
    if (count != 4) {
        fprintf(stderr, "usage: pimc EXPECTED SWEEPS REPEATS\n");
        return 2;
    }
    const std::vector<float> expected = read_file<float>(arguments[1]);
    float *const paths = allocate<float>(PARTICLES * BEADS);

    Trial trial(atoi(arguments[2]), atoi(arguments[3]));
    trial.reset = [&] { CHECK(cudaMemsetAsync(paths, 0, sizeof(float) * PARTICLES * BEADS, trial.stream)); };
    trial.error = [&] {
        const std::vector<float> x = download(paths, PARTICLES * BEADS);
        double elsewhere = 0;
        for (int bead = 0; bead < BEADS; bead++)
            for (int particle = 0; particle < PARTICLES; particle++)
                elsewhere += x[place(particle, bead)] != expected[bead * (PARTICLES + 1) + particle];
        return elsewhere / x.size();
    };
    for (const int threads : {32, 64, 128, 256}) {
        trial.graph("graph", threads, [&](int sweep) {
            for (const int colour : {0, 1}) one_colour<<<PAIRS / threads, threads, 0, trial.stream>>>(paths, colour, sweep);
        });
        trial.cooperative("grid-sync", threads, PAIRS, true, in_registers, paths, trial.steps);
    }
}
