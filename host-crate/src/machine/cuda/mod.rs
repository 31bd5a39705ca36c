//! An NVIDIA GPU, through its driver. Nothing outside this module names a CUDA type.

mod context;
mod driver;
mod module;
mod queue;

use std::ops::Range;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use context::Context;
use module::Module;

use super::{Log, Machine, Program, Queue};
use crate::{Properties, Result};

struct Gpu {
    context: Arc<Context>,
    log: Arc<Log>,
    /// The modules loaded so far.
    modules: Mutex<Vec<Arc<Module>>>,
}

pub fn count() -> usize {
    context::visible_count().unwrap_or(0)
}

pub fn open(index: usize) -> Result<super::Gpu> {
    let context = Arc::new(Context::open(index).map_err(context::no_gpu)?);
    Ok((context.clone(), Arc::new(Gpu { context, log: Arc::default(), modules: Mutex::default() })))
}

impl Machine for Gpu {
    fn name(&self) -> String {
        self.context.name.clone()
    }

    fn sm_count(&self) -> u32 {
        self.context.properties.sm_count
    }

    fn properties(&self) -> Option<Properties> {
        Some(self.context.properties)
    }

    fn log(&self) -> &Log {
        &self.log
    }

    /// Half of this is up to 3% slower, and leaves the host less time to react (`snapshots-1`,
    /// H100).
    fn chunk_bytes(&self) -> usize {
        32 << 20
    }

    fn load(&self, program: Program) -> Result<Box<dyn Queue>> {
        let code = module::choose(&program, &self.context)?;
        let is_template = program.kernels.iter().any(|kernel| kernel.fill.is_some());
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let module = match modules.iter().find(|module| module.code.deflated == code.deflated) {
            _ if is_template => None,
            Some(module) => Some(module.require_layout_of(&program).map(|()| Arc::clone(module))?),
            None => Some(Arc::clone(modules.push_mut(Arc::new(Module::load(
                &self.context,
                &program,
                None,
            )?)))),
        };
        Ok(Box::new(queue::Streams::new(&self.context, module, program, Arc::clone(&self.log))?))
    }

    fn shared_stream(&self) -> usize {
        self.context.shared_stream.expose_provenance()
    }

    unsafe fn await_stream(&self, stream: usize) -> Result<()> {
        let stream = ptr::with_exposed_provenance_mut(stream);
        // SAFETY: the caller vouches for the stream.
        self.context.enter(|| unsafe { driver::cuStreamSynchronize(stream) })
    }

    fn require_own(&self, addresses: Range<u64>) -> Result<()> {
        self.context.require_own(addresses)
    }

    #[cfg(feature = "cust")]
    fn keeps_alive(&self, address: u64) -> Result<bool> {
        self.context.has_made(address)
    }
}
