//! The format of the one-line checkpoints of mfaktc and mfakto.

use std::fmt::{self, Display};

use super::result::decimals;

/// The version in a file that has this format only to tell AutoPrimeNet of progress.
pub const PROGRESS_VERSION: &str = "quern-progress";

/// A stage whose classes are finished up to one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerCheckpoint {
    /// The number is (2^p + 1)/3 rather than 2^p − 1.
    pub wagstaff: bool,
    /// The exponent p.
    pub exponent: u64,
    /// The stage's first bit level.
    pub from: u32,
    /// The stage's last bit level.
    pub to: u32,
    /// How many classes the values of k fall into: 4620 or 420.
    pub classes: u32,
    /// This class and all below it are finished.
    pub last_class: u32,
    /// The factors found in those classes, not yet verified.
    pub factors: Vec<u128>,
    /// The time spent on the stage over all runs.
    pub milliseconds: u64,
}

/// The letter that the peers put before an exponent.
pub fn letter(wagstaff: bool) -> char {
    if wagstaff { 'W' } else { 'M' }
}

impl PeerCheckpoint {
    /// Reads the form of mfaktc 0.23 or 0.24, or of mfakto 0.16 before or after its change of CRC.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "it is not a checkpoint of mfaktc 0.23 or later or mfakto 0.16";
        let line = text.lines().next().unwrap_or_default().trim();
        let (covered, crc) = line.rsplit_once(' ').ok_or(MALFORMED)?;
        let crc = u32::from_str_radix(crc, 16).or(Err(MALFORMED))?;
        if crc != crc32fast::hash(covered.as_bytes()) && crc != older_crc(covered.as_bytes()) {
            return Err("its checksum is wrong");
        }
        Self::read_fields(covered).ok_or(MALFORMED)
    }

    fn read_fields(covered: &str) -> Option<Self> {
        let (stage, progress) = covered.split_once(": ")?;
        let [number, from, to, classes, _, ..] = stage.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let [last_class, count, factors, time] = progress.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let factors = factors.split(',').filter(|&it| it != "0");
        let factors = factors.map(|it| it.trim_matches('"').parse().ok());
        let read = Self {
            wagstaff: number.starts_with('W'),
            exponent: number.trim_start_matches(['M', 'W']).parse().ok()?,
            from: from.parse().ok()?,
            to: to.parse().ok()?,
            classes: classes.parse().ok()?,
            last_class: last_class.parse().ok()?,
            factors: factors.collect::<Option<_>>()?,
            milliseconds: time.parse().ok()?,
        };
        // The peers count factors that they have no room to list; those must be found again.
        let whole = count.parse() == Ok(read.factors.len());
        (whole && [420, 4620].contains(&read.classes) && read.last_class < read.classes)
            .then_some(read)
    }
}

/// The form of mfaktc 0.24, which names no program. A newline after it would void it there.
impl Display for PeerCheckpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factors = decimals(&self.factors);
        let covered = format!(
            "{}{} {} {} {} 0.24: {} {} {} {}",
            letter(self.wagstaff),
            self.exponent,
            self.from,
            self.to,
            self.classes,
            self.last_class,
            factors.len(),
            if factors.is_empty() { "0".into() } else { factors.join(",") },
            self.milliseconds
        );
        write!(f, "{covered} {:08X}", crc32fast::hash(covered.as_bytes()))
    }
}

/// The CRC of older releases: polynomial 0x04C11DB7, not reflected, from 0 and with no final XOR.
/// That is the usual one in a mirror, started and ended so as to undo its inversions.
fn older_crc(bytes: &[u8]) -> u32 {
    let mut crc = crc32fast::Hasher::new_with_initial(!0);
    crc.update(&bytes.iter().map(|b| b.reverse_bits()).collect::<Vec<_>>());
    (!crc.finalize()).reverse_bits()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MFAKTC: &str = "M49635893 67 68 4620 0.24: 3055 1 280164061095680036711 5120 C38251B7";

    #[test]
    fn every_peers_form_reads_alike_and_is_written_as_mfaktc_does() {
        for line in [
            MFAKTC,
            "49635893 67 68 4620 mfakto 0.16.0-beta.5: 3055 1 280164061095680036711 5120 3E11518C\r\n",
            "M49635893 67 68 4620 0.23.7: 3055 1 \"280164061095680036711\" 5120 C26DFA8B",
        ] {
            assert_eq!(PeerCheckpoint::parse(line).unwrap().to_string(), MFAKTC);
        }
        let empty = "M49635893 67 68 4620 0.24: 0 0 0 8 125C6694";
        assert_eq!(PeerCheckpoint::parse(empty).unwrap().to_string(), empty);
    }
}
