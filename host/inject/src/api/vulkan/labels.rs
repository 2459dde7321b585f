//! Debug labels, which are ranges. One may begin in a command buffer and end in a later one.

/// What a command buffer has done to the labels so far.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Labels {
    /// How many from before it have ended.
    ended: usize,
    pub(super) open: Vec<String>,
}

impl Labels {
    /// Begins one, or with no `name` ends one.
    pub(super) fn change(&mut self, name: Option<String>) {
        match name {
            Some(name) => self.open.push(name),
            None => self.ended += usize::from(self.open.pop().is_none()),
        }
    }

    /// These, and then `later`.
    pub(super) fn then(&self, later: &Self) -> Self {
        let kept = self.open.len().saturating_sub(later.ended);
        let ended = self.ended + later.ended.saturating_sub(self.open.len());
        Self { ended, open: [&self.open[..kept], &later.open].concat() }
    }
}

#[derive(Default)]
pub(super) struct OfQueue {
    pub(super) own: Labels,
    /// Those that its command buffers have left open.
    pub(super) of_commands: Labels,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_buffer_ends_the_labels_of_an_earlier_one() {
        let of = |steps: &[Option<&str>]| {
            let mut labels = Labels::default();
            steps.iter().for_each(|step| labels.change(step.map(String::from)));
            labels
        };
        let both = of(&[Some("frame"), Some("shadows")]).then(&of(&[
            None,
            Some("sky"),
            None,
            Some("water"),
        ]));
        assert_eq!(both.open, ["frame", "water"]);
        assert_eq!(both.then(&of(&[None, None, None])).ended, 1);
    }
}
