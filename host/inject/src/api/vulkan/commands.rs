//! Follows the recording of command buffers, and binds what has counters ahead of each launch.

use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle, ShaderStageFlags as Stages};
use bbprof_protocol::{Shape, SkipCode, Untimed};
use rustc_hash::FxHashMap;

use super::device::Device;
use super::labels::Labels;
use super::programs::{Program, Programs, Variant};
use super::shaders::Stage;
use super::timestamps::Pair;
use super::traces::Trace;
use crate::core::{lock, report};

#[derive(Default)]
pub(super) struct Buffers {
    pub(super) pools: FxHashMap<vk::CommandPool, Pool>,
    pub(super) all: FxHashMap<vk::CommandBuffer, (vk::CommandPool, Arc<Mutex<Commands>>)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Pool {
    pub(super) family: u32,
    pub(super) is_protected: bool,
}

/// One shader in one draw or dispatch.
#[derive(Clone)]
pub(super) struct Launch {
    pub(super) stage: Stage,
    pub(super) labels: Arc<Labels>,
    /// All zeros, if only the device knows.
    pub(super) shape: Shape,
    pub(super) time: Result<Pair, Untimed>,
    pub(super) trace: Option<Arc<Trace>>,
}

#[derive(Clone, Default)]
pub(super) struct Recording {
    pub(super) pool: Pool,
    pub(super) launches: Vec<Launch>,
    pub(super) labels: Arc<Labels>,
}

/// A pipeline, or the shader object of one stage.
struct Bound {
    /// All those of its bind point, or the one.
    stages: Stages,
    program: Arc<Program>,
    original: u64,
    /// What the driver has.
    current: u64,
    /// For the present labels.
    variant: Option<Arc<Variant>>,
}

#[derive(Default)]
pub(super) struct Commands {
    pub(super) recording: Arc<Recording>,
    /// Whether it may run twice at once, so that it can have no queries.
    is_simultaneous: bool,
    pub(super) is_conditional: bool,
    bound: Vec<Bound>,
    last_pair: Option<Pair>,
}

/// What a command launches.
#[derive(Clone, Copy)]
pub(super) enum Work {
    /// With its groups, unless it is indirect.
    Dispatch(Option<[u32; 3]>),
    /// The same for one whose first group may not be 0, which the record of addresses cannot place.
    DispatchFrom([u32; 3]),
    Draw,
    Rays,
}

const GRAPHICS: Stages = Stages::from_raw(
    Stages::ALL_GRAPHICS.as_raw() | Stages::TASK_EXT.as_raw() | Stages::MESH_EXT.as_raw(),
);

pub(super) fn with<T>(
    all: &Mutex<Buffers>,
    buffer: vk::CommandBuffer,
    change: impl FnOnce(&mut Commands) -> T,
) -> Option<T> {
    let own = lock(all).all.get(&buffer)?.1.clone();
    Some(change(&mut lock(&own)))
}

impl Bound {
    fn switch(&mut self, device: &Device, buffer: vk::CommandBuffer, handle: u64) {
        if std::mem::replace(&mut self.current, handle) == handle {
            return;
        }
        unsafe {
            if self.program.is_shader_object() {
                (device.objects.cmd_bind_shaders_ext)(
                    buffer,
                    1,
                    &self.stages,
                    &vk::ShaderEXT::from_raw(handle),
                );
            } else {
                let point = if self.stages == GRAPHICS {
                    vk::PipelineBindPoint::GRAPHICS
                } else {
                    vk::PipelineBindPoint::COMPUTE
                };
                device.raw.cmd_bind_pipeline(buffer, point, vk::Pipeline::from_raw(handle));
            }
        }
    }
}

impl Commands {
    pub(super) fn new(pool: Pool, is_simultaneous: bool) -> Self {
        Self {
            recording: Recording { pool, ..Recording::default() }.into(),
            is_simultaneous,
            ..Self::default()
        }
    }

    pub(super) fn unbind(&mut self) {
        self.bound.clear();
    }

    /// Notes that the application has bound `handle`, which may be null, to `stages`.
    pub(super) fn bind(&mut self, programs: &Programs, stages: Stages, handle: impl Handle + Copy) {
        self.bound.retain(|own| !own.stages.intersects(stages));
        let original = handle.as_raw();
        let bound = |program| Bound { stages, program, original, current: original, variant: None };
        self.bound.extend(programs.find(handle).map(bound));
    }

    pub(super) fn bind_pipeline(
        &mut self,
        programs: &Programs,
        point: vk::PipelineBindPoint,
        handle: vk::Pipeline,
    ) {
        match point {
            vk::PipelineBindPoint::COMPUTE => self.bind(programs, Stages::COMPUTE, handle),
            vk::PipelineBindPoint::GRAPHICS => self.bind(programs, GRAPHICS, handle),
            _ => {}
        }
    }

    pub(super) fn label(&mut self, name: Option<String>) {
        Arc::make_mut(&mut Arc::make_mut(&mut self.recording).labels).change(name);
        self.bound.iter_mut().for_each(|own| own.variant = None);
    }

    /// Ahead of commands that the device generates, whose launches the host cannot know.
    pub(super) fn bind_originals(&mut self, device: &Device, buffer: vk::CommandBuffer) {
        self.bound.iter_mut().for_each(|own| own.switch(device, buffer, own.original));
        report::partial("the launches of device-generated commands are missing");
    }

    pub(super) fn execute(&mut self, secondary: &Recording) {
        let Recording { launches, labels, .. } = Arc::make_mut(&mut self.recording);
        launches.extend(secondary.launches.iter().map(|own| Launch {
            labels: labels.then(&own.labels).into(),
            shape: if self.is_conditional { Shape::default() } else { own.shape },
            time: own.time.clone().and_then(|pair| {
                if self.is_simultaneous { Err(Untimed::Simultaneous) } else { Ok(pair) }
            }),
            ..own.clone()
        }));
        *labels = labels.then(&secondary.labels).into();
        self.unbind();
    }

    /// Binds the copies of all that is bound to `stages`, and gives what will run.
    fn bind_copies(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        stages: Stages,
    ) -> Vec<Stage> {
        let (labels, mut running) = (&self.recording.labels.open, Vec::new());
        let mut reason =
            self.recording.pool.is_protected.then(|| {
                SkipCode::UnsupportedDevice.because("protected work cannot write counters")
            });
        for own in self.bound.iter_mut().filter(|own| own.stages.intersects(stages)) {
            let variant = own.variant.get_or_insert_with(|| own.program.variant(device, labels));
            if own.program.parts.is_linked && variant.copy.is_none() {
                reason = Some(
                    SkipCode::DriverRefused
                        .because("a shader that it is linked with could not be made again"),
                );
            }
            running.extend(variant.stages.iter().cloned());
        }
        for own in self.bound.iter_mut().filter(|own| own.stages.intersects(stages)) {
            let copy = own
                .variant
                .as_ref()
                .and_then(|variant| variant.copy.as_ref())
                .filter(|_| reason.is_none());
            own.switch(device, buffer, copy.map_or(own.original, |copy| copy.handle));
        }
        reason
            .inspect(|reason| running.iter_mut().for_each(|own| *own = own.without_counts(reason)));
        running
    }

    /// Call this ahead of a command that launches. What it gives is for [`Launch::end`].
    pub(super) fn launch(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        work: Work,
    ) -> Option<Launch> {
        let (running, why) = match work {
            Work::Dispatch(_) | Work::DispatchFrom(_) => {
                (self.bind_copies(device, buffer, Stages::COMPUTE), Untimed::NoRecord)
            }
            Work::Draw => (self.bind_copies(device, buffer, GRAPHICS), Untimed::InDraw),
            Work::Rays => {
                let reason =
                    SkipCode::UnsupportedCode.because("ray-tracing pipelines are not counted");
                (vec![Stage::skipped("ray tracing", &reason)], Untimed::NoRecord)
            }
        };
        let (labels, mut timed) = (self.recording.labels.clone(), None);
        for stage in running {
            let mut launch = Launch {
                stage,
                labels: labels.clone(),
                shape: Shape::default(),
                time: Err(why),
                trace: None,
            };
            if let (
                Work::Dispatch(Some([a, b, c])) | Work::DispatchFrom([a, b, c]),
                Some([x, y, z]),
                false,
            ) = (work, launch.stage.group, self.is_conditional)
            {
                launch.shape = Shape::of_blocks([a, b, c, x, y, z]);
            }
            if !matches!(work, Work::Draw) {
                self.measure(device, buffer, &mut launch, matches!(work, Work::Dispatch(_)));
                timed = Some(launch.clone());
            }
            Arc::make_mut(&mut self.recording).launches.push(launch);
        }
        timed
    }

    fn measure(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        launch: &mut Launch,
        may_trace: bool,
    ) {
        let Recording { pool, launches, .. } = &*self.recording;
        if self.is_simultaneous {
            launch.time = Err(Untimed::Simultaneous);
            return;
        }
        let is_same = |own: &Trace| {
            launch.stage.slot.as_ref().is_some_and(|slot| Arc::ptr_eq(slot, &own.slot))
        };
        let is_first = || !launches.iter().filter_map(|own| own.trace.as_deref()).any(is_same);
        let trace =
            may_trace.then(|| Trace::begin(device, buffer, &launch.stage, launch.shape, is_first));
        launch.trace = trace.flatten().map(Arc::new);
        let has_clock = device
            .families
            .get(pool.family as usize)
            .is_some_and(|own| own.timestamp_valid_bits > 0);
        if has_clock && !pool.is_protected {
            self.last_pair = device.query_pools.pair(self.last_pair.as_ref());
            self.last_pair.iter().for_each(|pair| pair.write(buffer, false));
            launch.time = self.last_pair.clone().ok_or(Untimed::NoRecord);
        }
    }
}

impl Launch {
    /// Call this after its command.
    pub(super) fn end(&self, device: &Device, buffer: vk::CommandBuffer) {
        self.time.iter().for_each(|pair| pair.write(buffer, true));
        self.trace.iter().for_each(|trace| trace.end(device, buffer));
    }
}
