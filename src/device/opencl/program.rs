//! Compiled programs and their kernels.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytemuck::Pod;
use opencl3::kernel::{create_kernel, release_kernel, set_kernel_arg};
use opencl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, build_program, create_program_with_binary,
    create_program_with_source, get_program_build_info, get_program_info, release_program,
};

use super::buffer::Buffer;
use super::cache::BinaryFile;
use super::context::Context;
use super::handle::{Handle, checked};
use crate::config::Settings;
use crate::device::info::DeviceKind;
use crate::device::source::Source;
use crate::{Context as _, Error, Result};

/// Words in a build log that mean too much local memory: NVIDIA's, and AMD's new and old ones.
const OUT_OF_LOCAL_MEMORY: [&str; 3] =
    ["too much shared data", "local memory (", "local memory limit exceeded"];

/// A program built for one device. Clones share it.
#[derive(Clone)]
pub struct Program(Arc<Handle>);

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
        let build = || Ok(Self::load_or_compile(context, source, &options, &hash, settings)?.0);
        context.programs().get_or_build(&hash, build).map(Self)
    }

    fn load_or_compile(
        context: &Context,
        source: &Source,
        options: &CStr,
        hash: &str,
        settings: &Settings,
    ) -> Result<Self> {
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
            && let Ok(binaries) = get_program_info(program.0.raw, CL_PROGRAM_BINARIES)
            && let Some(binary) = binaries.to_vec_vec_uchar().first()
        {
            file.save(binary);
        }
        Ok(program)
    }

    fn load(context: &Context, binary: &[u8], options: &CStr) -> Result<Self> {
        let devices = [context.device().0];
        // SAFETY: the device is the context's own.
        let made = unsafe { create_program_with_binary(context.handle().raw, &devices, &[binary]) };
        let handle = Handle::new("to load a program", made, release_program)?;
        checked("to link", build_program(handle.raw, &devices, options, None, null_mut()))?;
        Ok(Self(Arc::new(handle)))
    }

    pub(in crate::device) fn compile(
        context: &Context,
        source: &Source,
        options: &CStr,
        show: bool,
    ) -> Result<Self> {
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
        Ok(Self(Arc::new(handle)))
    }

    /// One of the program's kernels. Each stream makes its own.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let call = format!("to find kernel {name}");
        let made = create_kernel(self.0.raw, &CString::new(name).context(&call)?);
        Handle::new(&call, made, release_kernel).map(Kernel)
    }
}

/// An entry point of a program.
pub struct Kernel(Handle);

impl Kernel {
    pub(super) fn bind(&mut self, arguments: &[&dyn Argument]) -> Result<*mut c_void> {
        for (index, argument) in (0..).zip(arguments) {
            let bytes = argument.bytes();
            // SAFETY: the driver checks the size and copies the bytes during the call.
            let set =
                unsafe { set_kernel_arg(self.0.raw, index, bytes.len(), bytes.as_ptr().cast()) };
            checked("to set a kernel's argument", set)?;
        }
        Ok(self.0.raw)
    }
}

/// What a kernel can take: a [`Buffer`], or plain data laid out as the kernel declares it.
pub trait Argument {
    /// The bytes that the driver gets.
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> Argument for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

impl<T> Argument for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        let handle = std::ptr::from_ref(&self.handle.raw);
        // SAFETY: these are the bytes of the handle, which lives as long as `self`.
        unsafe { std::slice::from_raw_parts(handle.cast(), size_of::<*mut c_void>()) }
    }
}
