// The cell model as the paper writes it, with constant divisors turned into products.
#pragma once

// The order of the Rust model's `Cell`.
enum State { V, XR1, XR2, XS, M, H, J, D, F, F2, FCASS, S, R, CAI, CASR, CASS, RPRIME, NAI, KI, STATES };

constexpr double FARADAY = 96485.3415, THERMAL = 8314.472 * 310.0 / FARADAY;
constexpr double VC = 0.016404, VSR = 0.001094, VSS = 5.468e-5;
constexpr double KO = 5.4, NAO = 140.0, CAO = 2.0;
constexpr double OUTFLOW = -0.185 / (VC * FARADAY);
constexpr double EXCHANGER = 1000.0 / ((87.5 * 87.5 * 87.5 + NAO * NAO * NAO) * (1.38 + CAO));

__device__ __forceinline__ double square(double x) { return x * x; }

struct Paper {
    static __device__ __forceinline__ double sigmoid(double x) { return 1.0 / (1.0 + exp(x)); }

    static __device__ __forceinline__ double buffered(double calcium, double buffer, double k) {
        return 1.0 / (1.0 + buffer * k / square(calcium + k));
    }

    // Advances every state but V, and returns the membrane current.
    static __device__ __forceinline__ double react(double (&y)[STATES], double stimulus, double dt) {
        const double v = y[V], cai = y[CAI], casr = y[CASR], cass = y[CASS], nai = y[NAI];

        const double k_drive = v - THERMAL * log(KO / y[KI]);
        const double alpha_k1 = 0.1 * sigmoid(0.06 * (k_drive - 200.0));
        const double beta_k1 =
            (3.0 * exp(0.0002 * (k_drive + 100.0)) + exp(0.1 * (k_drive - 10.0))) / (1.0 + exp(-0.5 * k_drive));
        const double potassium =
            k_drive * (5.405 * alpha_k1 / (alpha_k1 + beta_k1) + 0.294 * y[R] * y[S] + 0.153 * y[XR1] * y[XR2] +
                       0.0146 * sigmoid((25.0 - v) * (1 / 5.98))) +
            0.392 * square(y[XS]) * (v - THERMAL * log((KO + 0.03 * NAO) / (y[KI] + 0.03 * nai)));
        const double sodium = (14.838 * y[M] * y[M] * y[M] * y[H] * y[J] + 0.00029) * (v - THERMAL * log(NAO / nai));
        const double x = (v - 15.0) * (2.0 / THERMAL), ex = exp(x);
        const double l_type = 3.98e-5 * 2.0 * FARADAY * y[D] * y[F] * y[F2] * y[FCASS] * (0.25 * cass * ex - CAO) *
                              (fabs(x) < 1e-7 ? 1.0 : x / (ex - 1.0));
        const double background = 0.000592 * (v - 0.5 * THERMAL * log(CAO / cai));
        const double calcium_pump = 0.1238 * cai / (cai + 0.0005);
        const double sodium_pump =
            2.724 * KO / (KO + 1.0) * nai /
            ((nai + 40.0) * (1.0 + 0.1245 * exp(v * (-0.1 / THERMAL)) + 0.0353 * exp(v * (-1.0 / THERMAL))));
        const double inward = exp(v * (-0.65 / THERMAL));
        const double exchanger =
            EXCHANGER * (exp(v * (0.35 / THERMAL)) * nai * nai * nai * CAO - inward * (2.5 * NAO * NAO * NAO) * cai) /
            (1.0 + 0.1 * inward);

        const double kcasr = 2.5 - 1.5 / (1.0 + square(1.5 / casr)), opening = 0.15 / kcasr * cass * cass;
        const double release = 0.102 * opening * y[RPRIME] / (0.06 + opening) * (casr - cass);
        const double uptake = 0.006375 / (1.0 + 0.00025 * 0.00025 / (cai * cai)) - 0.00036 * (casr - cai);
        const double transfer = 0.0038 * (cass - cai), unblocked = 1.0 / (1.0 + square(cass * 20.0));
        y[CAI] += dt * buffered(cai, 0.2, 0.001) *
                  (transfer - uptake * (VSR / VC) + (background + calcium_pump - 2.0 * exchanger) * (OUTFLOW / 2));
        y[CASR] += dt * buffered(casr, 10.0, 0.3) * (uptake - release);
        y[CASS] += dt * buffered(cass, 0.4, 0.00025) *
                   (l_type * (OUTFLOW / 2 * VC / VSS) + release * (VSR / VSS) - transfer * (VC / VSS));
        y[RPRIME] += dt * (0.005 * (1.0 - y[RPRIME]) - 0.045 * kcasr * cass * y[RPRIME]);
        y[FCASS] += dt * (0.6 * unblocked + 0.4 - y[FCASS]) / (80.0 * unblocked + 2.0);
        y[NAI] += dt * OUTFLOW * (sodium + 3.0 * (sodium_pump + exchanger));
        y[KI] += dt * OUTFLOW * (potassium + stimulus - 2.0 * sodium_pump);

        const auto relax = [&](State gate, double steady, double exponent) {
            y[gate] = steady - (steady - y[gate]) * exp(exponent);
        };
        const auto gate = [&](State which, double steady, double tau) { relax(which, steady, -dt / tau); };
        double h_rate, j_rate;
        if (v < -40.0) {
            h_rate = 0.057 * exp((v + 80.0) * (-1 / 6.8)) + 2.7 * exp(0.079 * v) + 310000.0 * exp(0.3485 * v);
            j_rate = (-25428.0 * exp(0.2444 * v) - 6.948e-6 * exp(-0.04391 * v)) * (v + 37.78) /
                         (1.0 + exp(0.311 * (v + 79.23))) +
                     0.02424 * exp(-0.01052 * v) / (1.0 + exp(-0.1378 * (v + 40.14)));
        } else {
            h_rate = 0.77 / 0.13 * sigmoid((v + 10.66) * (-1 / 11.1));
            j_rate = 0.6 * exp(0.057 * v) / (1.0 + exp(-0.1 * (v + 32.0)));
        }
        const double inactive = square(sigmoid((v + 71.55) * (1 / 7.43)));
        relax(H, inactive, -dt * h_rate);
        relax(J, inactive, -dt * j_rate);
        gate(M, square(sigmoid((-56.86 - v) * (1 / 9.03))),
             sigmoid((-60.0 - v) * 0.2) * 0.1 * (sigmoid((v + 35.0) * 0.2) + sigmoid((v - 50.0) * 0.005)));
        gate(D, sigmoid((-8.0 - v) * (1 / 7.5)),
             (1.4 * sigmoid((-35.0 - v) * (1 / 13.0)) + 0.25) * 1.4 * sigmoid((v + 5.0) * 0.2) +
                 sigmoid((50.0 - v) * 0.05));
        const double falling = sigmoid((v + 30.0) * 0.1);
        gate(F, sigmoid((v + 20.0) * (1 / 7.0)),
             1102.5 * exp(square(v + 27.0) * (-1 / 225.0)) + 200.0 * sigmoid((13.0 - v) * 0.1) + 180.0 * falling + 20.0);
        gate(F2, 0.67 * sigmoid((v + 35.0) * (1 / 7.0)) + 0.33,
             562.0 * exp(square(v + 27.0) * (-1 / 240.0)) + 31.0 * sigmoid((25.0 - v) * 0.1) + 80.0 * falling);
        gate(R, sigmoid((20.0 - v) * (1 / 6.0)), 9.5 * exp(square(v + 40.0) * (-1 / 1800.0)) + 0.8);
        gate(S, sigmoid((v + 20.0) * 0.2),
             85.0 * exp(square(v + 45.0) * (-1 / 320.0)) + 5.0 * sigmoid((v - 20.0) * 0.2) + 3.0);
        gate(XR1, sigmoid((-26.0 - v) * (1 / 7.0)),
             2700.0 * sigmoid((-45.0 - v) * 0.1) * sigmoid((v + 30.0) * (1 / 11.5)));
        gate(XR2, sigmoid((v + 88.0) * (1 / 24.0)), 3.36 * sigmoid((-60.0 - v) * 0.05) * sigmoid((v - 60.0) * 0.05));
        gate(XS, sigmoid((-5.0 - v) * (1 / 14.0)),
             1400.0 * rsqrt(1.0 + exp((5.0 - v) * (1 / 6.0))) * sigmoid((v - 35.0) * (1 / 15.0)) + 80.0);

        return potassium + sodium + l_type + background + calcium_pump + sodium_pump + exchanger + stimulus;
    }
};
