//! Whatever parses comes back byte for byte, and instruments to a module and a map that read back.

use bbprof_counters::{Listing, Map, Placement};
use bbprof_ptx_rw as ptx;
use bbprof_spirv_rw as spirv;

use crate::documents::{digest, pretend_run, pretend_trace};

/// The options come from the input too, so that a finding is one file.
fn choices(bytes: &[u8]) -> (Placement, impl Fn(u32) -> bool) {
    let bits = digest(bytes);
    let placement = if bits.is_multiple_of(4) { Placement::EveryBlock } else { Placement::Tuned };
    (placement, move |bit| bits >> (8 + bit) & 1 == 1)
}

pub(crate) fn spirv(bytes: &[u8]) -> bool {
    let Ok(module) = spirv::Module::parse(bytes) else { return false };
    assert!(module.to_bytes() == bytes, "the round trip changed the module");
    let (placement, flag) = choices(bytes);
    let mut options = spirv::Options::default();
    options.placement = placement;
    options.features = flag(0).then(|| spirv::Features::from_bits_truncate(digest(bytes) as u32));
    options.local_memory = flag(1).then_some(if flag(2) { 0 } else { 1 << 16 });
    options.library = flag(3);
    options.memory = (flag(4) && flag(5)).then(Default::default);
    let Ok(counted) = spirv::instrument(&module, options) else { return false };
    let output = spirv::Module::parse(&counted.bytes).expect("the output does not parse");
    // This is found only after its sections, ids and functions have been checked.
    let refusal = spirv::describe(&output).expect_err("the output has no mark");
    assert!(matches!(refusal, spirv::Error::Instrumented), "the output is wrong: {refusal}");
    reads_back(&counted.map);
    true
}

pub(crate) fn lower(bytes: &[u8]) -> bool {
    let Ok(module) = spirv::Module::parse(bytes) else { return false };
    let mut options = bbprof_lower::Options::default();
    if choices(bytes).1(0) {
        options.host = bbprof_lower::Host::OpenCl;
    }
    let Ok(lowered) = bbprof_lower::lower(&module, &options) else { return false };
    assert!(lowered.ptx.is_ascii() && !lowered.ptx.contains('\0'), "no driver takes the output");
    let output = ptx::Module::parse(lowered.ptx.as_bytes()).expect("the output does not parse");
    assert!(output.kernels().next().is_some(), "the output has no kernel");
    true
}

pub(crate) fn ptx(bytes: &[u8]) -> bool {
    let Ok(module) = ptx::Module::parse(bytes) else { return false };
    assert!(module.to_bytes() == bytes, "the round trip changed the module");
    let (placement, flag) = choices(bytes);
    let buffer = if flag(0) { ptx::Buffer::Argument } else { ptx::Buffer::Variable };
    let (warps, library) = (flag(1), flag(2));
    let options = ptx::Options { placement, buffer, warps, library, ..Default::default() };
    let memory = (flag(3) && flag(4)).then(Default::default);
    let Ok(counted) = ptx::instrument_with(&module, &options, memory) else { return false };
    assert!(counted.text.is_ascii() && !counted.text.contains('\0'), "no driver takes the output");
    let output = ptx::Module::parse(counted.text.as_bytes()).expect("the output does not parse");
    assert!(output.kernels().eq(module.kernels()), "the output has other kernels");
    let is_followed = |listing: &Listing| listing.functions.iter().all(|f| f.uncounted.is_none());
    assert!(
        !is_followed(&counted.map.listing) || ptx::describe(&output).is_ok_and(|l| is_followed(&l)),
        "a branch of the output leads nowhere"
    );
    reads_back(&counted.map);
    true
}

pub(crate) fn container(bytes: &[u8]) -> bool {
    let Ok(found) = bbprof_pipeline::find_modules(bytes) else { return false };
    assert!(!found.is_empty());
    found.iter().all(|module| bbprof_pipeline::Module::parse(&module.bytes).is_ok())
}

fn reads_back(map: &Map) {
    let mut stored = Vec::new();
    map.write_json(&mut stored).unwrap();
    assert!(Map::from_json(&stored).expect("the map does not open") == *map);
    let idle = map.decode(&vec![0; map.counter_bytes as usize]).expect("zeros do not decode");
    assert!(idle.kernels.is_empty());
    pretend_run(map, digest(&stored));
    pretend_trace(map, digest(&stored));
}
