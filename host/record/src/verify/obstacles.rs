//! What the listing of a kernel says about running it again.

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{Class, Kernel, Listing, Operation, ParameterKind as Kind, Space};
use bbprof_protocol::Obstacle;

/// A kernel, with the operations of all that it calls.
pub(crate) struct KernelCode<'a> {
    kernel: &'a Kernel,
    operations: Vec<(&'a Operation, &'a str)>,
}

impl<'a> KernelCode<'a> {
    pub(crate) fn find(listing: &'a Listing, name: &str) -> Option<Self> {
        let kernel = listing.kernels.iter().find(|kernel| kernel.name == name)?;
        let functions = CallGraph::new(listing).reach([kernel.function]).into_iter();
        let blocks = functions.flat_map(|id| listing.functions[id].blocks.iter());
        let instructions = blocks.flat_map(|block| &block.instructions);
        let operations = instructions.map(|one| (&listing.operations[one.operation], &*one.text));
        Some(Self { kernel, operations: operations.collect() })
    }

    fn has(&self, part: &str) -> bool {
        self.operations.iter().any(|(operation, _)| operation.opcode.contains(part))
    }

    pub(crate) fn has_atomics(&self) -> bool {
        self.operations.iter().any(|(operation, _)| operation.class == Class::Atomic)
    }

    pub(crate) fn prints(&self) -> bool {
        let calls_vprintf = |&(operation, text): &(&Operation, &str)| {
            operation.class == Class::Call && text.contains("vprintf")
        };
        self.has("printf") || self.operations.iter().any(calls_vprintf)
    }

    /// The arguments that are buffers or images, if the kernel can touch nothing else.
    pub(crate) fn memory_arguments(&self) -> Result<Vec<u32>, Obstacle> {
        let signs = [
            (self.prints(), Obstacle::Printf),
            (self.has("Pipe"), Obstacle::Pipe),
            (self.has("OpEnqueue"), Obstacle::DeviceEnqueue),
            (self.has("OpConvertUToPtr"), Obstacle::PointerFromInteger),
        ];
        if let Some((_, obstacle)) = signs.into_iter().find(|sign| sign.0) {
            return Err(obstacle);
        }
        let mut arguments = Vec::new();
        for (index, parameter) in (0..).zip(&self.kernel.parameters) {
            let is_memory = match &parameter.kind {
                Kind::Pointer { space, .. } => *space != Space::Local,
                Kind::Object { what } => match what.as_str() {
                    "image" | "texture" | "surface" => true,
                    "sampler" => false,
                    "pipe" => return Err(Obstacle::Pipe),
                    "queue" => return Err(Obstacle::DeviceEnqueue),
                    _ => return Err(Obstacle::OpaqueArgument),
                },
                Kind::Number { .. } | Kind::Word | Kind::Bytes { .. } => false,
            };
            arguments.extend(is_memory.then_some(index));
        }
        Ok(arguments)
    }
}
