//! PTX comes out of every container that nvcc and GCC put it in.
#![allow(clippy::unwrap_used, reason = "tests")]

mod common;

use bbprof_ptx_rw::{EntryFlags, EntryKind, ExtractError, Fatbin, Module, describe, extract};
use common::{nvcc, root};
use rand::{Rng, SeedableRng};

const SOURCE: &str = "cuda/saxpy.cu";

/// The opcodes of each module in `file`. Containers change comments and spacing.
fn opcodes(file: &[u8]) -> Vec<Vec<String>> {
    let modules = extract(file).unwrap().modules;
    let listings = modules.iter().map(|ptx| describe(&Module::parse(ptx).unwrap()).unwrap());
    listings.map(|listing| listing.operations.into_iter().map(|one| one.opcode).collect()).collect()
}

#[test]
fn every_container_gives_the_ptx_that_went_in() {
    let expected = opcodes(&nvcc(SOURCE, "-arch=sm_90 -ptx"));
    assert!(expected[0].contains(&"fma.rn.f32".to_string()));
    for flags in ["", "-shared -Xcompiler -fPIC", "-c -rdc=true", "-lib", "-cubin -lineinfo"] {
        assert_eq!(opcodes(&nvcc(SOURCE, &format!("-arch=sm_90 {flags}"))), expected, "{flags}");
    }
    let compressions =
        [("none", EntryFlags::empty()), ("speed", EntryFlags::LZ4), ("size", EntryFlags::ZSTD)];
    for (mode, flag) in compressions {
        let bytes = nvcc(SOURCE, &format!("-arch=sm_90 -fatbin -compress-mode={mode}"));
        let fatbin = Fatbin::parse(&bytes).unwrap();
        let ptx = fatbin.entries.iter().find(|entry| entry.kind == EntryKind::Ptx).unwrap();
        assert_eq!(ptx.flags & (EntryFlags::LZ4 | EntryFlags::ZSTD), flag);
        assert_eq!((fatbin.size, opcodes(&bytes)), (bytes.len(), expected.clone()));
    }
}

#[test]
fn machine_code_alone_is_named() {
    for flags in ["-cubin -arch=sm_90", "-c -gencode=arch=compute_90,code=sm_90"] {
        let file = nvcc(SOURCE, flags);
        let found = extract(&file).unwrap();
        assert!(found.modules.is_empty());
        assert_eq!(Vec::from_iter(found.machine_code_only), ["sm_90"]);
    }
}

#[test]
fn entries_tell_their_targets() {
    let bytes = nvcc(
        SOURCE,
        "-fatbin -gencode=arch=compute_90a,code=sm_90a -gencode=arch=compute_75,code=compute_75",
    );
    let mut found: Vec<_> =
        Fatbin::parse(&bytes).unwrap().entries.iter().map(|e| (e.target(), e.kind)).collect();
    found.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(found, [("sm_75".into(), EntryKind::Ptx), ("sm_90a".into(), EntryKind::Cubin)]);
}

#[test]
fn plain_strings_are_found_among_other_data() {
    let ptx = std::fs::read(root("fixtures/ptx/runs/old_target.ptx")).unwrap();
    let file = [
        b"\x7fELF\0.version %d.%d\0.version 6.0 .target sm_30\0ab",
        &ptx[..],
        b"\0\0",
        &ptx,
        b"\0\x01",
    ]
    .concat();
    assert_eq!(extract(&file).unwrap().modules, [&ptx[..], &ptx]);
}

#[test]
fn damage_is_an_error() {
    let mut rng = rand_pcg::Pcg32::seed_from_u64(1);
    for mode in ["speed", "size"] {
        let bytes = nvcc(
            SOURCE,
            &format!("-fatbin -arch=compute_90 -code=compute_90 -compress-mode={mode}"),
        );
        assert!(matches!(extract(&bytes[..bytes.len() - 1]), Err(ExtractError::Damaged { .. })));
        let mut huge = bytes.clone();
        huge[16 + 56 + 5] = 1;
        assert!(matches!(extract(&huge), Err(ExtractError::TooLarge(_))));
        let refused = (0..2000).filter(|_| {
            let mut bytes = bytes.clone();
            let at = rng.random_range(0..bytes.len());
            bytes[at] = rng.random();
            extract(&bytes).is_err()
        });
        assert!(refused.count() > 50);
    }
}
