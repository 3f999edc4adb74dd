//! The result of one stage, as the GIMPS servers take it.

use std::time::SystemTime;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

/// The name that every result carries.
pub const PROGRAM: &str = "quern";
/// The version that every result carries.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How a result gives its time, which is in UTC.
pub const TIME_PATTERN: &str = "%Y-%m-%d %H:%M:%S";

/// What a search of one number between two bit levels found.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct StageResult {
    /// The number is (2^p + 1)/3 rather than 2^p − 1.
    pub wagstaff: bool,
    /// The exponent p.
    pub exponent: u64,
    /// The factors sought are above 2^`from`.
    pub from: u32,
    /// The factors sought are below 2^`to`.
    pub to: u32,
    /// Every class was searched. It may be false only if there is a factor.
    pub complete: bool,
    /// The new prime factors, in any order.
    pub factors: Vec<u128>,
    /// The factors that the assignment listed as known, in decimal, as they can be of any size.
    pub known_factors: Vec<String>,
    /// The kernel variants that did the work, with their layout.
    pub kernel: String,
    /// The PrimeNet user name.
    pub user: Option<String>,
    /// The PrimeNet computer name.
    pub computer: Option<String>,
    /// The assignment id.
    pub aid: Option<String>,
    /// When the stage ended.
    pub timestamp: SystemTime,
}

impl StageResult {
    /// A complete stage that ended just now with no factor.
    pub fn new(wagstaff: bool, exponent: u64, from: u32, to: u32) -> Self {
        Self {
            wagstaff,
            exponent,
            from,
            to,
            complete: true,
            factors: Vec::new(),
            known_factors: Vec::new(),
            kernel: String::new(),
            user: None,
            computer: None,
            aid: None,
            timestamp: SystemTime::now(),
        }
    }

    /// The result object, with its fields in mfaktc's order.
    pub fn json(&self) -> Value {
        let list = |factors: Vec<String>| Some(factors).filter(|it| !it.is_empty());
        let mut object = json!({
            "exponent": self.exponent,
            "worktype": "TF",
            "status": if self.factors.is_empty() { "NF" } else { "F" },
            "bitlo": self.from,
            "bithi": self.to,
            "rangecomplete": self.complete,
            "factors": list(decimals(&self.factors)),
            "known-factors": list(decimals(&self.known_factors)),
            "program": {
                "name": PROGRAM,
                "version": VERSION,
                "kernel": plain(&self.kernel),
            },
            "timestamp": utc(self.timestamp, TIME_PATTERN),
            "user": self.user,
            "computer": self.computer,
            "aid": self.aid,
            "os": { "os": OS, "architecture": ARCHITECTURE },
        });
        drop_nulls(&mut object);
        object["checksum"] = json!({ "version": 1, "checksum": checksum(&object) });
        object
    }
}

/// Factors in rising order, once each, in decimal.
pub fn decimals(factors: &[impl ToString]) -> Vec<String> {
    let mut texts: Vec<_> = factors.iter().map(ToString::to_string).collect();
    texts.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    texts.dedup();
    texts
}

/// A count with its noun, such as `1 factor` or `2 factors`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A credit with its unit, and at least three significant digits.
pub fn ghz_days(credit: f64) -> String {
    match credit {
        0.0 => "0 GHz-days".into(),
        ..0.1 => format!("{credit:.2e} GHz-days"),
        ..1.0 => format!("{credit:.3} GHz-days"),
        _ => format!("{credit:.2} GHz-days"),
    }
}

/// A time in UTC, in a pattern of `strftime`.
pub fn utc(time: SystemTime, pattern: &str) -> String {
    DateTime::<Utc>::from(time).format(pattern).to_string()
}

const OS: &str = if cfg!(target_os = "linux") {
    "Linux"
} else if cfg!(windows) {
    "Windows"
} else if cfg!(target_os = "macos") {
    "macOS"
} else {
    "Unix"
};

const ARCHITECTURE: &str = if cfg!(target_arch = "x86_64") {
    "x86_64"
} else if cfg!(target_arch = "x86") {
    "x86_32"
} else if cfg!(target_arch = "aarch64") {
    "ARM64"
} else {
    ""
};

/// Text that the checksum can cover: printable ASCII without its separator.
fn plain(text: &str) -> String {
    text.replace(|c| c == ';' || !matches!(c, ' '..='~'), "_")
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

/// The servers' checksum: the CRC-32 of sixteen fields joined by `;`, absent ones being empty.
fn checksum(object: &Value) -> String {
    const COVERED: &str = "exponent worktype factors known-factors bitlo bithi rangecomplete \
        fft-length error-code program/name program/version program/kernel program/details os/os \
        os/architecture timestamp";
    fn text(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Bool(flag) => u8::from(*flag).to_string(),
            Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
            number => number.to_string(),
        }
    }
    let field = |name| object.pointer(&format!("/{name}")).map(text);
    let fields = COVERED.split(' ').map(|it| field(it).unwrap_or_default());
    let covered = fields.collect::<Vec<_>>().join(";");
    format!("{:08X}", crc32fast::hash(covered.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The checksum of `result` as version 0.1.0 would write it on x86-64.
    fn checksum_on(os: &str, details: &str, mut result: StageResult) -> String {
        result.kernel = "k96".into();
        result.timestamp = humantime::parse_rfc3339("2026-01-02T03:04:05Z").unwrap();
        let mut object = result.json();
        assert_eq!(object["checksum"]["checksum"], checksum(&object));
        object["program"]["version"] = "0.1.0".into();
        object["program"]["details"] = details.into();
        object["os"] = json!({ "os": os, "architecture": "x86_64" });
        checksum(&object)
    }

    /// The expected values come from mfaktc's own routine.
    #[test]
    fn checksums_agree_with_mfaktc() {
        let none = StageResult::new(false, 66362159, 64, 65);
        assert_eq!(checksum_on("Linux", "", none), "788C8DA8");

        let mut two = StageResult::new(false, 602016439, 64, 65);
        two.factors = vec![23024559372343986343, 21100190797951694593];
        two.user = Some("ann".into());
        assert_eq!(checksum_on("Linux", "OpenCL 3.0", two), "8DD08857");

        let mut partial = StageResult::new(false, 49635893, 67, 68);
        partial.factors = vec![280164061095680036711];
        partial.complete = false;
        assert_eq!(checksum_on("Windows", "", partial), "10333BC8");
    }

    #[test]
    fn names_stay_text_and_absent_fields_are_left_out() {
        let mut result = StageResult::new(false, 11, 1, 5);
        result.user = Some("a\"b\\\n".into());
        let object: Value = serde_json::from_str(&result.json().to_string()).unwrap();
        assert_eq!(object["user"], "a\"b\\\n");
        assert_eq!(object["status"], "NF");
        assert!(object.get("aid").is_none() && object.get("factors").is_none());
        result.aid = Some("0123456789abcdef0123456789ABCDEF".into());
        assert_eq!(result.json()["aid"], "0123456789abcdef0123456789ABCDEF");
    }
}
