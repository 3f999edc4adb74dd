//! Builds programs, or loads them from the cache.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use opencl3::kernel::{create_kernel, release_kernel};
use opencl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, build_program, create_program_with_binary,
    create_program_with_source, get_program_build_info, get_program_info, release_program,
};

use super::cache::BinaryFile;
use super::context::Context;
use super::handle::{Handle, checked};
use super::kernel::Kernel;
use super::queue::Queue;
use crate::config::{Settings, WaitMode};
use crate::device::info::DeviceKind;
use crate::device::source::Source;
use crate::{Context as _, Error, Result};

/// Words in a build log that mean too much local memory: NVIDIA's, and AMD's new and old ones.
const OUT_OF_LOCAL_MEMORY: [&str; 3] =
    ["too much shared data", "local memory (", "local memory limit exceeded"];

/// A program built for one device. Clones share it.
#[derive(Clone)]
pub struct Program {
    handle: Arc<Handle>,
    context: Context,
    wait: WaitMode,
}

impl Program {
    /// Builds the source, or loads what an earlier run built from it.
    pub fn build(context: &Context, source: &Source, settings: &Settings) -> Result<Self> {
        let info = context.info();
        let options = settings.build_options.as_deref().unwrap_or_default();
        let hash = source.hash_with(&[options, &info.platform, &info.name, &info.driver]);
        let options = CString::new(options).refuse("--build-options")?;
        if let Some(folder) = &settings.save_source {
            let path = folder.join(format!("{hash}.cl"));
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(&path, &source.text))
                .refuse(format_args!("--save-source {}", folder.display()))?;
        }
        let build = || Self::load_or_compile(context, source, &options, &hash, settings);
        let handle = context.programs().get_or_build(&hash, build)?;
        Ok(Self { handle, context: context.clone(), wait: settings.wait })
    }

    fn load_or_compile(
        context: &Context,
        source: &Source,
        options: &CStr,
        hash: &str,
        settings: &Settings,
    ) -> Result<Handle> {
        let (info, began) = (context.info(), Instant::now());
        // PoCL keeps its own cache, and takes seconds to export a binary.
        let is_worth_caching = info.kind == DeviceKind::Gpu && !settings.show_build_log;
        let file = settings.cache_folder().filter(|_| is_worth_caching);
        let file = file.map(|folder| BinaryFile::new(&folder, hash));

        let cached = file.as_ref().and_then(BinaryFile::load);
        if let Some(Ok(program)) = cached.map(|binary| Self::load(context, &binary, options)) {
            log::debug!("loaded program {hash} in {:.1?}", began.elapsed());
            return Ok(program);
        }
        let program = Self::compile(context, source, options, settings.show_build_log)?;
        log::debug!("compiled program {hash} in {:.1?}", began.elapsed());
        if let Some(file) = file
            && let Ok(binaries) = get_program_info(program.raw, CL_PROGRAM_BINARIES)
            && let Some(binary) = binaries.to_vec_vec_uchar().first()
        {
            file.save(binary);
        }
        Ok(program)
    }

    fn load(context: &Context, binary: &[u8], options: &CStr) -> Result<Handle> {
        let devices = [context.device().0];
        // SAFETY: the device is the context's own.
        let made = unsafe { create_program_with_binary(context.handle().raw, &devices, &[binary]) };
        let handle = Handle::new("to load a program", made, release_program)?;
        checked("to link", build_program(handle.raw, &devices, options, None, null_mut()))?;
        Ok(handle)
    }

    fn compile(context: &Context, source: &Source, options: &CStr, show: bool) -> Result<Handle> {
        // Oclgrind crashes if two threads compile at once.
        static COMPILER: Mutex<()> = Mutex::new(());
        let _lock = (context.info().platform == "Oclgrind").then(|| COMPILER.lock());
        let device = context.device().0;
        let made = create_program_with_source(context.handle().raw, &[&source.text]);
        let handle = Handle::new("to take a program", made, release_program)?;
        let built = build_program(handle.raw, &[device], options, None, null_mut());
        let log = get_program_build_info(handle.raw, device, CL_PROGRAM_BUILD_LOG);
        let log = log.map(String::from).unwrap_or_default();
        let log = log.trim();
        if let Err(error) = checked("to compile the kernel", built) {
            let message = format!("{error}\n{log}");
            let is_too_large = OUT_OF_LOCAL_MEMORY.iter().any(|words| log.contains(words));
            return Err(match is_too_large {
                true => Error::too_large(message),
                false => Error::no_device(message),
            });
        }
        if show {
            log::info!("build log: {}", if log.is_empty() { "empty" } else { log });
        }
        Ok(handle)
    }

    /// A new queue on its device. Each stream makes its own.
    pub fn queue(&self) -> Result<Queue> {
        Queue::new(&self.context, self.wait)
    }

    /// One of the program's kernels. Each stream makes its own.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let call = format!("to find kernel {name}");
        let made = create_kernel(self.handle.raw, &CString::new(name).context(&call)?);
        Handle::new(&call, made, release_kernel).map(Kernel)
    }
}
