// Periodic heat in CUDA C++, with one and four cells in a thread, in each schedule and block size.
//
//     heat EXPECTED STRIDE STEPS REPEATS EXTENT...
//
// The 1 to 3 extents are powers of two. EXPECTED holds every STRIDE-th cell after the steps, and
// the error is the largest difference from those. A solid is also stepped by an expert's kernel,
// which needs a multiple of 8 steps.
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

// A block of WARPS marches through `depth` planes with LEVELS steps in flight. A thread holds two planes of each
// in registers, as ROWS rows of four cells, and one barrier serves all levels.
constexpr int LEVELS = 4;
template <int ROWS, int WARPS>
__global__ __launch_bounds__(32 * WARPS, 1) void marching(const float *__restrict__ from, float *__restrict__ to, Shape shape,
                                                          int depth) {
    using Row = Run<4>;
    extern __shared__ Row shared[];
    const auto rims = reinterpret_cast<Row(*)[LEVELS][2][WARPS + 2][32]>(shared);
    const int lane = threadIdx.x, warp = threadIdx.y, tile_row = warp * ROWS;
    const int column = blockIdx.x * 120 + 4 * (lane - 1), row = blockIdx.y * (WARPS * ROWS - 2 * LEVELS) + tile_row - LEVELS;
    const int start = blockIdx.z * depth, end = min(start + depth, 1 << shape.planes);
    const auto load = [&](int plane, int down) {
        return *reinterpret_cast<const Row *>(from + shape.index(plane, row + down, column));
    };

    Row behind[LEVELS][ROWS] = {}, middle[LEVELS][ROWS] = {}, loading[ROWS];
    for (int down = 0; down < ROWS; down++) loading[down] = load(start - LEVELS, down);
#pragma unroll 3
    for (int plane = start - LEVELS; plane < end + LEVELS; plane++) {
        Row ahead[ROWS];
        for (int down = 0; down < ROWS; down++) ahead[down] = loading[down], loading[down] = load(plane + 1, down);
        auto &rim = rims[plane & 1];
        for (int level = 0; level < LEVELS; level++)
            rim[level][0][warp + 1][lane] = middle[level][0], rim[level][1][warp + 1][lane] = middle[level][ROWS - 1];
        __syncthreads();
#pragma unroll
        for (int level = 0; level < LEVELS; level++) {
            const Row above = rim[level][1][warp][lane], below = rim[level][0][warp + 2][lane];
            Row moved[ROWS];
            for (int down = 0; down < ROWS; down++) {
                const float *own = middle[level][down].cells;
                const Row up = down > 0 ? middle[level][down - 1] : above, under = down + 1 < ROWS ? middle[level][down + 1] : below;
                const float left = __shfl_up_sync(~0u, own[3], 1), right = __shfl_down_sync(~0u, own[0], 1);
                for (int at = 0; at < 4; at++) {
                    const float across = (behind[level][down].cells[at] + ahead[down].cells[at]) + (up.cells[at] + under.cells[at]);
                    const float around = ((at > 0 ? own[at - 1] : left) + (at < 3 ? own[at + 1] : right)) + across;
                    moved[down].cells[at] = fmaf(RATE, fmaf(own[at], -6.0f, around), own[at]);
                }
            }
            for (int down = 0; down < ROWS; down++)
                behind[level][down] = middle[level][down], middle[level][down] = ahead[down], ahead[down] = moved[down];
        }
        const bool owns_column = lane > 0 && lane < 31 && column < 1 << shape.length && plane - LEVELS >= start;
        for (int down = 0; down < ROWS; down++)
            if (owns_column && tile_row + down >= LEVELS && tile_row + down < WARPS * ROWS - LEVELS && row + down < 1 << shape.rows)
                *reinterpret_cast<Row *>(to + shape.index(plane - LEVELS, row + down, column)) = ahead[down];
    }
}

template <int ROWS, int WARPS> void run_marching(const Trial &trial, float *const (&copies)[2], Shape shape) {
    const auto tiles = [](int bits, int owned) { return ((1 << bits) + owned - 1) / owned; };
    const int across = tiles(shape.length, 120), down = tiles(shape.rows, WARPS * ROWS - 2 * LEVELS);
    const int bytes = 2 * LEVELS * 2 * (WARPS + 2) * 32 * sizeof(Run<4>);
    int sms;
    CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    CHECK(cudaFuncSetAttribute(marching<ROWS, WARPS>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    for (const int waves : {2, 3, 5}) {
        const int columns = std::max(1, waves * sms / (across * down)), depth = tiles(shape.planes, columns);
        trial.graph("marching-" + std::to_string(depth) + "-deep", 32 * WARPS, [&](int done) {
            if (done % LEVELS) return;
            const int source = done / LEVELS % 2;
            marching<ROWS, WARPS><<<dim3(across, down, columns), dim3(32, WARPS), bytes, trial.stream>>>(
                copies[source], copies[1 - source], shape, depth);
        });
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

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] { fill_with_noise<<<shape.cells() / 256, 256, 0, trial.stream>>>(copies[0]); };
    trial.error = [&] { return Trial::sampled_error(copies[trial.steps % 2], atoi(arguments[2]), expected); };
    for (const auto run : {axes == 1 ? run_all<1, 1> : axes == 2 ? run_all<2, 1> : run_all<3, 1>,
                           axes == 1 ? run_all<1, 4> : axes == 2 ? run_all<2, 4> : run_all<3, 4>})
        run(trial, copies, shape);
    if (axes == 3) run_marching<2, 16>(trial, copies, shape), run_marching<3, 12>(trial, copies, shape);
}
