//! A program that bbprof rebuilds from source means what the driver's own build means.

mod arithmetic;
mod fallbacks;
mod linking;
mod macros;
mod options;

use super::values::{Values, kernel};
