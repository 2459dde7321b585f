//! A loop is very short, or is most of the kernel.

use bbprof_text::units::{mean, percent, share};

use super::Finding;
use crate::control::LoopCounts;
use crate::kernel::KernelFigures;

/// A loop that hardly repeats, or else the innermost one that does nearly all the work.
pub(super) fn find(kernel: &KernelFigures) -> Option<Finding> {
    let loops = kernel.hot_loops();
    let part = |found: &LoopCounts| share(found.instructions, kernel.work.instructions);
    let short = loops.iter().find(|(_, found)| found.mean_trips() < 2.0 && part(found) >= 0.05);
    let (body, found) = short.or(loops.iter().rfind(|(_, found)| part(found) >= 0.8))?;
    let trips = mean(found.mean_trips());
    let mut message =
        format!("the loop averages {trips} trip{}", if trips == "1" { "" } else { "s" });
    if short.is_none() {
        message += &format!(", and is {} of the kernel", percent(part(found)));
    }
    let at = Some(kernel.site(body, found.header, found.location));
    Some(Finding { at, message, weight: if short.is_some() { part(found) } else { 0.25 } })
}
