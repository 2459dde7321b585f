//! Cuts a launch into blocks.

use crate::error::Error;
use crate::session::Grid;

/// The block size that is aimed for when the user names none.
const USUAL_BLOCK: usize = 256;

/// The blocks and the threads per block of `grid`, for a kernel whose blocks hold at most
/// `max_threads`.
pub(super) fn blocks(grid: &Grid, max_threads: u32) -> Result<[[u32; 3]; 2], Error> {
    let mut room = USUAL_BLOCK.min(max_threads as usize);
    let mut shape = [[1; 3]; 2];
    for (axis, &threads) in grid.global.iter().enumerate().take(3) {
        let block = match &grid.local {
            Some(local) => local.get(axis).copied().unwrap_or(1),
            None => {
                (1..=room.min([256, 256, 64][axis])).rfind(|size| threads % size == 0).unwrap_or(1)
            }
        };
        room /= block.max(1);
        let blocks = threads.checked_div(block).filter(|blocks| blocks * block == threads);
        let sizes =
            blocks.and_then(|blocks| Some((blocks.try_into().ok()?, block.try_into().ok()?)));
        (shape[0][axis], shape[1][axis]) = sizes.ok_or_else(|| Error::Driver {
            action: "run the kernel".into(),
            code: format!("{threads} threads are no grid of whole blocks of {block}"),
            help: Some("on CUDA, --global counts threads and must be a multiple of --local".into()),
        })?;
    }
    Ok(shape)
}
