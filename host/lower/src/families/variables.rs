//! Private variables. Each starts out as a row of registers, and moves to the stack if its address
//! turns out to be needed, which takes another pass over the function.
//!
//! Unoptimised code also stores every parameter once, on entry, and loads it at each use. Such a
//! load gives what was stored, so that constants and pointers stay known.

use bbprof_spirv_rw::{Id, Inst};

use crate::body::{Body, Cell, Variable};
use crate::error::{Result, mistyped};
use crate::types::Leaf;
use crate::value::{Base, Kind, Part, Pointer, Scalar, Space, U32, Value, VariableId};

/// The most scalars of a variable that is kept in registers.
const MOST_CELLS: u64 = 256;
/// After this many passes, all variables go to the stack.
const MOST_PASSES: u32 = 12;
/// The alignment of the widest vector.
const WIDEST: u64 = 128;

impl Body<'_, '_> {
    pub(super) fn variable(&mut self, inst: Inst) -> Result<Value> {
        let (id, ty) = (inst.id(1), self.source.pointee(inst.id(1))?);
        let stores = self.call.function.stores.get(&id).copied().unwrap_or(0);
        let pointer = self.allocate(id, ty, stores == 1)?;
        if inst.operands.len() > 3 {
            let (initial, leaves) = (self.value(inst.id(3))?, self.source.leaves(ty)?);
            self.store(pointer, &leaves, &initial, self.source.ty(ty)?.alignment.into())?;
        }
        Ok([Part::Pointer(pointer)].into())
    }

    /// Makes room for `id`, which has the type `ty`, until the current call returns.
    pub(crate) fn allocate(&mut self, id: Id, ty: Id, is_stored_once: bool) -> Result<Pointer> {
        let source = self.source.clone();
        let layout = source.ty(ty)?;
        if layout.count > MOST_CELLS || layout.size > 16 * MOST_CELLS || self.escapes(id) {
            return Ok(self.push(layout.size, self.alignment(id, layout.alignment)));
        }
        Ok(self.promote(id, &source.leaves(ty)?, layout.size, is_stored_once))
    }

    /// The same, for bytes of no known type.
    pub(crate) fn allocate_bytes(&mut self, id: Id, size: u64) -> Pointer {
        match size > 4 * MOST_CELLS || self.escapes(id) {
            true => self.push(size, WIDEST),
            false => self.promote(id, &[], size, false),
        }
    }

    fn escapes(&self, id: Id) -> bool {
        self.passes.finished >= MOST_PASSES || self.passes.escaping.contains(&(self.call.id, id))
    }

    /// Makes room on the stack.
    pub(crate) fn push(&mut self, size: u64, alignment: u64) -> Pointer {
        let variables = &mut self.variables;
        let offset = variables.stack.next_multiple_of(alignment);
        variables.stack = offset.saturating_add(size.max(1));
        variables.deepest = variables.deepest.max(variables.stack);
        variables.alignment = variables.alignment.max(alignment);
        Pointer::new(Space::Private, Base::Symbol(self.unit.symbol("$stack".into()))).plus(offset)
    }

    fn promote(&mut self, id: Id, leaves: &[Leaf], size: u64, is_stored_once: bool) -> Pointer {
        let (mut cells, mut offset, mut leaves) = (Vec::new(), 0, leaves.iter().peekable());
        while offset < size {
            // Padding gets cells too, since the other members of a union may lie there.
            let gap = leaves.peek().map_or(size, |leaf| leaf.offset) - offset;
            let kind = match leaves.next_if(|_| gap == 0) {
                Some(leaf) => leaf.kind.stored(),
                None => Kind::Int(8 << gap.ilog2().min(offset.trailing_zeros()).min(3)),
            };
            cells.push(Cell { offset, register: self.code.register(kind), fixed: None });
            offset += kind.bytes();
        }
        let key = (self.call.id, id);
        let is_stored_once = is_stored_once && !self.passes.changing.contains(&key);
        self.variables.in_registers.push(Variable { key, cells, is_stored_once });
        Pointer::new(
            Space::Private,
            Base::Variable(VariableId(self.variables.in_registers.len() - 1)),
        )
    }

    /// Notes that a variable needs an address. What this returns only lets the pass go on.
    pub(super) fn escape(&mut self, id: VariableId) -> Scalar {
        self.passes.escaping.insert(self.variables.in_registers[id.0].key);
        self.passes.must_repeat = true;
        self.code.register(U32)
    }

    /// The positions of the cells that hold `bytes` bytes from `offset` on, if they are inside.
    fn cells(&self, id: VariableId, offset: u64, bytes: u64) -> Option<std::ops::Range<usize>> {
        let (cells, end) = (&self.variables.in_registers[id.0].cells, offset.checked_add(bytes)?);
        let first = cells.partition_point(|cell| cell.end() <= offset);
        (end <= cells.last()?.end()).then(|| first..cells.partition_point(|cell| cell.offset < end))
    }

    /// The pieces in which `bytes` bytes from `offset` on are best copied, if they are whole cells.
    pub(super) fn pieces(&self, id: VariableId, offset: u64, bytes: u64) -> Option<Vec<Leaf>> {
        let cells = &self.variables.in_registers[id.0].cells[self.cells(id, offset, bytes)?];
        let is_whole = cells.first()?.offset == offset && cells.last()?.end() == offset + bytes;
        let piece = |cell: &Cell| Leaf { offset: cell.offset - offset, kind: cell.register.kind };
        is_whole.then(|| cells.iter().map(piece).collect())
    }

    fn contents(&mut self, cell: Cell) -> Result<Scalar> {
        let Some(fixed) = cell.fixed else { return Ok(cell.register) };
        let scalar = self.materialise(fixed)?;
        Ok(self.code.to_stored(scalar))
    }

    pub(super) fn read(&mut self, id: VariableId, offset: u64, kind: Kind) -> Result<Part> {
        let Some(span) = self.cells(id, offset, kind.bytes()) else {
            self.escape(id);
            return Ok(Part::Scalar(self.code.register(kind)));
        };
        let (end, mut pieces) = (offset + kind.bytes(), Vec::new());
        for at in span {
            let cell = self.variables.in_registers[id.0].cells[at];
            if let (Some(fixed @ Part::Pointer(_)), Kind::Pointer(_)) = (cell.fixed, kind)
                && cell.offset == offset
            {
                return Ok(fixed);
            }
            let (whole, start) = (self.contents(cell)?, offset.max(cell.offset));
            pieces.extend(self.cut(whole, start - cell.offset, end.min(cell.end()) - start));
        }
        let mut bits = self.code.join(&pieces, kind.stored());
        if bits.known().is_none() {
            // It may be the cell's own register, which a later store changes.
            bits = self.code.copy(bits);
        }
        Ok(Part::Scalar(self.code.restore(bits, kind)))
    }

    pub(super) fn write(
        &mut self,
        id: VariableId,
        offset: u64,
        kind: Kind,
        part: Part,
    ) -> Result<()> {
        let Some(span) = self.cells(id, offset, kind.bytes()) else {
            self.escape(id);
            return Ok(());
        };
        let end = offset + kind.bytes();
        for at in span {
            let variable = self.variables.in_registers.get_mut(id.0).ok_or_else(mistyped)?;
            let cell = variable.cells[at];
            // The first block runs once, and ahead of all others.
            let is_on_entry = variable.key.0 == self.call.id && self.call.block == 0;
            if variable.is_stored_once {
                if is_on_entry && cell.fixed.is_none() && (cell.offset, cell.end()) == (offset, end)
                {
                    variable.cells[at].fixed = Some(part);
                    continue;
                }
                variable.is_stored_once = false;
            }
            if variable.cells[at].fixed.take().is_some() {
                self.passes.changing.insert(variable.key);
                self.passes.must_repeat = true;
            }
            let scalar = self.materialise(part)?;
            let (bits, start, stop) =
                (self.code.to_stored(scalar), offset.max(cell.offset), end.min(cell.end()));
            let mut pieces = self.cut(cell.register, 0, start - cell.offset);
            pieces.extend(self.cut(bits, start - offset, stop - start));
            pieces.extend(self.cut(cell.register, stop - cell.offset, cell.end() - stop));
            let whole = self.code.join(&pieces, cell.register.kind);
            self.code.assign(cell.register, whole);
        }
        Ok(())
    }

    /// `bytes` bytes of `whole` from `start` on, as integers of the sizes that exist.
    fn cut(&mut self, whole: Scalar, mut start: u64, bytes: u64) -> Vec<Scalar> {
        let sizes = [8, 4, 2, 1].into_iter().filter(|size| bytes & size != 0);
        let piece = |size: u64| {
            start += size;
            self.code.slice(whole, start - size, Kind::Int(8 * size as u32))
        };
        sizes.map(piece).collect()
    }
}
