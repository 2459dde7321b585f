//! `cp.async`, which here is done at once, and `ldmatrix`.

use super::{Decoder, Operation, Result};
use crate::machine::WARP;
use crate::memory::number;
use crate::syntax::{Space, Type};

pub(super) fn copy(decoder: &mut Decoder) -> Result<Operation> {
    decoder.require(&["async"])?;
    if decoder.flag("wait_all") {
        return Ok(Operation::plain(|_| Ok(())));
    }
    for names in [&["ca", "cg"][..], &["shared"], &["global"]] {
        decoder.require(names)?;
    }
    let (to, from) = (decoder.address(Space::Shared)?, decoder.address(Space::Global)?);
    let sizes = decoder.sources::<2>(Type::U32)?;
    Ok(Operation::plain(move |threads| {
        let [targets, sources, whole, read] =
            [to.base, from.base, sizes[0], sizes[1]].map(|one| threads.read(one));
        for lane in threads.lanes {
            let mut bytes = match read[lane] as usize {
                0 => Vec::new(),
                size => threads
                    .spaces
                    .access(lane, Space::Global, sources[lane].wrapping_add(from.offset), size)?
                    .to_vec(),
            };
            bytes.resize(whole[lane] as usize, 0);
            threads
                .spaces
                .access(lane, Space::Shared, targets[lane].wrapping_add(to.offset), bytes.len())?
                .copy_from_slice(&bytes);
        }
        Ok(())
    }))
}

/// Each eight lanes name the rows of one matrix, and each four get a row of it.
pub(super) fn load_matrices(decoder: &mut Decoder) -> Result<Operation> {
    for names in
        [&["sync"][..], &["aligned"], &["m8n8"], &["x1", "x2", "x4"], &["shared"], &["b16"]]
    {
        decoder.require(names)?;
    }
    let (results, address) = (decoder.result_elements()?, decoder.address(Space::Shared)?);
    Ok(Operation::plain(move |threads| {
        let rows = threads.read(address.base);
        for (matrix, result) in results.iter().enumerate() {
            for lane in 0..WARP {
                let start = rows[8 * matrix + lane / 4].wrapping_add(address.offset)
                    + 4 * (lane as u64 % 4);
                threads.registers[result.number][lane] =
                    number(threads.spaces.access(lane, Space::Shared, start, 4)?);
            }
        }
        Ok(())
    }))
}
