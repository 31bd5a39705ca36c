//! The CPU's baseline: the paper's formulas in a scalar loop, with `std`'s `exp` and `ln`.

const DT: f64 = 0.02;
const COUPLING: f64 = 2.464;
const FARADAY: f64 = 96_485.341_5;
const THERMAL: f64 = 8314.472 * 310.0 / FARADAY;
const VC: f64 = 0.016_404;
const VSR: f64 = 0.001_094;
const VSS: f64 = 5.468e-5;
const OUTFLOW: f64 = -0.185 / (VC * FARADAY);

/// The states, in the order of the model's `Cell`.
pub type State = [f64; 19];

/// Takes the first `steps` steps of the first beat.
pub fn run(cells: &mut [State], steps: u64) {
    for step in 0..steps {
        let mut left = cells[0][0];
        for index in 0..cells.len() {
            let (v, right) = (cells[index][0], cells[(index + 1).min(cells.len() - 1)][0]);
            let stimulus = if index < 5 && step < 100 { -52.0 } else { 0.0 };
            cells[index] = advance(cells[index], stimulus, COUPLING * (left + right - 2.0 * v));
            left = v;
        }
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + x.exp())
}

fn gate(x: f64, steady: f64, tau: f64) -> f64 {
    steady - (steady - x) * (-DT / tau).exp()
}

fn buffered(calcium: f64, buffer: f64, k: f64) -> f64 {
    1.0 / (1.0 + buffer * k / (calcium + k).powi(2))
}

fn h_and_j_rates(v: f64) -> (f64, f64) {
    if v < -40.0 {
        let alpha_j =
            (-25_428.0 * (0.2444 * v).exp() - 6.948e-6 * (-0.04391 * v).exp()) * (v + 37.78);
        (
            0.057 * (-(v + 80.0) / 6.8).exp()
                + 2.7 * (0.079 * v).exp()
                + 310_000.0 * (0.3485 * v).exp(),
            alpha_j * sigmoid(0.311 * (v + 79.23))
                + 0.02424 * (-0.01052 * v).exp() * sigmoid(-0.1378 * (v + 40.14)),
        )
    } else {
        (
            0.77 / 0.13 * sigmoid(-(v + 10.66) / 11.1),
            0.6 * (0.057 * v).exp() * sigmoid(-0.1 * (v + 32.0)),
        )
    }
}

fn advance(state: State, stimulus: f64, diffusion: f64) -> State {
    let [v, xr1, xr2, xs, m, h, j, d, f, f2, f_cass, s, r, ca_i, ca_sr, ca_ss, r_prime, na_i, k_i] =
        state;
    let rise = |half: f64, width: f64| sigmoid((half - v) * (1.0 / width));
    let fall = |half: f64, width: f64| sigmoid((v - half) * (1.0 / width));
    let bell = |centre: f64, spread: f64| ((v - centre).powi(2) * (-1.0 / spread)).exp();
    let thermal = |factor: f64| (v * (factor / THERMAL)).exp();

    let drive = v - THERMAL * (5.4 / k_i).ln();
    let alpha = 0.1 * sigmoid(0.06 * (drive - 200.0));
    let beta = (3.0 * (0.0002 * (drive + 100.0)).exp() + (0.1 * (drive - 10.0)).exp())
        * sigmoid(-0.5 * drive);
    let conductance = 5.405 * alpha / (alpha + beta)
        + 0.294 * r * s
        + 0.153 * xr1 * xr2
        + 0.0146 * rise(25.0, 5.98);
    let potassium = stimulus
        + conductance * drive
        + 0.392 * xs * xs * (v - THERMAL * (9.6 / (k_i + 0.03 * na_i)).ln());
    let sodium = (14.838 * m.powi(3) * h * j + 0.00029) * (v - THERMAL * (140.0 / na_i).ln());
    let x = (v - 15.0) * (2.0 / THERMAL);
    let ratio = if x.abs() < 1e-7 { 1.0 } else { x / (x.exp() - 1.0) };
    let l_type =
        3.98e-5 * 2.0 * FARADAY * d * f * f2 * f_cass * (0.25 * ca_ss * x.exp() - 2.0) * ratio;
    let calcium =
        0.000_592 * (v - 0.5 * THERMAL * (2.0 / ca_i).ln()) + 0.1238 * ca_i / (ca_i + 0.0005);
    let pump = 2.724 * 5.4 / 6.4 * na_i
        / ((na_i + 40.0) * (1.0 + 0.1245 * thermal(-0.1) + 0.0353 * thermal(-1.0)));
    let exchanger = 1000.0
        * (thermal(0.35) * na_i.powi(3) * 2.0 - thermal(-0.65) * 2.5 * 2_744_000.0 * ca_i)
        / ((669_921.875 + 2_744_000.0) * 3.38 * (1.0 + 0.1 * thermal(-0.65)));

    let k_casr = 2.5 - 1.5 / (1.0 + (1.5 / ca_sr).powi(2));
    let opening = 0.15 / k_casr * ca_ss * ca_ss;
    let release = 0.102 * opening * r_prime / (0.06 + opening) * (ca_sr - ca_ss);
    let uptake = 0.006_375 / (1.0 + (0.00025 / ca_i).powi(2)) - 0.00036 * (ca_sr - ca_i);
    let (transfer, unblocked) = (0.0038 * (ca_ss - ca_i), 1.0 / (1.0 + (20.0 * ca_ss).powi(2)));
    let into_cytoplasm =
        transfer - uptake * (VSR / VC) + (calcium - 2.0 * exchanger) * (OUTFLOW / 2.0);
    let into_subspace = (l_type * (OUTFLOW / 2.0) - transfer) * (VC / VSS) + release * (VSR / VSS);

    let ((h_rate, j_rate), inactive, falling) =
        (h_and_j_rates(v), fall(-71.55, 7.43).powi(2), fall(-30.0, 10.0));
    let alpha_xs = 1400.0 / (1.0 + ((5.0 - v) / 6.0).exp()).sqrt();
    [
        v + DT * (diffusion - (potassium + sodium + l_type + calcium + pump + exchanger)),
        gate(xr1, rise(-26.0, 7.0), 2700.0 * rise(-45.0, 10.0) * fall(-30.0, 11.5)),
        gate(xr2, fall(-88.0, 24.0), 3.36 * rise(-60.0, 20.0) * fall(60.0, 20.0)),
        gate(xs, rise(-5.0, 14.0), alpha_xs * fall(35.0, 15.0) + 80.0),
        gate(
            m,
            rise(-56.86, 9.03).powi(2),
            rise(-60.0, 5.0) * 0.1 * (fall(-35.0, 5.0) + fall(50.0, 200.0)),
        ),
        gate(h, inactive, 1.0 / h_rate),
        gate(j, inactive, 1.0 / j_rate),
        gate(
            d,
            rise(-8.0, 7.5),
            (1.4 * rise(-35.0, 13.0) + 0.25) * 1.4 * fall(-5.0, 5.0) + rise(50.0, 20.0),
        ),
        gate(
            f,
            fall(-20.0, 7.0),
            1102.5 * bell(-27.0, 225.0) + 200.0 * rise(13.0, 10.0) + 180.0 * falling + 20.0,
        ),
        gate(
            f2,
            0.67 * fall(-35.0, 7.0) + 0.33,
            562.0 * bell(-27.0, 240.0) + 31.0 * rise(25.0, 10.0) + 80.0 * falling,
        ),
        f_cass + DT * (0.6 * unblocked + 0.4 - f_cass) / (80.0 * unblocked + 2.0),
        gate(s, fall(-20.0, 5.0), 85.0 * bell(-45.0, 320.0) + 5.0 * fall(20.0, 5.0) + 3.0),
        gate(r, rise(20.0, 6.0), 9.5 * bell(-40.0, 1800.0) + 0.8),
        ca_i + DT * buffered(ca_i, 0.2, 0.001) * into_cytoplasm,
        ca_sr + DT * buffered(ca_sr, 10.0, 0.3) * (uptake - release),
        ca_ss + DT * buffered(ca_ss, 0.4, 0.00025) * into_subspace,
        r_prime + DT * (0.005 * (1.0 - r_prime) - 0.045 * k_casr * ca_ss * r_prime),
        na_i + DT * OUTFLOW * (sodium + 3.0 * (pump + exchanger)),
        k_i + DT * OUTFLOW * (potassium - 2.0 * pump),
    ]
}
