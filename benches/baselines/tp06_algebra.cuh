// The cell model with the Rust model's algebra: shared exponentials and shared divisions.
#pragma once

#include "tp06.cuh"

struct Fraction {
    double top, bottom;

    __device__ double value() const { return top * (1.0 / bottom); }
    __device__ Fraction operator+(Fraction b) const { return {top * b.bottom + b.top * bottom, bottom * b.bottom}; }
    __device__ Fraction operator+(double term) const { return {top + term * bottom, bottom}; }
    __device__ Fraction operator*(Fraction b) const { return {top * b.top, bottom * b.bottom}; }
    __device__ Fraction operator*(double factor) const { return {top * factor, bottom}; }
};

// Replaces each number by its reciprocal, with one division.
template <int N> __device__ __forceinline__ void invert(double (&numbers)[N]) {
    double before[N] = {1.0};
    for (int n = 1; n < N; n++) before[n] = before[n - 1] * numbers[n - 1];
    double inverse = 1.0 / (before[N - 1] * numbers[N - 1]);
    for (int n = N - 1; n >= 0; n--) {
        const double number = numbers[n];
        numbers[n] = before[n] * inverse;
        inverse *= number;
    }
}

template <int N> struct Values {
    double of[N];
};

template <int N> __device__ __forceinline__ Values<N> values(const Fraction (&fractions)[N]) {
    Values<N> result;
    for (int n = 0; n < N; n++) result.of[n] = fractions[n].bottom;
    invert(result.of);
    for (int n = 0; n < N; n++) result.of[n] *= fractions[n].top;
    return result;
}

struct Gate {
    State which;
    Fraction steady, tau;
};

template <int N> __device__ __forceinline__ void advance_gates(double (&y)[STATES], double dt, const Gate (&gates)[N]) {
    double inverses[N];
    for (int n = 0; n < N; n++) inverses[n] = gates[n].steady.bottom * gates[n].tau.top;
    invert(inverses);
    for (int n = 0; n < N; n++) {
        const auto [which, steady, tau] = gates[n];
        const double target = steady.top * tau.top * inverses[n];
        y[which] = target + (y[which] - target) * exp(-dt * (tau.bottom * steady.bottom * inverses[n]));
    }
}

template <int N> __device__ __forceinline__ double power(double x) {
    if constexpr (N == 1) return x;
    else if constexpr (N % 2 == 0) return power<N / 2>(x * x);
    else return x * power<N - 1>(x);
}

__host__ __device__ constexpr double constant_exp(double x) {
    double sum = 1.0, term = 1.0;
    for (int n = 1; n < 90; n++) sum += term *= (x < 0 ? -x : x) / n;
    return x < 0 ? 1.0 / sum : sum;
}

// `e` is exp(v / width). The lambda makes sure that the constant is folded.
#define FOLDED_EXP(x) ([] { constexpr double value = constant_exp(x); return value; }())
#define RISING(e, width, half) (Fraction{e, e + FOLDED_EXP(double(half) / (width))})
#define FALLING(e, width, half) (Fraction{1.0, 1.0 + e * FOLDED_EXP(-double(half) / (width))})

struct Algebra {
    static __device__ __forceinline__ Fraction buffered(double calcium, double buffer, double k) {
        return {square(calcium + k), square(calcium + k) + buffer * k};
    }

    static __device__ __forceinline__ double potassium_current(const double (&y)[STATES]) {
        constexpr double LN_KO = 1.6863989535702288, LN_KS_OUTSIDE = 2.2617630984737906;
        const double drive = y[V] + THERMAL * (log(y[KI]) - LN_KO), z = exp(drive * 0.02);
        const double slow_drive = y[V] + THERMAL * (log(y[KI] + 0.03 * y[NAI]) - LN_KS_OUTSIDE);
        const double z3 = power<3>(z), z25 = power<25>(z), e598 = exp(y[V] * (1 / 5.98));
        const Fraction alpha = FALLING(z3, 50.0 / 3, 200) * 0.1;
        const Fraction beta = RISING(z25, 2, 0) * (3.0 * exp(drive * 0.0002 + 0.02) + power<5>(z) * FOLDED_EXP(-1.0));
        const Fraction k1{5.405 * alpha.top * beta.bottom, (alpha + beta).top};
        const Fraction rest = RISING(e598, 5.98, 25) * 0.0146 + (0.294 * y[R] * y[S] + 0.153 * y[XR1] * y[XR2]);
        return (k1 + rest).value() * drive + 0.392 * square(y[XS]) * slow_drive;
    }

    static __device__ __forceinline__ void gates(double (&y)[STATES], double dt) {
        const double v = y[V], e120 = exp(v * (1 / 120.0)), e14 = exp(v * (1 / 14.0)), e7 = e14 * e14;
        const double e24 = power<5>(e120), e20 = power<6>(e120), e15 = power<8>(e120), e12 = power<10>(e120);
        const double e10 = e20 * e20, e75 = e15 * e15, e6 = e12 * e12, e5 = e10 * e10;
        const double e903 = exp(v * (1 / 9.03)), e200 = exp(v * 0.005), e743 = exp(v * (1 / 7.43));
        const double e13 = exp(v * (1 / 13.0)), e115 = exp(v * (1 / 11.5)), wide = exp(square(v + 27.0) * (-1 / 3600.0));

        const bool below = v < -40.0;
        const double a = exp(below ? (v + 80.0) * (-1 / 6.8) : (v + 10.66) * (-1 / 11.1));
        const double b = exp(v * (below ? 0.079 : 0.057)), c = exp(below ? 0.3485 * v : -0.1 * (v + 32.0));
        Fraction h{0.77 / 0.13, 1.0 + a}, j{0.6 * b, 1.0 + c};
        if (below) {
            h = {0.057 * a + 2.7 * b + 310000.0 * c, 1.0};
            j = Fraction{(-25428.0 * exp(0.2444 * v) - 6.948e-6 * exp(-0.04391 * v)) * (v + 37.78),
                         1.0 + exp(0.311 * (v + 79.23))} +
                Fraction{0.02424 * exp(-0.01052 * v), 1.0 + exp(-0.1378 * (v + 40.14))};
        }
        const Fraction active = RISING(e903, 9.03, -56.86), inactive = FALLING(e743, 7.43, -71.55);
        const Fraction falling = FALLING(e10, 10, -30);
        advance_gates(y, dt, {
            Gate{M, active * active, RISING(e5, 5, -60) * ((FALLING(e5, 5, -35) + FALLING(e200, 200, 50)) * 0.1)},
            Gate{H, inactive * inactive, {h.bottom, h.top}},
            Gate{J, inactive * inactive, {j.bottom, j.top}},
        });
        advance_gates(y, dt, {
            Gate{D, RISING(e75, 7.5, -8), (RISING(e13, 13, -35) * 1.4 + 0.25) * (FALLING(e5, 5, -5) * 1.4) + RISING(e20, 20, 50)},
            Gate{R, RISING(e6, 6, 20), {9.5 * exp(square(v + 40.0) * (-1 / 1800.0)) + 0.8, 1.0}},
            Gate{S, FALLING(e5, 5, -20), FALLING(e5, 5, 20) * 5.0 + (85.0 * exp(square(v + 45.0) * (-1 / 320.0)) + 3.0)},
        });
        advance_gates(y, dt, {
            Gate{F, FALLING(e7, 7, -20), RISING(e10, 10, 13) * 200.0 + falling * 180.0 + (1102.5 * power<16>(wide) + 20.0)},
            Gate{F2, FALLING(e7, 7, -35) * 0.67 + 0.33, RISING(e10, 10, 25) * 31.0 + falling * 80.0 + 562.0 * power<15>(wide)},
        });
        advance_gates(y, dt, {
            Gate{XR1, RISING(e7, 7, -26), RISING(e10, 10, -45) * FALLING(e115, 11.5, -30) * 2700.0},
            Gate{XR2, FALLING(e24, 24, -88), RISING(e20, 20, -60) * FALLING(e20, 20, 60) * 3.36},
            Gate{XS, RISING(e14, 14, -5), FALLING(e15, 15, 35) * (1400.0 * e12 * rsqrt(RISING(e6, 6, 5).bottom)) + 80.0},
        });
    }

    // Advances every state but V, and returns the membrane current.
    static __device__ __forceinline__ double react(double (&y)[STATES], double stimulus, double dt) {
        constexpr double LN_NAO = 4.941642422609304, LN_CAO = 0.6931471805599453;
        const double v = y[V], cai = y[CAI], casr = y[CASR], cass = y[CASS], nai = y[NAI];
        const double potassium = potassium_current(y) + stimulus;
        const double sodium = (14.838 * power<3>(y[M]) * (y[H] * y[J]) + 0.00029) * (v + THERMAL * (log(nai) - LN_NAO));
        const double x = (v - 15.0) * (2.0 / THERMAL), growth = expm1(x);
        const double open = 3.98e-5 * 2.0 * FARADAY * (y[D] * y[F]) * (y[F2] * y[FCASS]);
        const Fraction ratio = x == 0.0 ? Fraction{1.0, 1.0} : Fraction{x, growth};
        const double w = exp(v * (0.05 / THERMAL)), w20 = power<20>(w);
        const auto [l_type, calcium_pump, pump, exchanger] = values({
            ratio * (open * (0.25 * cass * (growth + 1.0) - CAO)),
            Fraction{0.1238 * cai, cai + 0.0005},
            Fraction{2.724 * KO / (KO + 1.0) * nai, nai + 40.0} * Fraction{w20, 0.1245 * power<18>(w) + w20 + 0.0353},
            Fraction{EXCHANGER * (w20 * CAO * power<3>(nai) - 2.5 * NAO * NAO * NAO * cai), power<13>(w) + 0.1},
        }).of;
        const double outward = 0.000592 * (v + 0.5 * THERMAL * (log(cai) - LN_CAO)) + calcium_pump;

        const double opening = 0.15 * cass * cass, blocked = 400.0 * cass * cass + 1.0;
        const Fraction load{casr * casr + 5.625, casr * casr + 2.25}, closing = load * 0.06 + opening;
        const auto [kcasr, release, pumped, inactivation, free_i, free_sr, free_ss] = values({
            load,
            Fraction{closing.bottom, closing.top} * (0.102 * opening * y[RPRIME] * (casr - cass)),
            Fraction{0.006375 * cai * cai, cai * cai + 6.25e-8},
            Fraction{(0.4 - y[FCASS]) * blocked + 0.6, 2.0 * blocked + 80.0},
            buffered(cai, 0.2, 0.001),
            buffered(casr, 10.0, 0.3),
            buffered(cass, 0.4, 0.00025),
        }).of;
        const double uptake = pumped + 0.00036 * (cai - casr), transfer = 0.0038 * (cass - cai);
        y[CAI] += dt * free_i * ((outward - 2.0 * exchanger) * (OUTFLOW / 2) + transfer - uptake * (VSR / VC));
        y[CASR] += dt * free_sr * (uptake - release);
        y[CASS] += dt * free_ss * (release * (VSR / VSS) + (l_type * (OUTFLOW / 2) - transfer) * (VC / VSS));
        y[RPRIME] += dt * (0.005 * (1.0 - y[RPRIME]) - 0.045 * cass * y[RPRIME] * kcasr);
        y[FCASS] += dt * inactivation;
        y[NAI] += dt * OUTFLOW * (3.0 * (pump + exchanger) + sodium);
        y[KI] += dt * OUTFLOW * (potassium - 2.0 * pump);
        gates(y, dt);
        return potassium + sodium + l_type + outward + pump + exchanger;
    }
};
