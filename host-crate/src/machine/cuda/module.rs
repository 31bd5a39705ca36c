//! Choosing a model's PTX, and having the driver compile it.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use perennial_kernels::contract::export::Ptx;

use super::context::Context;
use super::driver::*;
use crate::machine::Program;
use crate::memory::Memory;
use crate::{Error, Result};

pub struct Module {
    context: Arc<Context>,
    pub code: Ptx,
    handle: CUmodule,
    fingerprint: u64,
    /// In the order of `Program::kernels`. Those that are not used are null.
    pub functions: Vec<CUfunction>,
    /// Whether its only kernel waits for the launch before it by itself, and so may start early.
    pub is_dependent: bool,
}

// SAFETY: the driver is thread-safe, and a loaded module never changes.
unsafe impl Send for Module {}
// SAFETY: as for `Send`.
unsafe impl Sync for Module {}

/// The newest PTX that the GPU can run.
pub fn choose(program: &Program, context: &Context) -> Result<&'static Ptx> {
    let architecture = context.architecture;
    let usable = program.code.iter().filter(|code| code.architecture <= architecture);
    usable.max_by_key(|code| code.architecture).ok_or_else(|| {
        let reason = match program.code.iter().map(|code| code.architecture).min() {
            Some(oldest) => format!(
                "it was built for sm_{oldest} and later, and this GPU is sm_{architecture}; \
                 rebuild with PERENNIAL_ARCH=sm_{architecture}"
            ),
            None => {
                "it has no GPU code; export it from the library of a crate whose build script calls \
                 `perennial_build::compile_kernels()`, and not from a test or an example"
                    .to_owned()
            }
        };
        Error::Load { model: program.label(), reason }
    })
}

fn c_string(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).expect("PTX and the names in it hold no NUL")
}

impl Module {
    /// With all the kernels of a program, or with `only` one that is made from a template.
    pub fn load(context: &Arc<Context>, program: &Program, only: Option<usize>) -> Result<Self> {
        let code = choose(program, context)?;
        let failed = |reason: String| Error::Load { model: program.label(), reason };
        let symbol = |name: &str| c_string(format!("{}__{name}", program.name));
        context.enter(|| {
            let began = Instant::now();
            let text = miniz_oxide::inflate::decompress_to_vec(code.deflated).ok();
            let mut text = text
                .and_then(|text| String::from_utf8(text).ok())
                .expect("the builder deflated this");
            if let Some(fill) = only.and_then(|kernel| program.kernels[kernel].fill.as_ref()) {
                text = fill(&text);
            }
            let is_dependent = only.is_some() && text.contains("griddepcontrol.wait;");
            let handle = compile(text, code.architecture).map_err(failed)?;
            let (model, elapsed) = (&program.name, began.elapsed());
            tracing::debug!(model, architecture = code.architecture, ?elapsed, "loaded PTX");
            let mut module = Self {
                context: Arc::clone(context),
                code: *code,
                handle,
                fingerprint: 0,
                functions: Vec::new(),
                is_dependent,
            };

            let mut fingerprint = [0; 8];
            // SAFETY: the module is loaded, and the export macro makes this symbol a `u64`.
            unsafe {
                let name = symbol("fingerprint");
                let address = output(|address| {
                    cuModuleGetGlobal_v2(address, ptr::null_mut(), handle, name.as_ptr())
                })?;
                context.download(&mut fingerprint, address)?;
            }
            module.fingerprint = u64::from_le_bytes(fingerprint);
            module.require_layout_of(program)?;

            for (number, kernel) in program.kernels.iter().enumerate() {
                if !kernel.is_used || only.is_some_and(|only| only != number) {
                    module.functions.push(ptr::null_mut());
                    continue;
                }
                let name = symbol(kernel.name);
                // SAFETY: the module is loaded, and the name is a C string.
                unsafe {
                    let function =
                        output(|function| cuModuleGetFunction(function, handle, name.as_ptr()))?;
                    let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                    cuFuncSetAttribute(function, limit, context.max_shared_bytes as i32)?;
                    module.functions.push(function);
                }
            }
            Ok(module)
        })
    }

    pub fn require_layout_of(&self, program: &Program) -> Result<()> {
        if self.fingerprint == program.fingerprint {
            return Ok(());
        }
        let reason = format!(
            "its PTX is from another build: the layout there is {:016x}, and here {:016x}; \
             keep `cfg`s for the target out of its types, and rebuild",
            self.fingerprint, program.fingerprint
        );
        Err(Error::Load { model: program.label(), reason })
    }
}

/// The driver keeps the machine code in its cache on disk, so only a program's first run is slow.
fn compile(text: String, architecture: u32) -> std::result::Result<CUmodule, String> {
    let image = c_string(text);
    let mut log = [0_u8; 4096];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] =
        [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: the image is a C string, and each option has the value that it is documented to take.
    let outcome = output(|module| unsafe {
        cuModuleLoadDataEx(
            module,
            image.as_ptr().cast(),
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        )
    });
    outcome.map_err(|error| match error {
        Error::Driver { code: UNSUPPORTED_PTX_VERSION, .. } => {
            // SAFETY: the pointer is to a local.
            let version = output(|version| unsafe { cuDriverGetVersion(version) }).unwrap_or(0);
            format!(
                "the driver, which is for CUDA {}.{}, is too old for the PTX of sm_{architecture}; update the driver",
                version / 1000,
                version % 1000 / 10
            )
        }
        other => format!(
            "{other}\n{}",
            CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy()
        ),
    })
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: every queue that launches from the module holds it, and drains before it lets go.
        let _ = self.context.enter(|| unsafe { cuModuleUnload(self.handle) });
    }
}
