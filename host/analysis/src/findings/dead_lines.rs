//! Some lines never ran.

use bbprof_text::units::counted;

use super::Finding;
use crate::kernel::KernelFigures;

pub(super) fn find(kernel: &KernelFigures) -> Option<Finding> {
    let mut dead = kernel.lines.iter().filter(|(_, line)| line.runs == 0);
    let (&first, _) = dead.next()?;
    let message = match dead.count() {
        0 => "this line never ran".into(),
        more => format!("this line and {} never ran", counted(more as u64, "other", "others")),
    };
    Some(Finding { at: Some(kernel.spell(first)), message, weight: 0.05 })
}
