// The cable in CUDA C++, scheduled in each of the usual ways and at each block size.
//
//     cable paper|algebra FIRST_STEP STEPS REPEATS STATE EXPECTED
//
// STATE holds the cells as 19 doubles each, and EXPECTED their voltages after the steps. The
// error is the largest, in mV.
#include "schedules.cuh"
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

template <class Model> void run_all(const Trial &trial, Columns field, int first) {
    for (const int threads : {32, 64, 128, 256}) {
        const auto graph = [&](const char *name, auto kernel) {
            trial.graph(name, threads, [&](int done) {
                kernel<<<(field.cells + threads - 1) / threads, threads, 0, trial.stream>>>(field, first, done);
            });
        };
        const auto cooperative = [&](const char *name, auto kernel, bool thread_per_cell) {
            return trial.cooperative(name, threads, field.cells, thread_per_cell, kernel, field, first, trial.steps);
        };
        graph("graph", one_step<Model, 1>);
        graph("graph-80-registers", one_step<Model, 3>);
        if (!cooperative("grid-sync", in_registers<Model, true>, true)) cooperative("grid-sync", strided<Model>, false);
        cooperative("uncoupled", in_registers<Model, false>, true);
    }
}

int main(int count, char **arguments) {
    if (count != 7) {
        fprintf(stderr, "usage: cable paper|algebra FIRST_STEP STEPS REPEATS STATE EXPECTED\n");
        return 2;
    }
    const std::vector<double> records = read_file<double>(arguments[5]), expected = read_file<double>(arguments[6]);
    const size_t cells = records.size() / STATES;
    std::vector<double> columns(records.size());
    for (size_t index = 0; index < records.size(); index++) columns[index % STATES * cells + index / STATES] = records[index];
    const double *initial = upload(columns);
    const Columns field{allocate<double>((STATES + 1) * cells), int(cells)};

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] {
        CHECK(cudaMemcpyAsync(field.data, initial, sizeof(double) * columns.size(), cudaMemcpyDefault, trial.stream));
    };
    trial.error = [&] { return largest_difference(download(field.voltage(trial.steps), cells), expected); };
    if (std::string(arguments[1]) == "algebra") run_all<Algebra>(trial, field, atoi(arguments[2]));
    else run_all<Paper>(trial, field, atoi(arguments[2]));
}
