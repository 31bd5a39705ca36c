// Periodic heat in CUDA C++, with one and four cells in a thread, in each schedule and block size.
//
//     heat EXPECTED STRIDE STEPS REPEATS EXTENT...
//
// The 1 to 3 extents are powers of two. EXPECTED holds every STRIDE-th cell after the steps, and
// the error is the largest difference from those.
#include "schedules.cuh"

constexpr float RATE = 0.1f;

// The binary logarithms of the extents, from the slowest to the fastest.
struct Shape {
    int planes, rows, length;

    __host__ __device__ int cells() const { return 1 << (planes + rows + length); }
    __device__ int index(int plane, int row, int column) const {
        const auto wrap = [](int at, int bits) { return at & ((1 << bits) - 1); };
        return (wrap(plane, planes) << rows | wrap(row, rows)) << length | wrap(column, length);
    }
};

template <int WIDTH> struct alignas(4 * WIDTH) Run {
    float cells[WIDTH];
};

template <int D, int WIDTH>
__device__ __forceinline__ void advance(const float *from, float *to, Shape shape, int plane, int row, int column) {
    const auto load = [&](int planes, int rows) {
        return *reinterpret_cast<const Run<WIDTH> *>(from + shape.index(plane + planes, row + rows, column));
    };
    const Run<WIDTH> own = load(0, 0), front = load(-1, 0), back = load(1, 0), up = load(0, -1), down = load(0, 1);
    const float left = from[shape.index(plane, row, column - 1)], right = from[shape.index(plane, row, column + WIDTH)];
    Run<WIDTH> next;
    for (int at = 0; at < WIDTH; at++) {
        float around = (at > 0 ? own.cells[at - 1] : left) + (at + 1 < WIDTH ? own.cells[at + 1] : right);
        if (D == 2) around += up.cells[at] + down.cells[at];
        if (D == 3) around += (front.cells[at] + back.cells[at]) + (up.cells[at] + down.cells[at]);
        next.cells[at] = fmaf(RATE, fmaf(own.cells[at], -2.0f * D, around), own.cells[at]);
    }
    *reinterpret_cast<Run<WIDTH> *>(to + shape.index(plane, row, column)) = next;
}

template <int D, int WIDTH> __global__ void one_step(const float *__restrict__ from, float *__restrict__ to, Shape shape) {
    advance<D, WIDTH>(from, to, shape, blockIdx.z, blockIdx.y * blockDim.y + threadIdx.y,
                      (blockIdx.x * blockDim.x + threadIdx.x) * WIDTH);
}

template <int D, int WIDTH> __global__ void strided(float *from, float *to, Shape shape, int steps) {
    const auto grid = cooperative_groups::this_grid();
    for (int done = 0; done < steps; done++) {
        for (int cell = grid.thread_rank() * WIDTH; cell < shape.cells(); cell += grid.size() * WIDTH)
            advance<D, WIDTH>(from, to, shape, cell >> shape.length >> shape.rows, cell >> shape.length, cell);
        float *const written = to;
        to = from, from = written;
        grid.sync();
    }
}

__global__ void fill_with_noise(float *cells) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x, hash = index * 0x9e3779b9u;
    cells[index] = ((hash ^ hash >> 15) * 0x85ebca6bu >> 8) / float(1 << 24);
}

template <int D, int WIDTH> void run_all(const Trial &trial, float *const (&copies)[2], Shape shape) {
    const std::string cells = "-" + std::to_string(WIDTH) + "-wide";
    for (const int threads : {128, 256, 512, 1024}) {
        const dim3 block(D > 1 ? 64 : threads, D > 1 ? threads / 64 : 1);
        const dim3 grid((1 << shape.length) / WIDTH / block.x, (1 << shape.rows) / block.y, 1 << shape.planes);
        trial.graph("graph" + cells, threads, [&](int done) {
            one_step<D, WIDTH><<<grid, block, 0, trial.stream>>>(copies[done % 2], copies[1 - done % 2], shape);
        });
        trial.cooperative("grid-sync" + cells, threads, shape.cells() / WIDTH, false, strided<D, WIDTH>, copies[0],
                          copies[1], shape, trial.steps);
    }
}

int main(int count, char **arguments) {
    const int axes = count - 5;
    if (axes < 1 || axes > 3) {
        fprintf(stderr, "usage: heat EXPECTED STRIDE STEPS REPEATS EXTENT...\n");
        return 2;
    }
    const auto bits = [&](int from_end) { return from_end <= axes ? __builtin_ctz(atoi(arguments[count - from_end])) : 0; };
    const Shape shape{bits(3), bits(2), bits(1)};
    const std::vector<float> expected = read_file<float>(arguments[1]);
    float *const copies[2] = {allocate<float>(shape.cells()), allocate<float>(shape.cells())};
    float *const checked = allocate<float>(expected.size());

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] { fill_with_noise<<<shape.cells() / 256, 256, 0, trial.stream>>>(copies[0]); };
    trial.error = [&] {
        CHECK(cudaMemcpy2D(checked, sizeof(float), copies[trial.steps % 2], sizeof(float) * atoi(arguments[2]),
                           sizeof(float), expected.size(), cudaMemcpyDefault));
        return largest_difference(download(checked, expected.size()), expected);
    };
    for (const auto run : {axes == 1 ? run_all<1, 1> : axes == 2 ? run_all<2, 1> : run_all<3, 1>,
                           axes == 1 ? run_all<1, 4> : axes == 2 ? run_all<2, 4> : run_all<3, 4>})
        run(trial, copies, shape);
}
