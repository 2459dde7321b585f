//! The queries that time dispatches.

use std::sync::{Arc, Mutex};

use ash::vk;

use crate::core::lock;

/// Those of one pool, two for each dispatch.
const QUERIES: u32 = 64;

/// The pools that no command buffer has.
pub(super) struct Pools {
    raw: Arc<ash::Device>,
    free: Mutex<Vec<vk::QueryPool>>,
}

struct Pool(vk::QueryPool, Arc<Pools>);

/// Two queries, around one dispatch.
#[derive(Clone)]
pub(super) struct Pair {
    pool: Arc<Pool>,
    first: u32,
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.1.free).push(self.0);
    }
}

impl Pools {
    pub(super) fn new(raw: Arc<ash::Device>) -> Arc<Self> {
        Arc::new(Self { raw, free: Mutex::default() })
    }

    /// The next after the `last` of a command buffer.
    pub(super) fn pair(self: &Arc<Self>, last: Option<&Pair>) -> Option<Pair> {
        if let Some(last) = last.filter(|own| own.first + 2 < QUERIES) {
            return Some(Pair { pool: last.pool.clone(), first: last.first + 2 });
        }
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::TIMESTAMP)
            .query_count(QUERIES);
        let pool = lock(&self.free)
            .pop()
            .or_else(|| unsafe { self.raw.create_query_pool(&info, None) }.ok())?;
        Some(Pair { pool: Pool(pool, self.clone()).into(), first: 0 })
    }

    pub(super) fn close(&self) {
        lock(&self.free)
            .drain(..)
            .for_each(|pool| unsafe { self.raw.destroy_query_pool(pool, None) });
    }
}

impl Pair {
    /// Each is written when all earlier commands have finished.
    pub(super) fn write(&self, buffer: vk::CommandBuffer, is_end: bool) {
        let Pool(pool, pools) = &*self.pool;
        unsafe {
            if self.first == 0 && !is_end {
                pools.raw.cmd_reset_query_pool(buffer, *pool, 0, QUERIES);
            }
            let query = self.first + u32::from(is_end);
            pools.raw.cmd_write_timestamp(
                buffer,
                vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                *pool,
                query,
            );
        }
    }

    pub(super) fn pool_if_first(&self) -> Option<vk::QueryPool> {
        (self.first == 0).then_some(self.pool.0)
    }

    /// In the device's ticks, once its command buffer has finished.
    pub(super) fn read(&self) -> Option<[u64; 2]> {
        let (Pool(pool, pools), mut ticks) = (&*self.pool, [0u64; 2]);
        let status = unsafe {
            pools.raw.get_query_pool_results(
                *pool,
                self.first,
                &mut ticks,
                vk::QueryResultFlags::TYPE_64,
            )
        };
        status.ok().map(|()| ticks)
    }
}
