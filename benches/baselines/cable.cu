// The cable in CUDA C++, scheduled in each of the usual ways and at each block size.
//
//     cable paper|algebra FIRST_STEP STEPS REPEATS STATE EXPECTED
//
// STATE holds the cells as 19 doubles each, and EXPECTED their voltages after the steps. Each
// variant prints a line: its name, its largest error in mV, and each repeat's microseconds a step.
#include <algorithm>
#include <cmath>
#include <cooperative_groups.h>
#include <string>
#include <vector>

#include "common.cuh"
#include "tp06_algebra.cuh"

constexpr double DT = 0.02, COUPLING = 2.464, STIMULUS = -52.0;
constexpr int STIMULUS_CELLS = 5, STIMULUS_STEPS = 100, PERIOD_STEPS = 20000;

// A column for each state, and a second one for V, which neighbours read.
struct Columns {
    double *data;
    int cells;

    __host__ __device__ double *voltage(int steps) const { return data + size_t(steps % 2 * STATES) * cells; }
    __device__ double &at(int state, int cell) const { return data[size_t(state) * cells + cell]; }
};

template <class Model>
__device__ __forceinline__ void advance(double (&y)[STATES], double left, double right, int cell, int step) {
    const double stimulus = cell < STIMULUS_CELLS && step % PERIOD_STEPS < STIMULUS_STEPS ? STIMULUS : 0.0;
    const double current = Model::react(y, stimulus, DT);
    y[V] += DT * (COUPLING * (left + right - 2.0 * y[V]) - current);
}

template <class Model> __device__ __forceinline__ void through_memory(Columns field, int cell, int first, int done) {
    const double *v = field.voltage(done);
    double y[STATES] = {v[cell]};
    for (int state = 1; state < STATES; state++) y[state] = field.at(state, cell);
    advance<Model>(y, v[max(cell - 1, 0)], v[min(cell + 1, field.cells - 1)], cell, first + done);
    field.voltage(done + 1)[cell] = y[V];
    for (int state = 1; state < STATES; state++) field.at(state, cell) = y[state];
}

template <class Model, int BLOCKS> __global__ __launch_bounds__(256, BLOCKS) void one_step(Columns field, int first, int done) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell < field.cells) through_memory<Model>(field, cell, first, done);
}

template <class Model> __global__ __launch_bounds__(256) void strided(Columns field, int first, int steps) {
    const auto grid = cooperative_groups::this_grid();
    for (int done = 0; done < steps; done++) {
        for (int cell = grid.thread_rank(); cell < field.cells; cell += grid.size())
            through_memory<Model>(field, cell, first, done);
        grid.sync();
    }
}

// Without COUPLED a cell sees only itself. That is no cable, but it times the arithmetic alone.
template <class Model, bool COUPLED> __global__ __launch_bounds__(256, 1) void in_registers(Columns field, int first, int steps) {
    const auto grid = cooperative_groups::this_grid();
    const int cell = min(int(grid.thread_rank()), field.cells - 1);
    double y[STATES];
    for (int state = 0; state < STATES; state++) y[state] = field.at(state, cell);
    for (int done = 0; done < steps; done++) {
        if constexpr (COUPLED) {
            const double *v = field.voltage(done);
            advance<Model>(y, v[max(cell - 1, 0)], v[min(cell + 1, field.cells - 1)], cell, first + done);
            field.voltage(done + 1)[cell] = y[V];
            grid.sync();
        } else {
            advance<Model>(y, y[V], y[V], cell, first + done);
        }
    }
    field.voltage(steps)[cell] = y[V];
    for (int state = 1; state < STATES; state++) field.at(state, cell) = y[state];
}

struct Trial {
    int first, steps, repeats;
    std::vector<double> expected;
    Columns field;
    double *initial;
    cudaStream_t stream;

    // The first repeat is a warm-up.
    template <class Launch> void time(const char *name, int threads, Launch launch) const {
        std::string times;
        for (int repeat = 0; repeat <= repeats; repeat++) {
            CHECK(cudaMemcpyAsync(field.data, initial, sizeof(double) * STATES * field.cells, cudaMemcpyDefault, stream));
            const double time = seconds([&] { CHECK(launch()); }, stream);
            if (repeat > 0) times += " " + std::to_string(1e6 * time / steps);
        }
        std::vector<double> v(field.cells);
        CHECK(cudaMemcpy(v.data(), field.voltage(steps), sizeof(double) * v.size(), cudaMemcpyDefault));
        double error = 0.0;
        for (size_t cell = 0; cell < v.size(); cell++)
            error = std::isnan(v[cell]) ? INFINITY : std::max(error, std::abs(v[cell] - expected[cell]));
        printf("%s/%d %g%s\n", name, threads, error, times.c_str());
    }

    using Kernel = void (*)(Columns, int, int);

    void graph(const char *name, Kernel kernel, int threads) const {
        cudaGraph_t graph;
        cudaGraphExec_t ready;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int done = 0; done < steps; done++)
            kernel<<<(field.cells + threads - 1) / threads, threads, 0, stream>>>(field, first, done);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&ready, graph));
        time(name, threads, [&] { return cudaGraphLaunch(ready, stream); });
        CHECK(cudaGraphExecDestroy(ready));
        CHECK(cudaGraphDestroy(graph));
    }

    // Runs nothing and returns false if a thread is needed for each cell and they do not all fit.
    bool cooperative(const char *name, Kernel kernel, int threads, bool thread_per_cell) {
        int per_sm, sms, blocks = (field.cells + threads - 1) / threads;
        CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel, threads, 0));
        CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
        if (thread_per_cell && blocks > per_sm * sms) return false;
        void *arguments[] = {&field, &first, &steps};
        blocks = std::min(blocks, per_sm * sms);
        time(name, threads, [&] { return cudaLaunchCooperativeKernel(kernel, blocks, threads, arguments, 0, stream); });
        return true;
    }

    template <class Model> void all() {
        for (const int threads : {32, 64, 128, 256}) {
            graph("graph", one_step<Model, 1>, threads);
            graph("graph-80-registers", one_step<Model, 3>, threads);
            if (!cooperative("grid-sync", in_registers<Model, true>, threads, true))
                cooperative("grid-sync", strided<Model>, threads, false);
            cooperative("uncoupled", in_registers<Model, false>, threads, true);
        }
    }
};

int main(int count, char **arguments) {
    if (count != 7) {
        fprintf(stderr, "usage: cable paper|algebra FIRST_STEP STEPS REPEATS STATE EXPECTED\n");
        return 2;
    }
    Trial trial{atoi(arguments[2]), atoi(arguments[3]), atoi(arguments[4]), read_file<double>(arguments[6])};
    const std::vector<double> records = read_file<double>(arguments[5]);
    const size_t cells = trial.field.cells = records.size() / STATES;
    std::vector<double> columns(records.size());
    for (size_t index = 0; index < records.size(); index++) columns[index % STATES * cells + index / STATES] = records[index];

    CHECK(cudaStreamCreate(&trial.stream));
    CHECK(cudaMalloc(&trial.field.data, sizeof(double) * (STATES + 1) * cells));
    CHECK(cudaMalloc(&trial.initial, sizeof(double) * columns.size()));
    CHECK(cudaMemcpy(trial.initial, columns.data(), sizeof(double) * columns.size(), cudaMemcpyDefault));
    if (std::string(arguments[1]) == "algebra") trial.all<Algebra>();
    else trial.all<Paper>();
}
