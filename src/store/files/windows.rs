//! The file calls that are particular to Windows. `unix.rs` has the same ones.

use std::ffi::{CStr, CString, c_void};
use std::fs::{File, Metadata, TryLockError};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION, ERROR_USER_MAPPED_FILE,
    GENERIC_READ, GENERIC_WRITE, INVALID_HANDLE_VALUE, LocalFree,
};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidA, ConvertStringSecurityDescriptorToSecurityDescriptorA, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE,
    FILE_SHARE_READ, FILE_SHARE_WRITE, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY,
    LockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

/// Pauses double from 1 ms this many times, about a second in all. A virus scanner or an indexer
/// holds a small file for a few milliseconds.
const RETRIES: u32 = 10;

/// Windows cannot open a folder as a file, and journals names by itself.
pub fn sync_folder_of(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Makes a call again for as long as another program may be using the file for a moment.
pub fn retry_while_in_use<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for retry in 0..RETRIES {
        match call() {
            Err(cause) if is_name_held(&cause) => {
                std::thread::sleep(Duration::from_millis(1 << retry));
            }
            outcome => return outcome,
        }
    }
    call()
}

/// Whether a call may have failed because another program has the file open. A file that is open
/// while it is renamed over or deleted gives "access denied".
pub fn is_name_held(error: &io::Error) -> bool {
    let codes = [ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, ERROR_USER_MAPPED_FILE];
    error.raw_os_error().is_some_and(|code| codes.contains(&(code as u32)))
}

/// Waits for a file's lock.
pub fn lock(file: &File) -> io::Result<()> {
    lock_far_byte(file, LOCKFILE_EXCLUSIVE_LOCK)
}

/// Takes a file's lock if it is free.
pub fn try_lock(file: &File, is_shared: bool) -> Result<(), TryLockError> {
    let kind = if is_shared { 0 } else { LOCKFILE_EXCLUSIVE_LOCK };
    lock_far_byte(file, kind | LOCKFILE_FAIL_IMMEDIATELY).map_err(|cause| {
        match cause.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) {
            true => TryLockError::WouldBlock,
            false => TryLockError::Error(cause),
        }
    })
}

/// Others cannot read locked bytes on Windows, so the lock is on one that no file reaches.
fn lock_far_byte(file: &File, flags: u32) -> io::Result<()> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    // SAFETY: the handle is open and synchronous, so `place` is only used during the call.
    checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) })
}

/// Makes a new file. As is usual on Windows, its permissions come from its folder.
pub fn create_like(path: &Path, _: &Metadata) -> io::Result<File> {
    File::create_new(path)
}

/// What an administrator makes inherits the folder's permissions, so its owner can use it.
pub fn give_to_folder_owner(_: &Path) {}

/// Makes a new file that only this user can open.
pub fn create_owner_only(path: &Path) -> io::Result<File> {
    let (name, descriptor) = (wide(path), owner_only("")?);
    let (access, attributes) = (GENERIC_READ | GENERIC_WRITE, descriptor.attributes());
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the name and the attributes outlive the call, and nothing else owns the new handle.
    unsafe {
        let (name, kind) = (name.as_ptr(), FILE_ATTRIBUTE_NORMAL);
        match CreateFileW(name, access, sharing, &attributes, CREATE_NEW, kind, null_mut()) {
            INVALID_HANDLE_VALUE => Err(io::Error::last_os_error()),
            handle => Ok(File::from_raw_handle(handle)),
        }
    }
}

/// Makes a new folder that only this user can open, and whose files inherit that.
pub fn create_owner_only_folder(path: &Path) -> io::Result<()> {
    let (name, descriptor) = (wide(path), owner_only("OICI")?);
    // SAFETY: the name and the attributes outlive the call.
    checked(unsafe { CreateDirectoryW(name.as_ptr(), &descriptor.attributes()) })
}

/// A security descriptor that gives this user all rights, and takes no rule from the folder.
fn owner_only(inheritance: &str) -> io::Result<LocalMemory> {
    let rules = CString::new(format!("D:P(A;{inheritance};FA;;;{})", user_id()?))?;
    let (convert, mut descriptor) =
        (ConvertStringSecurityDescriptorToSecurityDescriptorA, null_mut());
    // SAFETY: the rules are a C string that outlives the call.
    checked(unsafe {
        convert(rules.as_ptr().cast(), SDDL_REVISION_1, &mut descriptor, null_mut())
    })?;
    Ok(LocalMemory(descriptor))
}

/// This process's user, such as `S-1-5-21-…-1001`.
fn user_id() -> io::Result<String> {
    // A `TOKEN_USER` and the id that it points to take at most 84 bytes.
    let (mut token, mut user, mut text) = (null_mut(), [0u64; 16], null_mut());
    let (size, user) = (size_of_val(&user) as u32, user.as_mut_ptr().cast::<TOKEN_USER>());
    // SAFETY: each output is read only after the call that fills it has succeeded.
    unsafe {
        checked(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        checked(GetTokenInformation(token.as_raw_handle(), TokenUser, user.cast(), size, &mut 0))?;
        checked(ConvertSidToStringSidA((*user).User.Sid, &mut text))?;
        let text = LocalMemory(text.cast());
        Ok(CStr::from_ptr(text.0.cast()).to_string_lossy().into_owned())
    }
}

/// Memory that a system call has allocated for its result.
struct LocalMemory(*mut c_void);

impl LocalMemory {
    /// Attributes that point to this as their security descriptor.
    fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.0,
            bInheritHandle: 0,
        }
    }
}

impl Drop for LocalMemory {
    fn drop(&mut self) {
        // SAFETY: this is the memory's one owner.
        unsafe { LocalFree(self.0) };
    }
}

/// The name for a system call. A folder's canonical name lifts the limit of 260 characters.
fn wide(path: &Path) -> Vec<u16> {
    let long = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    long().as_deref().unwrap_or(path).as_os_str().encode_wide().chain([0]).collect()
}

fn checked(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
