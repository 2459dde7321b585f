//! Device-side enqueue, on CUDA's dynamic parallelism.
//!
//! A block becomes a kernel that takes its [`Range`], its captured variables by value, and an
//! offset into dynamic shared memory for each `local` argument.

use bbprof_spirv_rw::{Id, Inst};
use spirv::{KernelEnqueueFlags, Op};

use super::WARP;
use crate::body::{Body, Range};
use crate::code::Sign;
use crate::error::{Result, malformed, mistyped, refusal, refused, unsupported};
use crate::types::{Shape, row};
use crate::unit::{MOST_PARAMETER_BYTES, Role};
use crate::value::{Base, Kind, Part, Pointer, Scalar, Space, U32, U64, Value, value};
use crate::{Host, LOCAL_ALIGNMENT};

const GET_BUFFER: &str = "__cudaCDP2GetParameterBufferV2";
const LAUNCH: &str = "__cudaCDP2LaunchDeviceV2";
/// The stream whose launches start at once, and the one whose launches wait for the parent's end.
const FIRE_AND_FORGET: u64 = 4;
const TAIL: u64 = 3;
/// OpenCL's `CLK_ENQUEUE_FAILURE`.
const FAILURE: u64 = -101i64 as u64;
/// A group of this size fits however many registers its kernel takes.
const SURE_GROUP: u64 = 256;
/// An `ndrange_t` has its dimensions, and then offsets, global sizes and local sizes.
const RANGE_FIELDS: usize = 10;
/// The operand where the sizes of local arguments start.
const LOCAL_SIZES: usize = 12;

impl Body<'_, '_> {
    pub(super) fn enqueue(&mut self, op: Op, inst: Inst) -> Result<Option<Value>> {
        let result = match op {
            Op::BuildNDRange => return self.build_range(inst).map(Some),
            Op::EnqueueKernel => self.enqueue_kernel(inst)?,
            Op::GetDefaultQueue => U64.constant(1),
            Op::GetKernelWorkGroupSize => U32.constant(SURE_GROUP),
            Op::GetKernelPreferredWorkGroupSizeMultiple => U32.constant(WARP),
            Op::GetKernelMaxNumSubgroups => U32.constant(SURE_GROUP / WARP),
            Op::GetKernelNDrangeSubGroupCount | Op::GetKernelNDrangeMaxSubGroupSize => {
                let group = self.read_range(inst.id(2))?.1.into_iter();
                let items = group.fold(U64.constant(1), |all, size| self.code.multiply(all, size));
                let items = self.code.unsigned(items, U32);
                match op {
                    Op::GetKernelNDrangeSubGroupCount => {
                        self.code.divide_up(items, U32.constant(WARP))
                    }
                    _ => self.code.with_sign("min", Sign::Unsigned, items, U32.constant(WARP)),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(value([result])))
    }

    fn build_range(&mut self, inst: Inst) -> Result<Value> {
        let (global, local, offset) =
            (self.scalars(inst.id(2))?, self.scalars(inst.id(3))?, self.scalars(inst.id(4))?);
        let mut fields = vec![U32.constant(global.len() as u64)];
        for (given, absent) in [(offset, 0), (global, 1), (local, 0)] {
            let field = |axis| given.get(axis).copied().unwrap_or(U64.constant(absent));
            fields.extend((0..3).map(field).map(|size| self.code.unsigned(size, U64)));
        }
        Ok(value(fields))
    }

    /// The range that `id` is or points to, and the size of its groups.
    fn read_range(&mut self, id: Id) -> Result<(Range, [Scalar; 3])> {
        let mut fields = self.value(id)?;
        if let Ok(ty) = self.source.pointee(id) {
            let pointer = self.pointer(id)?;
            let mut leaves = row(U64, RANGE_FIELDS);
            leaves[0].kind = U32;
            fields = self.load(pointer, &leaves, self.source.ty(ty)?.alignment.into())?;
        }
        let fields =
            self.materialise_all(&fields)?.into_iter().map(|field| self.code.unsigned(field, U64));
        let Ok([dimensions, a, b, c, x, y, z, along, down, deep]) =
            <[_; RANGE_FIELDS]>::try_from(fields.collect::<Vec<_>>())
        else {
            return Err(mistyped());
        };
        // Where the program leaves it open, a group is a row.
        let row = self.code.with_sign("min", Sign::Unsigned, x, U64.constant(SURE_GROUP));
        let group = [(along, row), (down, U64.constant(1)), (deep, U64.constant(1))].map(
            |(asked, usual)| {
                let is_open = self.code.equals(asked, 0);
                self.code.select(is_open, usual, asked)
            },
        );
        Ok((Range { dimensions, offset: [a, b, c], size: [x, y, z] }, group))
    }

    fn enqueue_kernel(&mut self, inst: Inst) -> Result<Scalar> {
        if self.unit.options.host == Host::OpenCl {
            return Err(refused(
                "device enqueue for NVIDIA's OpenCL",
                "run the kernel with `bbprof launch`",
            ));
        }
        if self.scalar(inst.id(5))?.known() != Some(0)
            || self.scalar(inst.id(7))?.known() != Some(0)
        {
            return Err(refusal(Op::TypeDeviceEvent));
        }
        let (range, group) = self.read_range(inst.id(4))?;
        let (captured, bytes) = (self.pointer(inst.id(9))?, self.source.integer(inst.id(10))?);
        let (mut shared, mut offsets) = (U64.constant(0), Vec::new());
        for size in self.local_sizes(inst)? {
            offsets.push(self.code.unsigned(shared, U32));
            let padded = self.code.by(Op::IAdd, size, LOCAL_ALIGNMENT as u64 - 1);
            let padded = self.code.by(Op::BitwiseAnd, padded, !(LOCAL_ALIGNMENT as u64 - 1));
            shared = self.code.add(shared, padded);
        }
        let start = 8 * Range::WORDS as u64;
        if bytes > MOST_PARAMETER_BYTES
            || start + bytes + 4 * offsets.len() as u64 > MOST_PARAMETER_BYTES
        {
            let what = format!("a block that captures {bytes} bytes");
            return Err(refused(what, "pass the data through global memory"));
        }
        let source = self.source.clone();
        if source.function(inst.id(8))?.parameters.len() != 1 + offsets.len() {
            return Err(malformed("a block has the wrong number of local arguments"));
        }
        let kernel = self.unit.function(&source, inst.id(8), Role::Block(bytes));
        let buffer = self.parameter_buffer(kernel, range, group, shared);

        let (status, is_granted) = (
            self.code.copy(U32.constant(FAILURE)),
            self.code.compare(Op::INotEqual, buffer, U64.constant(0)),
        );
        let (end, place) =
            (self.code.when(is_granted), Pointer::new(Space::Generic, Base::Address(buffer)));
        self.store(place, &row(U64, Range::WORDS), &value(range.words()), 8.into())?;
        let alignment = source.integer(inst.id(11))?.clamp(1, 8);
        self.copy(place.plus(start), captured, U64.constant(bytes), alignment, false)?;
        let after = place.plus((start + bytes.max(1)).next_multiple_of(4));
        self.store(after, &row(U32, offsets.len()), &value(offsets), 4.into())?;

        // Waiting for the whole parent also waits for the work-group.
        let flags = self.scalar(inst.id(3))?;
        let is_eager = self.code.equals(flags, KernelEnqueueFlags::NoWait as u64);
        let stream = self.code.select(is_eager, U64.constant(FIRE_AND_FORGET), U64.constant(TAIL));
        let error = self.code.call(LAUNCH, &[vec![buffer], vec![stream]], &[U32])[0];
        let has_started = self.code.equals(error, 0);
        let outcome = self.code.select(has_started, error, U32.constant(FAILURE));
        self.code.assign(status, outcome);
        self.code.place(end);
        Ok(status)
    }

    /// Asks the device runtime for the place of a launch's parameters, which is null if it has none.
    fn parameter_buffer(
        &mut self,
        kernel: String,
        range: Range,
        group: [Scalar; 3],
        shared: Scalar,
    ) -> Scalar {
        self.unit.enqueues = true;
        self.unit.support.extend([
            format!(
                ".extern .func (.param .b64 buffer) {GET_BUFFER}(.param .b64 kernel, \
                 .param .align 4 .b8 grid[12], .param .align 4 .b8 block[12], .param .b32 bytes)"
            ),
            format!(".extern .func (.param .b32 status) {LAUNCH}(.param .b64 buffer, .param .b64 stream)"),
        ]);
        let grid = [0, 1, 2].map(|axis| self.code.divide_up(range.size[axis], group[axis]));
        let mut arguments = vec![vec![self.code.compute(U64, "mov.u64", kernel)]];
        for sizes in [&grid[..], &group, &[shared]] {
            // What is too large stays so, and the launch fails.
            let narrow = |&size| self.code.saturate(Sign::Unsigned, size, Sign::Unsigned, U32);
            arguments.push(sizes.iter().map(narrow).collect());
        }
        self.code.call(GET_BUFFER, &arguments, &[U64])[0]
    }

    /// The specification passes each size as a number, and llvm-spirv passes a pointer to it.
    fn local_sizes(&mut self, inst: Inst) -> Result<Vec<Scalar>> {
        let (source, mut sizes) = (self.source.clone(), Vec::new());
        for (at, &id) in (0..).zip(inst.operands.iter().skip(LOCAL_SIZES)) {
            let is_garbled =
                source.index.definition(Id(id)).is_some_and(|size| self.is_garbled(size));
            let part = match self.value(Id(id)) {
                _ if is_garbled => Part::Pointer(self.lost_sizes(inst)?.plus(8 * at)),
                size => *size?.first().ok_or_else(mistyped)?,
            };
            let size = match self.as_pointer(part) {
                Ok(pointer) => self.load(pointer, &row(U64, 1), 8.into())?[0],
                Err(_) => part,
            };
            let size = self.materialise(size)?;
            sizes.push(self.code.unsigned(size, U64));
        }
        Ok(sizes)
    }

    /// In optimised code, llvm-spirv mistakes the array of sizes for an address in it, and gives
    /// access chains whose results are no pointers.
    pub(super) fn is_garbled(&self, inst: Inst) -> bool {
        inst.is(Op::PtrAccessChain) && matches!(self.source.lane(inst.id(0)), Ok(Kind::Int(_)))
    }

    /// Finds that array: clang ends its lifetime right after the enqueue.
    fn lost_sizes(&mut self, enqueue: Inst) -> Result<Pointer> {
        let (source, function) = (self.source.clone(), self.call.function.clone());
        let count = (enqueue.operands.len() - LOCAL_SIZES) as u64;
        let find = || {
            let mut later =
                function.blocks[self.call.block].iter().filter(|inst| inst.at > enqueue.at);
            let stop =
                later.find(|&&inst| !inst.is(Op::Bitcast) && !source.index.is_debug(inst))?;
            let cast = source.index.definition(stop.id(0)).filter(|_| stop.is(Op::LifetimeStop))?;
            let array = if cast.is(Op::Bitcast) { cast.id(2) } else { cast.id(1) };
            let ty = source.ty(source.pointee(array).ok()?).ok()?;
            let fits = matches!(ty.shape, Shape::Repeated(_, length) if length == count);
            (fits && ty.size == 8 * count).then_some(array)
        };
        let lost =
            || unsupported("local arguments whose sizes llvm-spirv has lost (-O0 keeps them)");
        let array = find().ok_or_else(lost)?;
        self.pointer(array)
    }
}
