//! Reports of profiles that are written out by hand, so that each figure follows from arithmetic.

#![cfg(test)]

mod browser;
mod diff;
mod exports;
mod metrics;
mod random;
mod sketch;
mod terminal;
mod variants;
