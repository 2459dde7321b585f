//! `--verify`: before a kernel's first launch, tries the original and both placements on copies of
//! its memory. That takes kernels and a queue of our own, so the application sees none of it.

mod copies;
mod first_launch;
mod trials;
mod waiting;

pub(super) use first_launch::if_due;
