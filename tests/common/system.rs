//! Signals and file permissions, in terms that hold on Unix and on Windows.

use std::path::Path;
use std::process::Child;

/// A way to end a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// SIGINT, or Ctrl-C.
    Interrupt,
    /// SIGTERM, or Ctrl-Break.
    Terminate,
    /// SIGHUP, or closing the console.
    Hangup,
    /// An end that the process cannot catch.
    Kill,
}

/// The exit status of a process that was killed.
pub const KILLED: Option<i32> = if cfg!(unix) { None } else { Some(1) };

#[cfg(unix)]
pub fn send(child: &Child, signal: Signal) {
    let number = match signal {
        Signal::Interrupt => libc::SIGINT,
        Signal::Terminate => libc::SIGTERM,
        Signal::Hangup => libc::SIGHUP,
        Signal::Kill => libc::SIGKILL,
    };
    // SAFETY: the call takes no pointer, and the child is not reaped, so the id is still its.
    assert_eq!(unsafe { libc::kill(child.id() as i32, number) }, 0);
}

/// A console delivers an event by starting a thread at `CtrlRoutine` in each of its processes.
/// This does the same for the child alone, as no call sends a console's closing.
#[cfg(windows)]
pub fn send(child: &Child, signal: Signal) {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::ptr::{null, null_mut, without_provenance};

    use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT};
    use windows_sys::Win32::System::Threading::{CreateRemoteThread, TerminateProcess};

    let process = child.as_raw_handle();
    let event = match signal {
        Signal::Interrupt => CTRL_C_EVENT,
        Signal::Terminate => CTRL_BREAK_EVENT,
        Signal::Hangup => CTRL_CLOSE_EVENT,
        Signal::Kill => {
            // SAFETY: the handle is the child's. The call fails only if it has ended already.
            unsafe { TerminateProcess(process, 1) };
            return;
        }
    };
    // SAFETY: the routine has a thread's signature, and the same address in every process.
    unsafe {
        let library = libloading::Library::new("kernelbase.dll").unwrap();
        let routine = Some(*library.get(b"CtrlRoutine").unwrap());
        let event = without_provenance(event as usize);
        let thread = CreateRemoteThread(process, null(), 0, routine, event, 0, null_mut());
        // A process that is ending takes no more threads, as it takes no more signals on Unix.
        if !thread.is_null() {
            drop(OwnedHandle::from_raw_handle(thread));
        }
    }
}

/// Whether a file or folder is closed to all users but its owner.
#[cfg(unix)]
pub fn is_private(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().unwrap().permissions().mode() & 0o077 == 0
}

/// Whether a file or folder is closed to all but one user and the system itself.
#[cfg(windows)]
pub fn is_private(path: &Path) -> bool {
    use std::os::windows::ffi::OsStrExt;
    use std::ptr::null_mut;

    use windows_sys::Win32::Security::Authorization::ConvertSecurityDescriptorToStringSecurityDescriptorA;
    use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION as DACL, GetFileSecurityW};

    let name: Vec<_> = path.as_os_str().encode_wide().chain([0]).collect();
    let (mut buffer, mut text) = ([0u64; 512], null_mut());
    let (size, descriptor) = (size_of_val(&buffer) as u32, buffer.as_mut_ptr().cast());
    // SAFETY: the buffer has the size given, and the text is a C string that is never freed.
    let rules = unsafe {
        assert_ne!(GetFileSecurityW(name.as_ptr(), DACL, descriptor, size, &mut 0), 0);
        let convert = ConvertSecurityDescriptorToStringSecurityDescriptorA;
        assert_ne!(convert(descriptor, 1, DACL, &mut text, null_mut()), 0);
        std::ffi::CStr::from_ptr(text.cast()).to_string_lossy()
    };
    // Each rule reads `(A;;FA;;;WHO)`, and `SY` is the system.
    let allowed = rules.split(['(', ')']).filter(|rule| rule.starts_with("A;"));
    allowed.filter(|rule| !rule.ends_with(";SY")).count() == 1
}
