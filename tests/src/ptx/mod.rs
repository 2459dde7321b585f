//! PTX programs whose counts are known without bbprof.

pub mod generate;
pub mod simulate;
