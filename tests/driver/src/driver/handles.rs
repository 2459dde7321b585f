//! Handles. No number is given out twice, so one that is stale or of another kind is refused.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Result, Status};

static NEXT: AtomicUsize = AtomicUsize::new(0x1000);

macro_rules! handles {
    ($($(#[$note:meta])* $name:ident),*) => {$(
        $(#[$note])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(transparent)]
        pub(crate) struct $name(pub(crate) usize);

        impl From<usize> for $name {
            fn from(number: usize) -> Self {
                Self(number)
            }
        }
    )*};
}

handles!(
    ContextId,
    ModuleId,
    LibraryId,
    /// A `CUfunction` or a `CUkernel`.
    KernelId,
    LinkId,
    StreamId,
    EventId,
    GraphId,
    NodeId,
    ExecutableId,
    /// Work that was put on a stream.
    Ticket
);

/// The objects of one kind, in the order that they were made.
pub(crate) struct Table<K, V>(BTreeMap<K, V>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Copy + Ord + From<usize>, V> Table<K, V> {
    pub(crate) fn add(&mut self, value: V) -> K {
        let handle = NEXT.fetch_add(16, Ordering::Relaxed).into();
        self.0.insert(handle, value);
        handle
    }

    pub(crate) fn at(&mut self, handle: K) -> Result<&mut V> {
        self.0.get_mut(&handle).ok_or(Status::InvalidHandle)
    }

    pub(crate) fn take(&mut self, handle: K) -> Result<V> {
        self.0.remove(&handle).ok_or(Status::InvalidHandle)
    }

    pub(crate) fn such_that(&self, holds: impl Fn(&V) -> bool) -> Vec<K> {
        self.0.iter().filter(|(_, value)| holds(value)).map(|(&handle, _)| handle).collect()
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K, V> DerefMut for Table<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
