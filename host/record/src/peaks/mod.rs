//! Measures the most that a device moves and computes in a second, once.

mod kernels;

use std::time::{Duration, Instant};

use bbprof_counters::{Peaks, Profile};
use bbprof_pipeline::{Cache, Key, Module, Target};
use bbprof_runtime::{Argument, Device, Error, Grid, Machine, Session};

use crate::modules::cache_folder;
use crate::progress::Progress;

/// Each of the two buffers that are copied, which together outgrow any cache.
const BUFFER_BYTES: usize = 192 << 20;
const GROUP: usize = 256;
/// A launch grows until it fills the device and takes this long, or fills its buffer.
const LONG_ENOUGH: Duration = Duration::from_millis(30);
const ROUNDS: usize = 5;

/// Gives `profile` the peaks of its device, from the cache or else by running small kernels on it.
/// If that cannot be done, a note says why.
pub fn add_peaks(profile: &mut Profile, progress: &dyn Progress) {
    if profile.kernels.is_empty() {
        return;
    }
    let found = match &profile.devices[..] {
        [name] => {
            peaks_of(name, profile.resources.first().map_or(0, |one| one.multiprocessors), progress)
        }
        _ => Err(Obstacle::SeveralDevices),
    };
    match found {
        Ok(peaks) => profile.peaks = Some(peaks),
        Err(why) => profile
            .notes
            .push(format!("There is no roofline: {}", why.to_string().replace('\n', "; "))),
    }
}

#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("the kernels ran on several kinds of device")]
    SeveralDevices,
    #[error("bbprof itself cannot run SPIR-V on that device; see `bbprof devices`")]
    NotFound,
    #[error(transparent)]
    Device(#[from] Error),
}

fn peaks_of(name: &str, multiprocessors: u32, progress: &dyn Progress) -> Result<Peaks, Obstacle> {
    let cache = cache_folder().and_then(|folder| Cache::open(&folder).ok());
    let key = Key::of(&[b"peaks 1", name.as_bytes(), &multiprocessors.to_le_bytes()]);
    let stored = cache.as_ref().and_then(|cache| bbprof_protocol::decode(&cache.get(key)?).ok());
    let mut peaks = Peaks::default();
    (peaks.bytes, peaks.f32_flops, peaks.f64_flops) = match stored {
        Some(known) => known,
        None => {
            progress.step("measuring the device's peaks");
            let machine = Machine::survey();
            let measured = measure(
                machine
                    .devices
                    .iter()
                    .find(|device| is_named(device, name))
                    .ok_or(Obstacle::NotFound)?,
            )?;
            // Without a cache, they are measured again next time.
            cache
                .iter()
                .for_each(|cache| drop(cache.put(key, &bbprof_protocol::encode(&measured))));
            measured
        }
    };
    Ok(peaks)
}

/// Whether a profile would call `device` that.
fn is_named(device: &Device, name: &str) -> bool {
    let is_cuda = matches!(device.target, Target::Cuda { .. });
    let own = if is_cuda { format!("{} (CUDA)", device.name) } else { device.name.clone() };
    !device.loads.is_empty() && (own == name || device.to_string() == name)
}

fn measure(device: &Device) -> Result<(u64, u64, Option<u64>), Error> {
    let mut session = device.open(&[(); 2].map(|()| Argument::Buffer(vec![0; BUFFER_BYTES])))?;
    let is_cpu = matches!(&device.target, Target::OpenCl(facts) if facts.is_cpu);
    // A CPU fills its registers from one work-item, and a GPU from many.
    let vector_bytes = if is_cpu { 64 } else { 16 };
    let mut rate = |kernel| rate(&mut *session, &kernel, vector_bytes);
    let [f32, f64] = [32, 64].map(|bits| kernels::multiply_adds(bits, vector_bytes));
    Ok((rate(kernels::copy(vector_bytes))?, rate(f32)?, rate(f64).ok()))
}

/// The most work that `kernel` does in a second.
fn rate(
    session: &mut dyn Session,
    kernel: &kernels::Kernel,
    vector_bytes: u32,
) -> Result<u64, Error> {
    let handle = session.load(&Module::parse(&kernel.code)?.original(), kernels::NAME, &[])?;
    let per_second = items_per_second(BUFFER_BYTES / vector_bytes as usize, |items| {
        let started = Instant::now();
        let time =
            session.launch(handle, &Grid { global: vec![items], local: Some(vec![GROUP]) })?;
        Ok([time, started.elapsed()])
    })?;
    Ok((per_second * kernel.work as f64) as u64)
}

/// The best rate in a launch of up to `most` work-items. `launch` gives its time on the device and on the host.
fn items_per_second(
    most: usize,
    mut launch: impl FnMut(usize) -> Result<[Duration; 2], Error>,
) -> Result<f64, Error> {
    let (mut items, mut before) = (GROUP, Duration::MAX);
    loop {
        let [mut time, mut waited] = [Duration::MAX; 2];
        for _ in 0..ROUNDS {
            let [on_device, on_host] = launch(items)?;
            (time, waited) = (time.min(on_device), waited.min(on_host));
        }
        // Other programs make the wait long, however small the launch.
        let fills_device = time / 2 >= before;
        if items == most || fills_device && waited >= LONG_ENOUGH {
            return Ok(items as f64 / time.as_secs_f64().max(1e-9));
        }
        (items, before) = (most.min(items * 4), time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_a_busy_device_does_not_lower_its_peak() {
        for queued in [0, 100].map(Duration::from_millis) {
            // 100,000 work-items run at once, in 10 µs.
            let launch = |items: usize| {
                let time = Duration::from_nanos(items.max(100_000) as u64 / 10);
                Ok([time, time + queued])
            };
            let rate = items_per_second(1 << 24, launch).unwrap();
            assert!((rate / 1e10 - 1.0).abs() < 1e-3, "{rate} after {queued:?}");
        }
    }
}
