//! Advice from measurements that follow known models.

#![cfg(test)]

use bbprof_counters::{MeasuredRegion, Measurement, Run, Sample, Side, Standard, UsefulWork};
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

const SIZES: [u64; 6] = [16, 64, 256, 1024, 2048, 4096];
const LAUNCHES: u64 = 10;

/// A region of 10 launches, 8 (n - 2)² flops and 8 n² bytes. Costs are in nanoseconds.
#[derive(Clone, Copy)]
struct Truth {
    host_flop: f64,
    host_launch: f64,
    device_flop: f64,
    device_launch: f64,
    byte: f64,
}

const CROSSING: Truth =
    Truth { host_flop: 2.0, host_launch: 100.0, device_flop: 0.02, device_launch: 2e5, byte: 0.1 };

fn flops(n: u64) -> u64 {
    8 * (n - 2) * (n - 2)
}

impl Truth {
    fn host(&self, n: u64) -> f64 {
        LAUNCHES as f64 * self.host_launch + flops(n) as f64 * self.host_flop
    }

    fn kernel(&self, n: u64) -> f64 {
        LAUNCHES as f64 * self.device_launch + flops(n) as f64 * self.device_flop
    }

    fn transfer(&self, n: u64) -> f64 {
        (8 * n * n) as f64 * self.byte
    }

    fn crossing(&self) -> f64 {
        (4..).find(|&n| self.kernel(n) + self.transfer(n) < self.host(n)).unwrap() as f64
    }

    fn advise(&self, sizes: &[u64], disturb: impl FnMut(u64, Side) -> f64) -> Value {
        decide(&self.measure(sizes, disturb))
    }

    /// Five runs on each side, each of whose times `disturb` multiplies.
    fn measure(&self, sizes: &[u64], mut disturb: impl FnMut(u64, Side) -> f64) -> Measurement {
        let (mut measurement, mut region) = (Measurement::default(), MeasuredRegion::default());
        (region.name, region.standard) = ("solve$_omp_fn$0".into(), Standard::OpenAcc);
        let id = measurement.regions.push(region);
        let sides = [[Side::Device, Side::Fallback]; 5].concat();
        for (&n, side) in sizes
            .iter()
            .flat_map(|n| sides.iter().chain(&[Side::Counted]).map(move |&side| (n, side)))
        {
            let (mut run, mut sample, factor) =
                (Run::new(n, side), Sample::new(id), disturb(n, side));
            if side == Side::Fallback {
                (sample.host_runs, sample.time.total_ns) =
                    (LAUNCHES, (factor * self.host(n)) as u64);
            } else {
                sample.launches = LAUNCHES;
                (sample.transfers.to_device, sample.transfers.to_host) = (4 * n * n, 4 * n * n);
                sample.time.kernel_ns = (factor * self.kernel(n)) as u64;
                sample.time.total_ns = (factor * (self.kernel(n) + self.transfer(n))) as u64;
                run.start_ns = 300_000_000;
            }
            let work = UsefulWork {
                instructions: 5 * flops(n),
                flops: flops(n),
                redundant_instructions: 0,
            };
            sample.work = (side == Side::Counted).then_some(work);
            run.samples.push(sample);
            measurement.runs.push(run);
        }
        measurement
    }
}

fn decide(measurement: &Measurement) -> Value {
    let advice = bbprof_advise::advise(measurement, "n").unwrap().json();
    let advice: Value = serde_json::from_str(&advice).unwrap();
    assert_eq!(advice["device_start_ns"], 300_000_000);
    advice["decisions"][0].clone()
}

fn quiet(_: u64, _: Side) -> f64 {
    1.0
}

fn is_near(found: &Value, expected: f64, share: f64) -> bool {
    (found.as_f64().unwrap_or(f64::NAN) / expected - 1.0).abs() <= share
}

fn makes_no_claim(decision: &Value, verdict: &str, words: &str) {
    assert!(decision["verdict"] == verdict && decision["is_confident"] == false, "{decision:#}");
    assert!(decision["condition"].is_null() && decision["regions"][0]["if_clause"].is_null());
    assert!(decision["reason"].as_str().unwrap().contains(words), "{}", decision["reason"]);
}

#[test]
fn a_known_model_is_recovered() {
    let decision = CROSSING.advise(&SIZES, quiet);
    let region = &decision["regions"][0];
    let (counts, times) = (&region["counts"], &region["times_ns"]);
    assert_eq!(counts["flops"]["terms"], json!({"n²": 8.0, "n": -32.0, "1": 32.0}));
    assert_eq!(counts["launches"]["text"], "10");
    assert_eq!(counts["to_device"]["text"], "4 n²");
    for (side, term, expected) in [
        ("host", "flop", CROSSING.host_flop),
        ("host", "launch", CROSSING.host_launch),
        ("kernel", "flop", CROSSING.device_flop),
        ("kernel", "launch", CROSSING.device_launch),
        ("transfer", "byte", CROSSING.byte),
    ] {
        assert!(is_near(&times[side]["terms"][term], expected, 0.01), "{times:#}");
    }
    assert_eq!(region["if_clause"], format!("if(n >= {})", CROSSING.crossing()));
}

#[test]
fn runs_without_a_time_are_left_out() {
    for side in [Side::Device, Side::Fallback] {
        let decision = CROSSING.advise(&SIZES, |_, own| f64::from(own != side));
        makes_no_claim(&decision, "unsure", "timed on all sides at 0 sizes");
    }
    let mut factors = [0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0].into_iter().cycle();
    let decision = CROSSING.advise(&SIZES, |_, _| factors.next().unwrap());
    assert_eq!(decision["crossings"], json!([CROSSING.crossing() as u64]));
}

#[test]
fn a_little_noise_moves_the_crossing_little() {
    for seed in 0..50 {
        let mut random = rand_pcg::Pcg32::seed_from_u64(seed);
        let truth = Truth { device_launch: random.random_range(1e4..5e6), ..CROSSING };
        let decision = truth.advise(&SIZES, |_, _| random.random_range(0.95..1.05));
        assert!(is_near(&decision["crossings"][0], truth.crossing(), 0.05), "{seed}: {decision:#}");
    }
}

#[test]
fn noisy_runs_are_declined() {
    for seed in 0..50 {
        let mut random = rand_pcg::Pcg32::seed_from_u64(seed);
        let decision = CROSSING.advise(&SIZES, |_, _| 10f64.powf(random.random_range(-1.0..1.0)));
        makes_no_claim(&decision, "unsure", "; measure ");
    }
}

#[test]
fn noise_does_not_hide_a_side_that_wins_every_run() {
    let mut runs = 0;
    let mut one_in_five_is_undisturbed = |_, side| {
        runs += u32::from(side == Side::Fallback);
        if side == Side::Fallback && runs % 5 != 0 { 2.0 } else { 1.0 }
    };
    let decision = CROSSING.advise(&SIZES, &mut one_in_five_is_undisturbed);
    makes_no_claim(&decision, "unsure", "differ by ±50% on the host");
    let slow_host = Truth { host_launch: 1e6, ..CROSSING };
    let decision = slow_host.advise(&SIZES, one_in_five_is_undisturbed);
    makes_no_claim(&decision, "outside", "the device wins at all measured sizes, but the fastest");
    assert!(decision["starts_on_device"] == true && decision["extrapolated_crossing"].is_null());
}

#[test]
fn a_step_in_a_count_is_not_taken_for_a_high_power() {
    let bytes = |n: u64| if n < 1000 { 160 * n + 288 } else { 128 * n };
    let mut measurement = CROSSING.measure(&[32, 64, 128, 256, 1024], quiet);
    for run in &mut measurement.runs {
        run.samples[0].transfers.to_device = bytes(run.size);
    }
    let formula = &decide(&measurement)["regions"][0]["counts"]["to_device"];
    let terms = formula["terms"].as_object().unwrap();
    assert!(terms.len() == 1 && is_near(&terms["n"], 144.0, 0.12), "{formula:#}");
}

#[test]
fn steady_times_that_follow_no_model_are_declined() {
    let bumps = |n, side| if side == Side::Fallback && [64, 1024].contains(&n) { 6.0 } else { 1.0 };
    makes_no_claim(&CROSSING.advise(&SIZES, bumps), "unsure", "the fit is poor");
}

#[test]
fn a_crossing_outside_the_sizes_is_only_estimated() {
    for sizes in [[16, 32, 64, 128], [1024, 2048, 4096, 8192]] {
        let decision = CROSSING.advise(&sizes, quiet);
        makes_no_claim(&decision, "outside", "measure there");
        assert!(
            is_near(&decision["extrapolated_crossing"], CROSSING.crossing(), 0.05),
            "{decision:#}"
        );
    }
}

#[test]
fn always_and_never_come_with_their_reasons() {
    let never = Truth { byte: 5.0, ..CROSSING }.advise(&SIZES, quiet);
    assert_eq!(never["verdict"], "never");
    assert!(never["reason"].as_str().unwrap().ends_with("for transfers"), "{}", never["reason"]);
    let always = Truth { host_launch: 1e6, ..CROSSING }.advise(&SIZES, quiet);
    assert_eq!(always["verdict"], "always");
    assert!(always["reason"].as_str().unwrap().contains("as fast"), "{}", always["reason"]);
}

#[test]
fn a_host_that_outgrows_its_caches_still_gets_advice() {
    let slowdown = |n: u64| 1.0 + n as f64 / 500.0;
    let decision =
        CROSSING.advise(&SIZES, |n, side| if side == Side::Fallback { slowdown(n) } else { 1.0 });
    let wins =
        |&n: &u64| CROSSING.kernel(n) + CROSSING.transfer(n) < CROSSING.host(n) * slowdown(n);
    assert!(
        is_near(&decision["crossings"][0], (4..).find(wins).unwrap() as f64, 0.02),
        "{decision:#}"
    );
    assert!(decision["errors"]["host"].as_f64().unwrap() < 0.02, "{decision:#}");
}

#[test]
fn stalls_in_most_runs_do_not_move_the_crossing() {
    let mut runs = 0;
    let decision = CROSSING.advise(&SIZES, |_, side| {
        runs += u32::from(side == Side::Fallback);
        if side == Side::Fallback && runs % 5 < 3 { 4.0 } else { 1.0 }
    });
    assert_eq!(decision["crossings"][0].as_f64(), Some(CROSSING.crossing()));
}
