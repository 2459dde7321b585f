//! Graphs, and capturing them from streams.
//!
//! A node can depend only on older ones, so running the nodes in order keeps to every edge.

use super::contexts::thread_number;
use super::streams::Kind;
use super::{CaptureMode, Driver, GraphId, NodeId, Result, Status, StreamId, Work};

#[derive(Clone)]
pub(crate) enum Task {
    Work(Work),
    Child(GraphId),
    /// A graph that runs if this holds. No kernel here can change that.
    Conditional(GraphId, bool),
}

/// A node of an executable graph.
pub(crate) struct Step {
    pub(crate) node: NodeId,
    pub(crate) is_enabled: bool,
    pub(crate) work: Work,
}

pub(crate) struct Node {
    pub(crate) task: Task,
    /// The address of each of a kernel's arguments, which the application can ask for.
    pub(crate) arguments: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Capture {
    graph: GraphId,
    mode: CaptureMode,
    thread: u64,
    is_invalid: bool,
}

impl Driver {
    pub(crate) fn add_node(&mut self, graph: GraphId, task: Task) -> Result<NodeId> {
        let arguments = match &task {
            Task::Work(Work::Kernel(launch)) => launch
                .kernel
                .parameters()
                .map(|at| launch.arguments[at].as_ptr().expose_provenance())
                .collect(),
            _ => Vec::new(),
        };
        let nodes = self.graphs.at(graph)?;
        let node = self.nodes.add(Node { task, arguments });
        nodes.push(node);
        Ok(node)
    }

    pub(crate) fn add_work(&mut self, graph: GraphId, work: Work) -> Result<NodeId> {
        self.add_node(graph, Task::Work(work))
    }

    fn tasks(&mut self, graph: GraphId) -> Result<Vec<Task>> {
        Ok(self.graphs.at(graph)?.iter().map(|node| self.nodes[node].task.clone()).collect())
    }

    /// Adds a copy of `child`.
    pub(crate) fn add_child(&mut self, graph: GraphId, child: GraphId) -> Result<NodeId> {
        let (tasks, copy) = (self.tasks(child)?, self.graphs.add(Vec::new()));
        for task in tasks {
            match task {
                Task::Work(work) => self.add_work(copy, work)?,
                Task::Child(inner) => self.add_child(copy, inner)?,
                Task::Conditional(..) => return Err(Status::InvalidValue),
            };
        }
        self.add_node(graph, Task::Child(copy))
    }

    pub(crate) fn destroy_graph(&mut self, graph: GraphId) -> Result<()> {
        for node in self.graphs.take(graph)? {
            if let Task::Child(child) = self.nodes.take(node)?.task {
                self.destroy_graph(child)?;
            }
        }
        Ok(())
    }

    pub(crate) fn work_of(&mut self, graph: GraphId) -> Result<Vec<Work>> {
        let work = self.tasks(graph)?.into_iter().map(|task| match task {
            Task::Work(work) => Ok(work),
            Task::Child(child) | Task::Conditional(child, true) => {
                self.work_of(child).map(Work::Sequence)
            }
            Task::Conditional(_, false) => Ok(Work::Sequence(Vec::new())),
        });
        work.collect()
    }

    fn captures(&mut self) -> impl Iterator<Item = &mut Capture> {
        self.streams.values_mut().filter_map(|stream| stream.capture.as_mut())
    }

    pub(crate) fn begin_capture(&mut self, id: StreamId, mode: CaptureMode) -> Result<()> {
        match self.streams.at(id)? {
            stream if stream.kind == Kind::Legacy => Err(Status::UnsupportedInCapture),
            stream if stream.capture.is_some() => Err(Status::IllegalState),
            stream => {
                let (graph, thread) = (self.graphs.add(Vec::new()), thread_number());
                stream.capture = Some(Capture { graph, mode, thread, is_invalid: false });
                Ok(())
            }
        }
    }

    pub(super) fn join_capture(&mut self, id: StreamId, graph: GraphId) -> Result<()> {
        let capture = self.captures().find(|capture| capture.graph == graph).copied();
        self.streams.at(id)?.capture = Some(capture.ok_or(Status::IllegalState)?);
        Ok(())
    }

    pub(crate) fn end_capture(&mut self, id: StreamId) -> Result<GraphId> {
        let Capture { graph, is_invalid, .. } =
            self.streams.at(id)?.capture.ok_or(Status::IllegalState)?;
        for stream in self.streams.values_mut() {
            stream.capture.take_if(|capture| capture.graph == graph);
        }
        if is_invalid {
            self.destroy_graph(graph).and(Err(Status::CaptureInvalidated))
        } else {
            Ok(graph)
        }
    }

    /// Fails with `status` if any capture `is_harmed`, and invalidates those that are.
    fn invalidate(&mut self, status: Status, is_harmed: impl Fn(&Capture) -> bool) -> Result<()> {
        let harmed = self.captures().filter(|capture| is_harmed(capture));
        if harmed.map(|capture| capture.is_invalid = true).count() == 0 {
            Ok(())
        } else {
            Err(status)
        }
    }

    /// The graphs whose capture work on the legacy stream `id` would have to wait for.
    fn captures_before(&mut self, id: StreamId) -> Result<Vec<GraphId>> {
        let stream = self.streams.get(&id).ok_or(Status::InvalidHandle)?;
        let followed = self.streams.values().filter(|other| stream.follows(other));
        Ok(followed.filter_map(|other| Some(other.capture?.graph)).collect())
    }

    /// `CUstreamCaptureStatus`
    pub(crate) fn capture_status(&mut self, id: StreamId) -> Result<u32> {
        if !self.captures_before(id)?.is_empty() {
            return Err(Status::ImplicitInCapture);
        }
        Ok(self.streams.at(id)?.capture.map_or(0, |capture| 1 + u32::from(capture.is_invalid)))
    }

    /// The graph that work for the stream `id` goes into, if it is not to run.
    pub(super) fn captured_graph(&mut self, id: StreamId) -> Result<Option<GraphId>> {
        let before = self.captures_before(id)?;
        self.invalidate(Status::ImplicitInCapture, |capture| before.contains(&capture.graph))?;
        match self.streams.at(id)?.capture {
            Some(Capture { is_invalid: true, .. }) => Err(Status::CaptureInvalidated),
            capture => Ok(capture.map(|capture| capture.graph)),
        }
    }

    /// For calls that a stream does not take while it captures.
    pub(super) fn forbid_on_capturing(&mut self, id: StreamId) -> Result<()> {
        let graph = self.captured_graph(id)?;
        self.invalidate(Status::UnsupportedInCapture, |capture| Some(capture.graph) == graph)
    }

    /// For calls that CUDA deems unsafe during a capture, unless a mode relaxes that.
    pub(crate) fn forbid_in_capture(&mut self) -> Result<()> {
        let modes = |capture: &Capture, own| [capture.mode, own];
        let (own, thread) = (self.thread().capture_mode, thread_number());
        self.invalidate(Status::UnsupportedInCapture, |capture| match capture.thread == thread {
            true => !modes(capture, own).contains(&CaptureMode::RELAXED),
            false => modes(capture, own) == [CaptureMode::GLOBAL; 2],
        })
    }
}
