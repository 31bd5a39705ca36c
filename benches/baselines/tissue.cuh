// A cable or a sheet of heart cells, scheduled in each of the usual ways and at each block size.
//
//     PROGRAM COLUMNS FIRST_STEP STEPS REPEATS STATE EXPECTED
//
// STATE holds the cells as records of doubles, in rows of COLUMNS, and EXPECTED their voltages after
// the steps. The error is the largest. A model has STATES, of which the voltage is the first,
// DIMENSIONS, and `advance`, which takes one cell through a step.
#pragma once

#include "schedules.cuh"

// The neighbours' voltages. A cable has none above or below.
struct Near {
    double left, right, above, below;
};

// A column for each state, and a second one for the voltage, which neighbours read.
template <class Model> struct Columns {
    double *data;
    int cells, width;

    __host__ __device__ double *voltage(int steps) const { return data + size_t(steps % 2 * Model::STATES) * cells; }
    __device__ double &at(int state, int cell) const { return data[size_t(state) * cells + cell]; }

    __device__ __forceinline__ void advance(double (&y)[Model::STATES], int cell, int first, int done) const {
        const double *v = voltage(done);
        const int column = Model::DIMENSIONS == 1 ? cell : cell % width;
        Near near{v[cell - (column > 0)], v[cell + (column < width - 1)]};
        if constexpr (Model::DIMENSIONS == 2) {
            near.above = v[cell >= width ? cell - width : cell];
            near.below = v[cell + width < cells ? cell + width : cell];
        }
        Model::advance(y, near, column, first + done);
        voltage(done + 1)[cell] = y[0];
    }
};

template <class Model> __device__ __forceinline__ void through_memory(Columns<Model> field, int cell, int first, int done) {
    double y[Model::STATES] = {field.voltage(done)[cell]};
    for (int state = 1; state < Model::STATES; state++) y[state] = field.at(state, cell);
    field.advance(y, cell, first, done);
    for (int state = 1; state < Model::STATES; state++) field.at(state, cell) = y[state];
}

template <class Model, int BLOCKS> __global__ __launch_bounds__(256, BLOCKS) void one_step(Columns<Model> field, int first, int done) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell < field.cells) through_memory(field, cell, first, done);
}

template <class Model> __global__ __launch_bounds__(256) void strided(Columns<Model> field, int first, int steps) {
    const auto grid = cooperative_groups::this_grid();
    for (int done = 0; done < steps; done++) {
        for (int cell = grid.thread_rank(); cell < field.cells; cell += grid.size()) through_memory(field, cell, first, done);
        grid.sync();
    }
}

template <class Model> __global__ __launch_bounds__(256, 1) void in_registers(Columns<Model> field, int first, int steps) {
    const auto grid = cooperative_groups::this_grid();
    const int cell = min(int(grid.thread_rank()), field.cells - 1);
    double y[Model::STATES];
    for (int state = 0; state < Model::STATES; state++) y[state] = field.at(state, cell);
    for (int done = 0; done < steps; done++) {
        field.advance(y, cell, first, done);
        grid.sync();
    }
    for (int state = 1; state < Model::STATES; state++) field.at(state, cell) = y[state];
}

template <class Model> int run(int count, char **arguments) {
    if (count != 7) {
        fprintf(stderr, "usage: %s COLUMNS FIRST_STEP STEPS REPEATS STATE EXPECTED\n", arguments[0]);
        return 2;
    }
    constexpr int STATES = Model::STATES;
    const std::vector<double> records = read_file<double>(arguments[5]), expected = read_file<double>(arguments[6]);
    const size_t cells = records.size() / STATES;
    std::vector<double> columns(records.size());
    for (size_t index = 0; index < records.size(); index++) columns[index % STATES * cells + index / STATES] = records[index];
    const double *initial = upload(columns);
    const Columns<Model> field{allocate<double>((STATES + 1) * cells), int(cells), atoi(arguments[1])};
    const int first = atoi(arguments[2]);

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] {
        CHECK(cudaMemcpyAsync(field.data, initial, sizeof(double) * columns.size(), cudaMemcpyDefault, trial.stream));
    };
    trial.error = [&] { return largest_difference(download(field.voltage(trial.steps), cells), expected); };
    for (const int threads : {32, 64, 128, 256}) {
        const auto graph = [&](const char *name, auto kernel) {
            trial.graph(name, threads, [&](int done) {
                kernel<<<(field.cells + threads - 1) / threads, threads, 0, trial.stream>>>(field, first, done);
            });
        };
        const auto cooperative = [&](auto kernel, bool thread_per_cell) {
            return trial.cooperative("grid-sync", threads, field.cells, thread_per_cell, kernel, field, first, trial.steps);
        };
        graph("graph", one_step<Model, 1>);
        graph("graph-128-registers", one_step<Model, 2>);
        graph("graph-80-registers", one_step<Model, 3>);
        if (!cooperative(in_registers<Model>, true)) cooperative(strided<Model>, false);
    }
    return 0;
}
