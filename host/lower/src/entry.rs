//! The ways into a SPIR-V function: from the host, from an enqueue, and from a call.

use std::fmt::Write;

use bbprof_spirv_rw::{Id, Inst};
use spirv::{Decoration, ExecutionMode, Op};

use crate::body::{Body, Passes, Range};
use crate::code::{self, list};
use crate::error::{Result, mistyped, refused, unsupported};
use crate::families::WARP;
use crate::types::{Leaf, Shape};
use crate::unit::{MOST_PARAMETER_BYTES, Role, Unit, Wanted};
use crate::value::{Base, Kind, Part, Pointer, Scalar, Space, U32, U64, Value, value};
use crate::{Host, LOCAL_ALIGNMENT};

pub(crate) struct Written {
    pub(crate) head: String,
    pub(crate) directives: String,
    pub(crate) body: String,
}

/// Writes a function on the assumption that its variables fit in registers, and again for as long
/// as that turns out to be wrong for one of them.
pub(crate) fn write<'m>(unit: &mut Unit<'m>, wanted: &Wanted<'m>) -> Result<Written> {
    let mut passes = Passes::default();
    loop {
        let mut body = Body::new(unit, &mut passes, wanted)?;
        let written = body.enter(wanted).and_then(|head| {
            Ok(Written { head, directives: body.directives(wanted)?, body: body.finish() })
        });
        if !passes.finish() {
            let place = || match wanted.role {
                Role::Kernel => format!("the kernel {:?}", wanted.name),
                _ => format!("the function {:?}", wanted.source.name(wanted.id)),
            };
            return written.map_err(|error| error.at(place));
        }
    }
}

/// The parameters of a PTX function, as they are declared.
struct Parameters<'a> {
    function: &'a str,
    declarations: Vec<String>,
}

impl Parameters<'_> {
    fn next_name(&self) -> String {
        format!("{}_param_{}", self.function, self.declarations.len())
    }

    fn head(&self, start: &str) -> String {
        let lines = list(self.declarations.iter().map(|line| format!("\n\t{line}")));
        format!("{start} {}({})", self.function, lines.replace(", \n", ",\n"))
    }
}

impl<'m> Body<'_, 'm> {
    /// Lowers the whole function, and returns its head.
    fn enter(&mut self, wanted: &Wanted<'m>) -> Result<String> {
        let mut parameters = Parameters { function: &wanted.name, declarations: Vec::new() };
        let function = self.source.function(wanted.id)?;
        let (mut arguments, mut outputs) = (Vec::new(), Vec::new());
        match wanted.role {
            Role::Block(_) | Role::Function { is_enqueued: true } => {
                let words =
                    [U64; Range::WORDS].map(|kind| self.scalar_parameter(&mut parameters, kind));
                self.range = Some(Range::from_words(words));
            }
            _ => {}
        }
        if wanted.role == Role::Kernel {
            self.check_room(&function.parameters)?;
        }
        for (at, &parameter) in function.parameters.iter().enumerate() {
            let is_pointer = matches!(self.source.ty(parameter.id(0))?.shape, Shape::Pointer(..));
            arguments.push(match wanted.role {
                Role::Block(bytes) if at == 0 => {
                    self.captured(&mut parameters, parameter, bytes)?
                }
                Role::Kernel | Role::Block(_) => {
                    self.kernel_parameter(&mut parameters, parameter)?
                }
                Role::Library if is_pointer => {
                    let ty = self.source.pointee(parameter.id(1))?;
                    let output = self.allocate(parameter.id(1), ty, false)?;
                    outputs.push((output, self.source.leaves(ty)?));
                    [Part::Pointer(output)].into()
                }
                _ => {
                    let leaves = self.source.leaves(parameter.id(0))?;
                    value(
                        leaves.iter().map(|leaf| self.scalar_parameter(&mut parameters, leaf.kind)),
                    )
                }
            });
        }
        if let Role::Block(_) = wanted.role {
            self.dismiss_spare_threads();
        }
        let returned = self.inline(function, arguments, usize::MAX)?;
        let mut results = self.materialise_all(&returned)?;
        for (output, leaves) in outputs {
            let stored = self.load(output, &leaves, Default::default())?;
            results.extend(self.materialise_all(&stored)?);
        }
        let start = match wanted.role {
            Role::Kernel | Role::Block(_) => ".visible .entry".into(),
            _ => self.give_back(&results),
        };
        self.code.effect("ret");
        Ok(parameters.head(&start))
    }

    /// Stores `results` for the caller, and returns the start of the function's head.
    fn give_back(&mut self, results: &[Scalar]) -> String {
        let kinds: Vec<_> = results.iter().map(|result| result.kind).collect();
        let (declaration, offsets) = code::parameter("$returned", &kinds);
        for (&result, offset) in results.iter().zip(offsets) {
            let (width, bits) = (result.kind.width(), self.code.to_stored(result));
            self.code.effect(format_args!("st.param.b{width} [$returned+{offset}], {bits}"));
        }
        if results.is_empty() { ".func".into() } else { format!(".func ({declaration})") }
    }

    /// A parameter that fills a register.
    fn scalar_parameter(&mut self, parameters: &mut Parameters, kind: Kind) -> Scalar {
        let name = parameters.next_name();
        parameters.declarations.push(code::parameter(&name, &[kind]).0);
        let opcode = format!("ld.param.b{}", kind.width());
        let bits = self.code.compute(kind.stored(), opcode, format!("[{name}]"));
        self.code.restore(bits, kind)
    }

    /// Declares a kernel's parameter as `ty`, with `ending` after its name, and points to it.
    fn parameter(&mut self, parameters: &mut Parameters, ty: &str, ending: &str) -> Pointer {
        let name = parameters.next_name();
        parameters.declarations.push(format!(".param {ty} {name}{ending}"));
        Pointer::new(Space::Parameter, Base::Symbol(self.unit.symbol(name)))
    }

    fn byte_parameter(
        &mut self,
        parameters: &mut Parameters,
        size: u64,
        alignment: u64,
    ) -> Pointer {
        self.parameter(
            parameters,
            &format!(".align {alignment} .b8"),
            &format!("[{}]", size.max(1)),
        )
    }

    /// A copy of a block's captured variables, which are passed by value.
    fn captured(&mut self, parameters: &mut Parameters, inst: Inst, bytes: u64) -> Result<Value> {
        let passed = self.byte_parameter(parameters, bytes, 8);
        let own = self.allocate_bytes(inst.id(1), bytes);
        self.copy(own, passed, U64.constant(bytes), 8, false)?;
        Ok([Part::Pointer(Pointer { is_generic: true, ..own })].into())
    }

    /// The size and the alignment of what the host passes for a kernel's parameter.
    fn passed(&self, inst: Inst) -> Result<(u64, u64)> {
        let ty = self.source.ty(inst.id(0))?;
        match ty.shape {
            Shape::Pointer(Space::Private, pointee) if self.is_by_value(inst.id(1)) => {
                let pointee = self.source.ty(pointee)?;
                let stated = self.source.index.decoration(inst.id(1), Decoration::Alignment);
                let stated = stated.map(|note| note.word(2)).filter(|n| n.is_power_of_two());
                Ok((pointee.size, pointee.alignment.max(stated.unwrap_or(1).into())))
            }
            _ => Ok((ty.size, ty.alignment)),
        }
    }

    fn check_room(&self, parameters: &[Inst]) -> Result<()> {
        let mut bytes = 0u64;
        for &parameter in parameters {
            let (size, alignment) = self.passed(parameter)?;
            bytes = bytes.next_multiple_of(alignment.max(1)).saturating_add(size);
            if bytes > MOST_PARAMETER_BYTES {
                let what = format!("parameters of over {MOST_PARAMETER_BYTES} bytes");
                return Err(refused(what, "pass the data through global memory"));
            }
        }
        Ok(())
    }

    fn kernel_parameter(&mut self, parameters: &mut Parameters, inst: Inst) -> Result<Value> {
        let source = self.source.clone();
        let (ty, is_opencl) = (source.ty(inst.id(0))?, self.unit.options.host == Host::OpenCl);
        let pointee_alignment = |id| source.ty(id).map_or(1, |pointee| pointee.alignment);
        let place = match ty.shape {
            // The function takes a copy of what is passed by value.
            Shape::Pointer(Space::Private, _) if self.is_by_value(inst.id(1)) => {
                let (size, alignment) = self.passed(inst)?;
                let place = self.byte_parameter(parameters, size, alignment);
                return Ok([Part::Pointer(place)].into());
            }
            Shape::Pointer(Space::Local, _) => return self.local_parameter(parameters),
            Shape::Pointer(Space::Global | Space::Constant, pointee) if is_opencl => {
                let ty = format!(".u64 .ptr .global .align {}", pointee_alignment(pointee));
                self.parameter(parameters, &ty, "")
            }
            Shape::Pointer(Space::Global | Space::Constant, _) => {
                self.parameter(parameters, ".u64", "")
            }
            Shape::Pointer(space, _) => {
                return Err(unsupported(format!("a kernel's parameter that points to {space:?}")));
            }
            Shape::Scalar(Kind::Float(bits @ 32..)) => {
                self.parameter(parameters, &format!(".f{bits}"), "")
            }
            Shape::Scalar(kind) => {
                self.parameter(parameters, &format!(".u{}", kind.stored().bits()), "")
            }
            _ => self.byte_parameter(parameters, ty.size, ty.alignment),
        };
        self.load(place, &source.leaves(inst.id(0))?, ty.alignment.into())
    }

    fn local_parameter(&mut self, parameters: &mut Parameters) -> Result<Value> {
        let is_opencl = self.unit.options.host == Host::OpenCl;
        // Optimised code points to bytes, whatever it keeps there.
        let ty = format!(".u64 .ptr .shared .align {LOCAL_ALIGNMENT}");
        let place = self.parameter(parameters, if is_opencl { &ty } else { ".u32" }, "");
        let kind = if is_opencl { U64 } else { U32 };
        let passed = self.load(place, &[Leaf { offset: 0, kind }], kind.bytes().into())?;
        let passed = self.materialise(*passed.first().ok_or_else(mistyped)?)?;
        let mut address = self.code.unsigned(passed, U32);
        if !is_opencl {
            self.unit
                .support
                .insert(format!(".extern .shared .align {LOCAL_ALIGNMENT} .b8 $dynamic[]"));
            let start = self.code.compute(U32, "mov.b32", "$dynamic".into());
            address = self.code.add(start, address);
        }
        Ok([Part::Pointer(Pointer::new(Space::Local, Base::Address(address)))].into())
    }

    /// What a kernel's execution modes ask of its launches.
    fn directives(&self, wanted: &Wanted) -> Result<String> {
        let (mut text, source) = (String::new(), &wanted.source);
        if wanted.role != Role::Kernel {
            return Ok(text);
        }
        let is_mode = |note: &Inst| note.is(Op::ExecutionMode) || note.is(Op::ExecutionModeId);
        for note in source.index.notes(wanted.id).filter(is_mode) {
            use ExecutionMode as Mode;
            let operands = note.operands.iter().skip(2);
            match Mode::from_u32(note.word(1))
                .ok_or_else(|| unsupported("an unknown execution mode"))?
            {
                Mode::LocalSize => _ = writeln!(text, ".reqntid {}", list(operands)),
                Mode::LocalSizeId => {
                    let sizes: Result<Vec<_>> =
                        operands.map(|&id| source.integer(Id(id))).collect();
                    _ = writeln!(text, ".reqntid {}", list(sizes?));
                }
                Mode::SubgroupSize if u64::from(note.word(2)) != WARP => {
                    return Err(unsupported(format!("subgroups of {}", note.word(2))));
                }
                Mode::SubgroupSize | Mode::LocalSizeHint | Mode::LocalSizeHintId => {}
                Mode::VecTypeHint | Mode::ContractionOff | Mode::DenormPreserve => {}
                Mode::SignedZeroInfNanPreserve | Mode::RoundingModeRTE => {}
                other => return Err(unsupported(format!("the execution mode {other:?}"))),
            }
        }
        if let Some(most) = self.unit.options.max_registers {
            _ = writeln!(text, ".maxnreg {most}");
        }
        Ok(text)
    }
}
