// The ten Tusscher cell in tissue whose first columns are paced.
#pragma once

#include "tissue.cuh"
#include "tp06.cuh"

template <int AXES> struct Paced {
    static constexpr int STATES = State::STATES, DIMENSIONS = AXES;
    static constexpr double DT = 0.02, COUPLING = 2.464, STIMULUS = -52.0;
    static constexpr int STIMULUS_CELLS = 5, STIMULUS_STEPS = 100, PERIOD_STEPS = 20000;

    static __device__ __forceinline__ void advance(double (&y)[STATES], Near near, int column, int step) {
        const double stimulus = column < STIMULUS_CELLS && step % PERIOD_STEPS < STIMULUS_STEPS ? STIMULUS : 0.0;
        const double current = Paper::react(y, stimulus, DT);
        const double around = AXES == 1 ? near.left + near.right : near.left + near.right + near.above + near.below;
        y[V] += DT * (COUPLING * (around - 2.0 * AXES * y[V]) - current);
    }
};
