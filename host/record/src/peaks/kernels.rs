//! The SPIR-V of the kernels that measure a device. Each takes two buffers, and each of its
//! work-items reads one vector from the first and writes one to the second.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, Operand};
use spirv::*;

pub(super) const NAME: &str = "peak";
/// Sums that do not wait for each other.
const CHAINS: usize = 8;
const STEPS: usize = 8;
const TRIPS: u32 = 64;

pub(super) struct Kernel {
    /// Empty if it could not be built, which no driver takes.
    pub(super) code: Vec<u8>,
    /// The bytes or the flops of a work-item.
    pub(super) work: u64,
}

pub(super) fn copy(vector_bytes: u32) -> Kernel {
    let code = build(32, vector_bytes, |_, _, value| Ok(value)).unwrap_or_default();
    Kernel { code, work: 2 * u64::from(vector_bytes) }
}

pub(super) fn multiply_adds(bits: u32, vector_bytes: u32) -> Kernel {
    let work = 2 * (CHAINS * STEPS) as u64 * u64::from(TRIPS * vector_bytes * 8 / bits);
    Kernel { code: build(bits, vector_bytes, chains).unwrap_or_default(), work }
}

/// The first block, and the type of a vector.
type Start = (Word, Word);

fn chains(code: &mut Builder, (entry, vector): Start, value: Word) -> Result<Word, Error> {
    let (library, number, boolean) =
        (code.ext_inst_import("OpenCL.std"), code.type_int(32, 0), code.type_bool());
    let [zero, one, trips] = [0, 1, TRIPS].map(|own| code.constant_bit32(number, own));
    let fma = |code: &mut Builder, result, sum| {
        code.ext_inst(
            vector,
            result,
            library,
            OpenclStd100Op::fma as u32,
            [sum, value, value].map(Operand::IdRef),
        )
    };
    // Each starts from another value, or a compiler would keep only one.
    let mut starts = vec![value];
    for at in 1..CHAINS {
        starts.push(code.f_add(vector, None, starts[at - 1], value)?);
    }
    let (body, after, next, ends) =
        (code.id(), code.id(), code.id(), [(); CHAINS].map(|()| code.id()));
    code.branch(body)?;
    code.begin_block(Some(body))?;
    let trip = code.phi(number, None, [(zero, entry), (next, body)])?;
    let phis = starts
        .into_iter()
        .zip(ends)
        .map(|(start, end)| code.phi(vector, None, [(start, entry), (end, body)]));
    let mut sums = phis.collect::<Result<Vec<_>, _>>()?;
    for step in 1..=STEPS {
        for (sum, end) in sums.iter_mut().zip(ends) {
            *sum = fma(code, (step == STEPS).then_some(end), *sum)?;
        }
    }
    code.i_add(number, Some(next), trip, one)?;
    let repeats = code.u_less_than(boolean, None, next, trips)?;
    code.branch_conditional(repeats, body, after, [])?;
    code.begin_block(Some(after))?;
    ends.into_iter().try_fold(value, |all, end| code.f_add(vector, None, all, end))
}

fn build(
    bits: u32,
    vector_bytes: u32,
    compute: fn(&mut Builder, Start, Word) -> Result<Word, Error>,
) -> Result<Vec<u8>, Error> {
    use Capability::{Addresses, Float64, Int64, Kernel, Linkage, Vector16};
    let mut code = Builder::new();
    code.set_version(1, 0);
    let needed = [Addresses, Kernel, Int64, Linkage, Vector16]
        .into_iter()
        .chain((bits == 64).then_some(Float64));
    needed.for_each(|capability| code.capability(capability));
    code.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let (void, size, float) = (code.type_void(), code.type_int(64, 0), code.type_float(bits, None));
    let (ids, vector) =
        (code.type_vector(size, 3), code.type_vector(float, vector_bytes * 8 / bits));
    let input = code.type_pointer(None, StorageClass::Input, ids);
    let pointer = code.type_pointer(None, StorageClass::CrossWorkgroup, vector);
    let place = code.variable(input, None, StorageClass::Input, None);
    let import =
        ["__spirv_BuiltInGlobalInvocationId".into(), Operand::LinkageType(LinkageType::Import)];
    code.decorate(place, Decoration::BuiltIn, [Operand::BuiltIn(BuiltIn::GlobalInvocationId)]);
    code.decorate(place, Decoration::LinkageAttributes, import);

    let signature = code.type_function(void, [pointer; 2]);
    let function = code.begin_function(void, None, FunctionControl::NONE, signature)?;
    let (from, to) = (code.function_parameter(pointer)?, code.function_parameter(pointer)?);
    let entry = code.begin_block(None)?;
    let all = code.load(ids, None, place, None, [])?;
    let id = code.composite_extract(size, None, all, [0])?;
    let [from, to] =
        [from, to].map(|start| code.in_bounds_ptr_access_chain(pointer, None, start, id, []));
    let (aligned, alignment) = (Some(MemoryAccess::ALIGNED), [Operand::LiteralBit32(vector_bytes)]);
    let value = code.load(vector, None, from?, aligned, alignment.clone())?;
    let result = compute(&mut code, (entry, vector), value)?;
    code.store(to?, result, aligned, alignment)?;
    code.ret()?;
    code.end_function()?;
    code.entry_point(ExecutionModel::Kernel, function, NAME, [place]);
    Ok(code.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect())
}
