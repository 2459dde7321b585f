//! Reports of profiles that are written out by hand, so that each figure follows from arithmetic.

#![cfg(test)]

mod metrics;
mod sketch;
