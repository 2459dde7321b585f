//! What a work-item can ask about itself and its launch. A subgroup is a warp.

use spirv::{BuiltIn, Op};

use crate::body::Body;
use crate::code::Sign;
use crate::error::{Result, mistyped, unsupported};
use crate::value::{Scalar, U32, U64};
use crate::{Host, RANGE_VARIABLE};

pub(crate) const WARP: u64 = 32;
const AXES: [char; 3] = ['x', 'y', 'z'];

/// Where NVIDIA's OpenCL puts what its compiler reads, each for x and then for y and z. It can
/// split a launch into several grids, so the first group and work-item are those of this grid.
const FIRST_GROUP: usize = 0;
const FIRST_ITEM: usize = 3;
const GROUPS: usize = 6;
const DIMENSIONS: usize = 9;

impl Body<'_, '_> {
    /// Lane `axis` of a built-in variable, in 32 or 64 bits.
    pub(super) fn built_in(&mut self, built_in: BuiltIn, axis: usize) -> Result<Scalar> {
        if axis >= AXES.len() {
            return Err(mistyped());
        }
        Ok(match built_in {
            BuiltIn::LocalInvocationId => self.local_id(axis),
            BuiltIn::WorkgroupSize => self.local_size(axis),
            BuiltIn::EnqueuedWorkgroupSize => self.along("ntid", axis),
            BuiltIn::WorkgroupId => self.group_id(axis),
            BuiltIn::NumWorkgroups => self.groups(axis),
            BuiltIn::GlobalOffset => self.global_offset(axis),
            BuiltIn::GlobalSize => self.global_size(axis),
            BuiltIn::GlobalInvocationId => {
                let (block, first) = (self.along("ctaid", axis), self.first_item(axis));
                let id = self.item_in(block, axis);
                self.code.add(id, first)
            }
            BuiltIn::GlobalLinearId => (0..3).rfold(U64.constant(0), |outer, axis| {
                let (group, size) = (self.group_id(axis), self.global_size(axis));
                let id = self.item_in(group, axis);
                self.code.multiply_add(outer, size, id)
            }),
            BuiltIn::LocalInvocationIndex => self.thread(),
            BuiltIn::WorkDim => self.dimensions(),
            BuiltIn::SubgroupLocalInvocationId => self.code.special("laneid"),
            BuiltIn::SubgroupId => self.warp(),
            BuiltIn::SubgroupSize => self.warp_size(),
            BuiltIn::NumSubgroups => self.warps(),
            BuiltIn::SubgroupMaxSize => {
                let threads = self.threads();
                self.code.with_sign("min", Sign::Unsigned, threads, U32.constant(WARP))
            }
            BuiltIn::NumEnqueuedSubgroups => {
                let threads = self.threads();
                self.code.divide_up(threads, U32.constant(WARP))
            }
            other => return Err(unsupported(format!("the built-in variable {other:?}"))),
        })
    }

    fn along(&mut self, register: &str, axis: usize) -> Scalar {
        self.code.special(format_args!("{register}.{}", AXES[axis]))
    }

    fn is_opencl(&self) -> bool {
        self.unit.options.host == Host::OpenCl
    }

    fn environment(&mut self, number: usize) -> Scalar {
        self.code.special(format_args!("envreg{number}"))
    }

    fn range_word(&mut self, at: usize) -> Scalar {
        self.unit.support.insert(format!(".visible .const .align 8 .u64 {RANGE_VARIABLE}[4]"));
        self.code.compute(U64, "ld.const.u64", format!("[{RANGE_VARIABLE}+{}]", 8 * at))
    }

    /// The work-items in `groups` whole groups.
    fn items_of(&mut self, groups: Scalar, axis: usize) -> Scalar {
        let size = self.along("ntid", axis);
        self.code.op(U64, "mul.wide.u32", &[groups, size])
    }

    /// Which work-item this is, counting from the start of `group` groups before its own.
    fn item_in(&mut self, group: Scalar, axis: usize) -> Scalar {
        let (before, id) = (self.items_of(group, axis), self.local_id(axis));
        let id = self.code.unsigned(id, U64);
        self.code.add(before, id)
    }

    /// The global id of the grid's first work-item.
    fn first_item(&mut self, axis: usize) -> Scalar {
        match self.range {
            Some(range) => range.offset[axis],
            None if self.is_opencl() => {
                let first = self.environment(FIRST_ITEM + axis);
                self.code.unsigned(first, U64)
            }
            None => self.range_word(axis),
        }
    }

    fn global_offset(&mut self, axis: usize) -> Scalar {
        let first = self.first_item(axis);
        if !self.is_opencl() {
            return first;
        }
        let groups = self.environment(FIRST_GROUP + axis);
        let before = self.items_of(groups, axis);
        self.code.subtract(first, before)
    }

    fn group_id(&mut self, axis: usize) -> Scalar {
        let block = self.along("ctaid", axis);
        let first =
            if self.is_opencl() { self.environment(FIRST_GROUP + axis) } else { U32.constant(0) };
        self.code.add(block, first)
    }

    fn groups(&mut self, axis: usize) -> Scalar {
        if self.is_opencl() { self.environment(GROUPS + axis) } else { self.along("nctaid", axis) }
    }

    fn global_size(&mut self, axis: usize) -> Scalar {
        if let Some(range) = self.range {
            return range.size[axis];
        }
        let groups = self.groups(axis);
        self.items_of(groups, axis)
    }

    fn dimensions(&mut self) -> Scalar {
        if let Some(range) = self.range {
            return range.dimensions;
        }
        if self.is_opencl() {
            return self.environment(DIMENSIONS);
        }
        let used = (1..3).fold(U64.constant(1), |lower, axis| {
            let size = self.global_size(axis);
            let is_flat = self.code.equals(size, 1);
            self.code.select(is_flat, lower, U64.constant(axis as u64 + 1))
        });
        let told = self.range_word(3);
        let is_untold = self.code.equals(told, 0);
        self.code.select(is_untold, used, told)
    }

    fn local_size(&mut self, axis: usize) -> Scalar {
        let full = self.along("ntid", axis);
        let Some(range) = self.range else { return full };
        let block = self.along("ctaid", axis);
        let before = self.items_of(block, axis);
        let (left, full) =
            (self.code.subtract(range.size[axis], before), self.code.unsigned(full, U64));
        let size = self.code.with_sign("min", Sign::Unsigned, left, full);
        self.code.unsigned(size, U32)
    }

    /// A smaller group takes the first threads of its block, so that its warps have no gaps.
    fn local_id(&mut self, axis: usize) -> Scalar {
        if self.range.is_none() {
            return self.along("tid", axis);
        }
        let mut id = self.thread();
        for inner in 0..axis {
            let size = self.local_size(inner);
            id = self.code.binary(Op::UDiv, id, size);
        }
        let size = self.local_size(axis);
        self.code.binary(Op::UMod, id, size)
    }

    /// Ends the threads that a smaller group has no work-items for.
    pub(crate) fn dismiss_spare_threads(&mut self) {
        let (thread, items) = (self.thread(), self.items());
        let is_spare = self.code.compare(Op::UGreaterThanEqual, thread, items);
        self.code.effect(format_args!("@{is_spare} ret"));
    }

    /// The work-item's linear id in its group.
    pub(super) fn thread(&mut self) -> Scalar {
        (0..3).rfold(U32.constant(0), |outer, axis| {
            let (size, id) = (self.along("ntid", axis), self.along("tid", axis));
            self.code.multiply_add(outer, size, id)
        })
    }

    fn threads(&mut self) -> Scalar {
        let sizes = [0, 1, 2].map(|axis| self.along("ntid", axis));
        sizes.into_iter().fold(U32.constant(1), |all, size| self.code.multiply(all, size))
    }

    /// The work-items of the group.
    pub(super) fn items(&mut self) -> Scalar {
        let sizes = [0, 1, 2].map(|axis| self.local_size(axis));
        sizes.into_iter().fold(U32.constant(1), |all, size| self.code.multiply(all, size))
    }

    pub(super) fn warp(&mut self) -> Scalar {
        let thread = self.thread();
        self.code.by(Op::ShiftRightLogical, thread, WARP.ilog2().into())
    }

    pub(super) fn warps(&mut self) -> Scalar {
        let items = self.items();
        self.code.divide_up(items, U32.constant(WARP))
    }

    /// The work-items of this warp: fewer than 32 if it is the last of its group.
    pub(super) fn warp_size(&mut self) -> Scalar {
        let (thread, items) = (self.thread(), self.items());
        let first = self.code.by(Op::BitwiseAnd, thread, !(WARP - 1));
        let left = self.code.subtract(items, first);
        self.code.with_sign("min", Sign::Unsigned, left, U32.constant(WARP))
    }
}
