//! How good the advice of `bbprof advise` is, at sizes that it has not seen, on an NVIDIA GPU.
//!
//! The times that judge it come from the programs' own clocks, without bbprof.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bbprof_tests::kit;
use bbprof_tests::tools::output;
use serde_json::Value;

use crate::measure::median;

/// Each program, with the sizes that the advice is fitted to.
const PROGRAMS: [(&str, &[u64]); 7] = [
    ("thermal", &[256, 1024, 2048, 4096, 8192]),
    ("search", &[16_000, 128_000, 512_000, 2_000_000, 8_000_000]),
    ("nearest", &[256, 1024, 2048, 4096, 16384]),
    ("diffusion", &[64, 256, 1024, 2048, 4096]),
    ("lu", &[64, 128, 256, 512]),
    ("thermal_acc", &[32, 64, 128, 256, 1024]),
    ("nearest_acc", &[32, 64, 128, 256, 1024]),
];
const REPEAT: &str = "5";
/// The test sizes, as multiples of the advised crossing.
const AROUND: [f64; 8] = [0.25, 0.55, 0.67, 0.8, 1.25, 1.5, 1.8, 3.0];
const ROUNDS: usize = 7;
const CLOSE_ENOUGH: f64 = 1.1;

/// What each policy took at one size, over what the faster side took: advised, host, device.
type Case = [f64; 3];

pub(crate) fn run() -> Result<()> {
    let Some(device) = kit::gpu() else { return Ok(()) };
    let folder = kit::path("offload/measured");
    if folder.exists() {
        std::fs::remove_dir_all(&folder)?;
    }
    std::fs::create_dir(&folder)?;
    // Counts do not depend on what else runs.
    std::thread::scope(|scope| {
        let folder = &folder;
        let count = |(name, sizes)| scope.spawn(move || advise(folder, name, sizes, "0"));
        PROGRAMS
            .map(count)
            .into_iter()
            .try_for_each(|thread| thread.join().ok().context("a panic")?.map(drop))
    })?;
    println!("Milliseconds at sizes not used for the fit, on {device}; medians of {ROUNDS}");
    let (mut directives, mut clauses) = (Vec::new(), Vec::new());
    for (name, sizes) in PROGRAMS {
        let advice: Value = serde_json::from_str(&advise(&folder, name, sizes, REPEAT)?)?;
        let (decision, program) = (&advice["decisions"][0], kit::path("offload").join(name));
        let is_openmp = !decision["fallback"].is_null();
        let mut ways = vec![(decision, program.clone(), &mut clauses)];
        if is_openmp {
            ways[0].0 = &decision["fallback"];
            ways.insert(
                0,
                (decision, program.with_file_name(format!("{name}_threads")), &mut directives),
            );
        }
        let tests: Vec<Vec<u64>> = ways.iter().map(|way| test_sizes(way.0, sizes)).collect();
        let on_device = times(&mut kit::offloading(&program), &tests.concat())?;
        for ((choice, host, cases), tests) in ways.into_iter().zip(tests) {
            let how = if host == program { "`if` clause" } else { "metadirective" };
            let mut host = kit::offloading(&host);
            host.env("OMP_TARGET_OFFLOAD", "disabled").env("ACC_DEVICE_TYPE", "host");
            println!(
                "\n{name}, {how}: {}",
                choice["condition"].as_str().or(choice["verdict"].as_str()).unwrap_or("?")
            );
            cases.extend(judge(choice, &times(&mut host, &tests)?, &on_device));
        }
    }
    println!(
        "\n{:<16}{:>7}{:>24}{:>24}{:>24}",
        "", "cases", "advised", "always host", "always device"
    );
    for (label, cases) in [
        ("all", [&directives[..], &clauses].concat()),
        ("metadirective", directives),
        ("`if` clause", clauses),
    ] {
        let column = |at: usize| {
            let close = cases.iter().filter(|case| case[at] <= CLOSE_ENOUGH).count();
            let worst = cases.iter().map(|case| case[at]).fold(1.0, f64::max);
            format!("{:>24}", format!("{close} close, worst {worst:.2}"))
        };
        println!("{label:<16}{:>7}{}", cases.len(), String::from_iter((0..3).map(column)));
    }
    Ok(())
}

fn advise(folder: &Path, name: &str, sizes: &[u64], repeat: &str) -> Result<String> {
    let sizes = Vec::from_iter(sizes.iter().map(u64::to_string)).join(",");
    let mut command = kit::offloading(&kit::path("bbprof"));
    command.args(["advise", "--resume", "--format", "json", "--repeat", repeat, "--sizes", &sizes]);
    command.arg("-o").arg(folder.join(format!("{name}.json"))).current_dir(kit::path("offload"));
    output(command.args(["--", &format!("./{name}"), "{n}"]))
}

fn crossings(choice: &Value) -> Vec<u64> {
    choice["crossings"].as_array().into_iter().flatten().filter_map(Value::as_u64).collect()
}

/// Around each crossing, as far as the fitted sizes reach. Without one, between the fitted sizes.
fn test_sizes(choice: &Value, fitted: &[u64]) -> Vec<u64> {
    let around = |crossing: u64| AROUND.map(|factor| (crossing as f64 * factor) as u64);
    let mut sizes: Vec<u64> = crossings(choice).into_iter().flat_map(around).collect();
    if sizes.is_empty() {
        sizes.extend(fitted.windows(2).map(|pair| (pair[0] * pair[1]).isqrt() + 1));
    }
    let range = fitted[0] / 2..=fitted[fitted.len() - 1] * 3 / 2;
    sizes.retain(|size| range.contains(size) && !fitted.contains(size));
    sizes
}

/// The median seconds at each size. The first solve pays for starting up, and is left out.
fn times(program: &mut Command, sizes: &[u64]) -> Result<BTreeMap<u64, f64>> {
    let each = std::collections::BTreeSet::from_iter(sizes);
    let all = each.first().into_iter().chain(each.iter().cycle().take(ROUNDS * each.len()));
    let done = program.args(all.map(|size| size.to_string())).output()?;
    let said = String::from_utf8_lossy(&done.stderr);
    ensure!(done.status.success(), "{program:?} ended with {}\n{said}", done.status);
    let mut times = BTreeMap::<u64, Vec<f64>>::new();
    for line in said.lines().filter_map(|line| line.strip_prefix("seconds ")).skip(1) {
        let (size, seconds) = line.split_once(' ').context("no time")?;
        times.entry(size.parse()?).or_default().push(seconds.parse()?);
    }
    Ok(times.into_iter().map(|(size, all)| (size, median(all))).collect())
}

/// Prints a row for each size. Where there is no advice, the slower side counts as advised.
fn judge(
    choice: &Value,
    on_host: &BTreeMap<u64, f64>,
    on_device: &BTreeMap<u64, f64>,
) -> Vec<Case> {
    println!("{:>12}{:>12}{:>12}{:>10}{:>16}", "n", "host", "device", "advised", "over the faster");
    let row = |(&size, &host): (&u64, &f64)| {
        let changes = crossings(choice).iter().filter(|&&crossing| size >= crossing).count();
        let device = on_device[&size];
        let (side, advised) = match choice["starts_on_device"].as_bool() {
            Some(starts) if starts == (changes % 2 == 0) => ("device", device),
            Some(_) => ("host", host),
            None => ("none", host.max(device)),
        };
        let case = [advised, host, device].map(|time| time / host.min(device));
        println!("{size:>12}{:>12.3}{:>12.3}{side:>10}{:>16.2}", 1e3 * host, 1e3 * device, case[0]);
        case
    };
    on_host.iter().map(row).collect()
}
