//! Barriers and fences, and the scopes and orders that atomics share with them.

use bbprof_spirv_rw::{Id, Inst};
use spirv::{MemorySemantics, Scope};

use crate::body::Body;
use crate::error::{Result, unsupported};

/// All lanes of a warp. Those that have ended or never existed are not waited for.
pub(super) const ALL_LANES: &str = "0xffffffff";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

impl Order {
    /// The order that gives all that `self` and `other` do.
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Sequential, _) | (_, Self::Sequential) => Self::Sequential,
            (Self::Relaxed, order) | (order, Self::Relaxed) => order,
            _ if self == other => self,
            _ => Self::AcquireRelease,
        }
    }
}

/// Who takes part in a barrier or a group function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    Work,
    Sub,
}

impl Body<'_, '_> {
    /// One that is known only when the kernel runs is taken as the strongest.
    pub(super) fn order(&mut self, id: Id) -> Result<Order> {
        let Some(bits) = self.scalar(id)?.known() else { return Ok(Order::Sequential) };
        let orders = [
            (MemorySemantics::ACQUIRE, Order::Acquire),
            (MemorySemantics::RELEASE, Order::Release),
            (MemorySemantics::ACQUIRE_RELEASE, Order::AcquireRelease),
            (MemorySemantics::SEQUENTIALLY_CONSISTENT, Order::Sequential),
        ];
        let asked = orders.into_iter().filter(|(flag, _)| bits as u32 & flag.bits() != 0);
        Ok(asked.fold(Order::Relaxed, |all, (_, order)| all.and(order)))
    }

    fn scope(&mut self, id: Id) -> Result<Option<Scope>> {
        Ok(self.scalar(id)?.known().and_then(|number| Scope::from_u32(number as u32)))
    }

    /// A memory scope as PTX spells it. One that is not constant is taken as the widest.
    pub(super) fn memory_scope(&mut self, id: Id) -> Result<&'static str> {
        Ok(match self.scope(id)? {
            Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation) => "cta",
            Some(Scope::Device) => "gpu",
            _ => "sys",
        })
    }

    pub(super) fn execution_scope(&mut self, id: Id) -> Result<Group> {
        match self.scope(id)? {
            Some(Scope::Workgroup) => Ok(Group::Work),
            Some(Scope::Subgroup) => Ok(Group::Sub),
            _ => Err(unsupported("an execution scope other than Workgroup and Subgroup")),
        }
    }

    pub(super) fn memory_barrier(&mut self, scope: Id, semantics: Id) -> Result<()> {
        let scope = self.memory_scope(scope)?;
        match self.order(semantics)? {
            Order::Relaxed => {}
            Order::Sequential => self.code.effect(format_args!("fence.sc.{scope}")),
            _ => self.code.effect(format_args!("fence.acq_rel.{scope}")),
        }
        Ok(())
    }

    /// A barrier orders all memory among those who take part. A wider scope takes a fence on each
    /// side: one to release and one to acquire.
    pub(super) fn control_barrier(&mut self, inst: Inst) -> Result<()> {
        let is_wider = match self.execution_scope(inst.id(0))? {
            Group::Work => self.memory_scope(inst.id(1))? != "cta",
            Group::Sub => self.scope(inst.id(1))? != Some(Scope::Subgroup),
        };
        if !is_wider {
            return self.barrier(inst.id(0));
        }
        self.memory_barrier(inst.id(1), inst.id(2))?;
        self.barrier(inst.id(0))?;
        self.memory_barrier(inst.id(1), inst.id(2))
    }

    pub(super) fn barrier(&mut self, scope: Id) -> Result<()> {
        match self.execution_scope(scope)? {
            Group::Work => self.code.effect("bar.sync 0"),
            Group::Sub => self.code.effect(format_args!("bar.warp.sync {ALL_LANES}")),
        }
        Ok(())
    }
}
