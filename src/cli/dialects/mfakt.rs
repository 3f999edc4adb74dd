//! The command lines of mfaktc and mfakto, translated into quern's own.

use std::ffi::OsString;

use crate::cli::shared_command::RunCommandLine;
use crate::cli::{signals, terminal};
use crate::config::Settings;
use crate::device::{DeviceKind, Inventory};
use crate::workloads::factor::Factor;
use crate::workloads::factor::gimps::Peer;
use crate::{Error, ErrorKind, Result};

/// What a peer's flags ask for.
#[derive(Default)]
struct PeerFlags {
    /// quern's command, with its arguments; if empty, the work file.
    command: Vec<String>,
    device: Option<String>,
    ini: Option<String>,
    verbosity: Option<i64>,
    help: bool,
}

/// Runs as one of the two, and returns its exit status.
pub(super) fn run(peer: Peer, arguments: &[OsString], run_quern: RunCommandLine) -> i32 {
    let mut is_selftest = false;
    let ran = read(peer, arguments).and_then(|flags| {
        let console = terminal::install(&Settings::default());
        if flags.help {
            return console.raw_output(&help(peer));
        }
        // Before any driver loads: a handler of its own that came first would end the process.
        signals::catch()?;
        is_selftest = flags.command.first().is_some_and(|it| it == "selftest");
        let ran = run_quern(&translate(peer, flags)?, &[Box::new(Factor)]);
        match &ran {
            Ok(()) if is_selftest => console.raw_output("self-test PASSED!\n"),
            Err(error) if is_selftest && error.kind == ErrorKind::WrongAnswer => {
                console.raw_output("self-test FAILED!\n").and(ran)
            }
            _ => ran,
        }
    });
    let Err(error) = ran else { return 0 };
    terminal::report(&error);
    match (error.kind, peer) {
        (ErrorKind::Stopped, _) if !is_selftest => 0,
        (ErrorKind::BadInput, _) | (_, Peer::Mfaktc) => 1,
        (ErrorKind::NoDevice, Peer::Mfakto) => 2,
        (ErrorKind::WrongAnswer, Peer::Mfakto) => 4,
        (_, Peer::Mfakto) => 5,
    }
}

fn read(peer: Peer, arguments: &[OsString]) -> Result<PeerFlags> {
    let mut flags = PeerFlags::default();
    let mut words = arguments.iter().map(|word| word.to_string_lossy().into_owned()).peekable();
    let command = |words: &[&str]| words.iter().map(|&word| word.into()).collect();
    while let Some(flag) = words.next() {
        let mut value =
            |what| words.next().ok_or_else(|| Error::bad_input(format!("{flag} needs {what}")));
        match (flag.as_str(), peer) {
            ("-h" | "--help", _) => flags.help = true,
            ("-d", _) => flags.device = Some(value("a device")?),
            ("-v", _) => flags.verbosity = Some(number(&flag, &value("a level")?)?),
            ("-tf", _) => {
                let mut next = || value("an exponent and two bit levels");
                let exponent: u64 = number(&flag, &next()?)?;
                let (from, to): (u32, u32) = (number(&flag, &next()?)?, number(&flag, &next()?)?);
                flags.command = command(&["factor"]);
                flags.command.extend([exponent, from.into(), to.into()].map(|it| it.to_string()));
            }
            ("-st", _) => flags.command = command(&["selftest", "factor"]),
            ("-st2", _) => flags.command = command(&["selftest", "factor", "--full"]),
            ("--timertest" | "--sleeptest", _) => flags.command = command(&["devices"]),
            ("--CLtest" | "--gpusievetest", Peer::Mfakto) => {
                flags.command = command(&["selftest", "factor"])
            }
            ("--perftest", Peer::Mfakto) => {
                words.next_if(|repeats| repeats.parse::<u32>().is_ok());
                flags.command = command(&["bench", "factor"]);
            }
            ("-i" | "--inifile", Peer::Mfakto) => flags.ini = Some(value("a file")?),
            // quern builds its kernels again whenever their source or the driver changes.
            ("-r" | "--rebuild", Peer::Mfakto) => {}
            (_, Peer::Mfakto) => {
                return Err(Error::bad_input(format!("unknown option `{flag}`; -h lists them")));
            }
            (_, Peer::Mfaktc) => {
                terminal::say(log::Level::Warn, &format!("ignoring `{flag}`, as mfaktc does"))
            }
        }
    }
    Ok(flags)
}

fn number<T: std::str::FromStr>(flag: &str, text: &str) -> Result<T> {
    let refusal = |_| Error::bad_input(format_args!("{flag} takes whole numbers, not `{text}`"));
    text.trim().parse().map_err(refusal)
}

fn translate(peer: Peer, flags: PeerFlags) -> Result<Vec<OsString>> {
    let mut words = vec!["quern".to_owned()];
    words.extend(flags.command);
    if words.len() == 1 {
        words.extend(["factor".into(), "--worktodo".into()]);
    }
    if words[1] == "factor" {
        words.push(format!("--like={}", peer.name()));
        words.extend(flags.ini.map(|file| format!("--ini={file}")));
    }
    match flags.verbosity {
        Some(..=0) => words.push("--quiet".into()),
        Some(2..) => words.push("--verbose".into()),
        _ => {}
    }
    let device = match (flags.device.as_deref().unwrap_or("0"), peer) {
        (word, _) if word.starts_with('c') => Some("cpu".to_owned()),
        (word, Peer::Mfakto) if word.starts_with('g') => {
            Some(device(peer, 0)?.unwrap_or("gpu".into()))
        }
        (word, _) => device(peer, number("-d", word)?)?,
    };
    words.extend(device.map(|device| format!("--device={device}")));
    Ok(words.into_iter().map(OsString::from).collect())
}

/// quern's number for the one device that a peer's number means, or `None` to leave the choice to
/// quern, when the first GPU is meant and there is none.
fn device(peer: Peer, number: usize) -> Result<Option<String>> {
    let inventory = Inventory::take(&Settings::default());
    if inventory.no_gpu.is_some() && number <= usize::from(peer == Peer::Mfakto) {
        return Ok(None);
    }
    let listed = inventory.devices.iter().map(|device| &device.info).enumerate();
    let listed: Vec<_> = listed.filter(|(_, info)| info.kind == DeviceKind::Gpu).collect();
    let platforms: Vec<_> = listed.iter().map(|(_, info)| info.platform.as_str()).collect();
    let found = position(peer, number, &platforms).ok_or_else(|| {
        Error::no_device(format_args!(
            "there is no GPU {number}; `quern devices` lists those found"
        ))
    })?;
    Ok(Some(listed[found].0.to_string()))
}

/// Where a peer's device number points in a list of devices, given as their platforms. mfaktc
/// counts NVIDIA's from 0. mfakto counts AMD's from 1, and takes a tens digit for the platform.
fn position(peer: Peer, number: usize, platforms: &[&str]) -> Option<usize> {
    let mut distinct = platforms.to_vec();
    distinct.dedup();
    let preferred = |maker| distinct.iter().find(|it| it.contains(maker)).or(distinct.first());
    let (platform, index) = match (peer, number) {
        (Peer::Mfaktc, _) => (preferred("NVIDIA")?, number),
        (Peer::Mfakto, ..10) => (preferred("AMD")?, number.saturating_sub(1)),
        (Peer::Mfakto, _) => (distinct.get(number / 10 - 1)?, (number % 10).saturating_sub(1)),
    };
    (0..platforms.len()).filter(|&at| platforms[at] == *platform).nth(index)
}

fn help(peer: Peer) -> String {
    let own = match peer {
        Peer::Mfaktc => "  -d N|c           use GPU N, counting from 0, or the CPU\n",
        Peer::Mfakto => concat!(
            "  -d N|XY|c|g      use GPU N from 1, device Y of platform X, the CPU, or the first GPU\n",
            "  -i FILE          follow this INI file\n",
            "  --perftest       measure the speed\n",
        ),
    };
    let (name, version) = (peer.name(), env!("CARGO_PKG_VERSION"));
    format!(
        "quern {version}, with the flags of {name}. It works through worktodo.txt as {name}.ini says.\n\n\
         Usage: quern {name} [OPTIONS]\n\n{own}  \
         -tf P FROM TO    search one range instead of the work file\n  \
         -st, -st2        run the self-test, or the full one\n  \
         -v 0|1|2|3       say less or more\n  \
         -h               show this help\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_peer_counts_devices_in_its_own_way() {
        let platforms = ["Intel", "NVIDIA CUDA", "NVIDIA CUDA", "AMD APP", "AMD APP"];
        let at = |peer, number| position(peer, number, &platforms);
        assert_eq!([0, 1, 2].map(|n| at(Peer::Mfaktc, n)), [Some(1), Some(2), None]);
        assert_eq!([0, 1, 2, 3].map(|n| at(Peer::Mfakto, n)), [Some(3), Some(3), Some(4), None]);
        assert_eq!([11, 22, 12, 41].map(|n| at(Peer::Mfakto, n)), [Some(0), Some(2), None, None]);
    }
}
