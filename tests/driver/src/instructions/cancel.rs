//! A block cancels another. The answer is not written, and the instructions that read it are unknown.

use super::{Decoder, Operation, Result};

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    for modifier in ["try_cancel", "async", "mbarrier::complete_tx::bytes", "b128"] {
        decoder.require(&[modifier])?;
    }
    decoder.operand().and_then(|_| decoder.operand())?;
    Ok(Operation::plain(|threads| {
        threads.cancel_blocks();
        Ok(())
    }))
}
