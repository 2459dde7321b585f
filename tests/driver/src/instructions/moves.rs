//! `mov`, which also packs and unpacks, and `selp`.

use super::{Decoder, Operation, Refusal, Result};
use crate::syntax::Type;

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    let ty = decoder.ty()?;
    if decoder.name == "selp" {
        return decoder.map(ty, |[yes, no, choice]| if choice & 1 == 1 { yes } else { no });
    }
    let (width, results) = (decoder.width(), decoder.result_elements()?);
    let sources = decoder.elements(ty)?;
    let piece =
        Type { bits: ty.bits / results.len().max(sources.len()).max(1) as u32, ..Type::U64 };
    Ok(match (&results[..], &sources[..], width) {
        (&[result], &[source], 1) => Operation::map(result, [source], |[a]| a),
        (&[result], &[low, high], 1) => {
            Operation::map(result, [low, high], move |pieces| pack(piece, pieces))
        }
        (&[result], &[a, b, c, d], 1) => {
            Operation::map(result, [a, b, c, d], move |pieces| pack(piece, pieces))
        }
        (_, &[source], 1) => Operation::plain(move |threads| {
            let whole = threads.read(source);
            for (&result, shift) in results.iter().zip((0..).step_by(piece.bits as usize)) {
                threads.write(result, |lane| whole[lane] >> shift & piece.mask());
            }
            Ok(())
        }),
        _ if results.len() == width && sources.len() == width => Operation::plain(move |threads| {
            let rows = Vec::from_iter(sources.iter().map(|&source| threads.read(source)));
            for (&result, row) in results.iter().zip(rows) {
                threads.write(result, |lane| row[lane]);
            }
            Ok(())
        }),
        _ => return Err(Refusal::Unknown),
    })
}

fn pack<const N: usize>(piece: Type, pieces: [u64; N]) -> u64 {
    pieces.iter().rev().fold(0, |whole, &bits| whole << piece.bits | bits & piece.mask())
}
