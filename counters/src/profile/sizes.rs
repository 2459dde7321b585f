//! The sizes that kernels are launched with.

use serde::{Deserialize, Serialize};

use super::join::join;

/// One size that a kernel was launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Size {
    /// Work-items in each dimension.
    pub global: [u64; 3],
    /// Work-items of a group in each dimension, unless the driver chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<[u64; 3]>,
    /// How many launches had this size.
    pub launches: u64,
}

pub(super) fn add_sizes(own: &mut Vec<Size>, more: Vec<Size>) {
    let key = |size: &Size| (size.global, size.local);
    join(own, more, key, |own, more| {
        own.launches = own.launches.saturating_add(more.launches);
    });
}
