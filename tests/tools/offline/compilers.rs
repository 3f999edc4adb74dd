//! Runs the compilers, and reads their listings. `.ci/offline` puts them on the path.

use std::fs;

use super::listing::{Kernel, Line};
use crate::common::{Folder, Ran};

#[derive(Clone, Copy)]
pub enum Compiler {
    /// Clang with ROCm's libraries, as in AMD's driver.
    Amd,
    /// Intel's `ocloc`, as in its driver.
    Intel,
    /// Clang in place of the front end of NVIDIA's driver, then NVIDIA's assembler.
    Nvidia,
}

const CLANG: &str = "-x cl -cl-std=CL1.2 -O3 -w -S program.cl -o program.s";

impl Compiler {
    /// The kernels of a program whose groups have this size.
    pub fn compile(self, card: &str, source: &str, group: u64) -> Vec<Kernel> {
        let folder = Folder::new();
        folder.write("program.cl", source);
        match self {
            Self::Amd => for_amd(&folder, card),
            Self::Intel => for_intel(&folder, card),
            Self::Nvidia => for_nvidia(&folder, card, group),
        }
    }
}

fn run(folder: &Folder, tool: &str, arguments: &str) -> Ran {
    let mut command = folder.program(tool);
    command.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", folder.path());
    Ran::of(command.args(arguments.split_whitespace())).exits(0)
}

/// The number that follows the first `label` in a text, or 0 if there is no such label.
fn after(text: &str, label: &str) -> u64 {
    let first_word = |(_, rest): (_, &str)| rest.split_whitespace().next()?.parse().ok();
    text.split_once(label).map_or(0, |parts| first_word(parts).expect(label))
}

/// The same for the number before it.
fn before(text: &str, label: &str) -> u64 {
    let last_word = |(start, _): (&str, _)| start.split_whitespace().last()?.parse().ok();
    text.split_once(label).map_or(0, |parts| last_word(parts).expect(label))
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|it: char| !it.is_alphanumeric() && !"._".contains(it));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Reads lines whose comments start with `comment`. `classify` gets a line's words and its text.
fn read_code(
    listing: &str,
    comment: &str,
    classify: impl Fn(Vec<String>, &str) -> Option<Line>,
) -> Vec<Line> {
    let read = |line: &str| {
        let line = line.split(comment).next()?.trim();
        match line.strip_suffix(':') {
            Some(label) => Some(Line::Label(label.into())),
            None => classify(words(line), line),
        }
    };
    listing.lines().filter_map(read).collect()
}

fn for_amd(folder: &Folder, card: &str) -> Vec<Kernel> {
    run(folder, "clang-amd", &format!("{CLANG} -mcpu={card}"));
    let listing = folder.read("program.s");
    let classify = |words: Vec<String>, _: &str| match words.first()? {
        name if name.starts_with("v_") => Some(Line::Vector(name.clone())),
        name if name.contains("branch") => Some(Line::Branch(words)),
        _ => None,
    };
    let kernel = |text: &str| {
        let name = text.lines().next().unwrap().trim();
        let metadata = listing.split_once(&format!(" {name}.kd\n")).expect("metadata").1;
        Kernel {
            name: name.into(),
            code: read_code(text, ";", classify),
            registers: after(text, "; NumVgprs:"),
            spilled_bytes: 4 * after(metadata, ".vgpr_spill_count:"),
            private_bytes: after(text, "; ScratchSize:"),
            waves: after(text, "; Occupancy:"),
        }
    };
    let functions = listing.split("; -- Begin function");
    functions.filter(|text| text.contains("; Kernel info:")).map(kernel).collect()
}

fn for_intel(folder: &Folder, card: &str) -> Vec<Kernel> {
    run(folder, "ocloc", &format!("compile -q -file program.cl -device {card}"));
    // A line reads `(predicate) name.details (lanes|offset) operands`.
    let classify = |words: Vec<String>, line: &str| {
        let mut parts = line.split_whitespace().skip_while(|part| part.starts_with('('));
        let (name, lanes) = (parts.next()?, parts.next()?);
        match ["goto", "jmpi", "while"].iter().any(|jump| name.starts_with(jump)) {
            true => Some(Line::Branch(words)),
            false => (lanes.starts_with('(') && !lanes.starts_with("(1|"))
                .then(|| Line::Vector(name.into())),
        }
    };
    let kernel = |path| {
        let text = fs::read_to_string(path).unwrap();
        let registers = after(&text.replace(',', " "), "numGRF=");
        Kernel {
            name: text.lines().next().unwrap().trim_start_matches("//.kernel ").into(),
            code: read_code(&text, "//", classify),
            registers,
            spilled_bytes: after(&text, "//.spill size"),
            private_bytes: after(&text, "//.private memory size"),
            waves: 1024 / registers,
        }
    };
    // A kernel that spills is compiled again in another way, and the better one is kept.
    let mut kernels: Vec<_> = folder.files_ending(".asm").into_iter().map(kernel).collect();
    kernels.sort_by_key(|kernel| (kernel.name.clone(), kernel.spilled_bytes));
    kernels.dedup_by_key(|kernel| kernel.name.clone());
    kernels
}

fn for_nvidia(folder: &Folder, card: &str, group: u64) -> Vec<Kernel> {
    run(folder, "clang-nvidia", &format!("{CLANG} -march={card}"));
    // Clang does not pass the group's size on, which bounds the registers.
    let flags = format!("-v -arch {card} -maxrregcount {}", (65_536 / group).min(255));
    let log = run(folder, "ptxas", &format!("{flags} program.s -o program.cubin")).stderr;
    let listing = run(folder, "nvdisasm", "-c program.cubin").stdout;
    // A line reads `/*address*/ @predicate NAME operands`. Names in U are the uniform unit's.
    let classify = |words: Vec<String>, line: &str| {
        let name =
            line.strip_prefix("/*")?.split_whitespace().skip(1).find(|it| !it.starts_with('@'))?;
        match name.starts_with("BRA") {
            true => Some(Line::Branch(words)),
            false => (!name.starts_with('U')).then(|| Line::Vector(name.into())),
        }
    };
    // Work items and local memory in a multiprocessor, and what the driver keeps for each group.
    let (items, local_memory, kept) =
        if card == "sm_75" { (1024, 64 << 10, 1) } else { (1536, 100 << 10, 1024) };
    let kernel = |log: &str| {
        let name = log.split('\'').next().unwrap();
        let code = listing.split(&format!("\n.text.{name}:")).nth(1).expect("its code");
        let registers = after(log, "Used");
        let groups = (items.min(65_536 / registers.next_multiple_of(8)) / group)
            .min(local_memory / (before(log, "bytes smem") + kept));
        Kernel {
            name: name.into(),
            code: read_code(code.split("\n//---").next().unwrap(), "//", classify),
            registers,
            spilled_bytes: before(log, "bytes spill stores"),
            private_bytes: before(log, "bytes stack frame"),
            waves: groups * group / 32 / 4,
        }
    };
    log.split("Compiling entry function '").skip(1).map(kernel).collect()
}
