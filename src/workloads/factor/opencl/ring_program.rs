//! One variant's program for rings on a device, and the tables that its streams share.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::super::arithmetic::ladder::Arithmetic;
use super::super::job::{FactorJob, Sieve};
use super::super::layout::forms::Form;
use super::super::layout::ring::Ring;
use super::super::sieve::locator::Locator;
use super::super::sieve::offsets::{ListHead, OffsetTable, Round};
use super::super::sieve::patterns::{PATTERNS, Pattern, Patterns};
use super::super::sieve::tiling::{Budget, MOST_SLOTS, Piece, Tiling, TilingCache};
use super::super::variants::{self, KIB_BESIDE_RING, RING_DEPTH, RING_KIB};
use crate::Result;
use crate::device::opencl::{Buffer, Context, Program};
use crate::registry::GROUP;
use crate::scheduler::Setup;

/// Entries in a group's list of survivors. Most tiles have fewer.
pub const LIST: u64 = 1 << 14;

/// More groups than this on a compute unit only take memory for their lists.
const MOST_RESIDENT_GROUPS: u64 = 8;

/// The best depth for each cell of a piece, and the least chance for which an offset is worth its
/// strike, where a test costs 1. Fitted on an H100.
const DEPTH_PER_CELL: f64 = 1.0;
const LEAST_CHANCE: f64 = 0.09;

pub struct PatternTables {
    form: &'static Form,
    pub patterns: Buffer<Pattern>,
    pub entries: Buffer<[u32; 4]>,
}

/// The offsets are either in `tiling`, for the host's sieve, or on the device.
pub struct RingTables {
    pub tiling: Tiling,
    pub patterns: Rc<PatternTables>,
    pub locators: Buffer<[Locator; 2]>,
    pub pieces: Buffer<Piece>,
    pub blocks: Buffer<[u16; 2]>,
    pub rounds: Buffer<Round>,
    pub heads: Buffer<ListHead>,
    pub quads: Buffer<[u32; 4]>,
}

/// The sizes that a program is built with.
#[derive(Clone, Copy)]
pub struct RingSizes {
    /// Cells in a tile.
    tile: u64,
    pub group: u64,
    /// As many groups as the device holds at once. Each takes tiles until none is left.
    pub groups: u64,
}

impl RingSizes {
    pub fn of(Setup { device, tuning, .. }: &Setup) -> Self {
        let kib = tuning.get(&RING_KIB);
        let resident = device.info.resident_groups((kib + KIB_BESIDE_RING) << 10);
        let groups = resident.min(MOST_RESIDENT_GROUPS) * device.info.compute_units;
        Self { tile: 8 * (kib << 10), group: tuning.get(&GROUP), groups }
    }

    /// The macros of lattice.cl.
    pub fn defines(self) -> [(&'static str, u64); 5] {
        [
            ("RINGS", 1),
            ("RING_TILE", self.tile),
            ("MOST_SLOTS", MOST_SLOTS),
            ("PATTERNS", PATTERNS as u64),
            ("LIST", LIST),
        ]
    }
}

pub struct RingProgram {
    pub program: Program,
    pub arithmetic: Arithmetic,
    pub sizes: RingSizes,
    depth_percent: u64,
    patterns: RefCell<Vec<Rc<PatternTables>>>,
    rings: RefCell<TilingCache<Rc<RingTables>>>,
}

impl RingProgram {
    pub fn new(setup: &Setup, program: Program) -> Self {
        Self {
            program,
            arithmetic: variants::arithmetic(setup.variant),
            sizes: RingSizes::of(setup),
            depth_percent: setup.tuning.get(&RING_DEPTH),
            patterns: RefCell::default(),
            rings: RefCell::default(),
        }
    }

    /// Tables for a batch with this many candidates of one of a job's rings.
    pub fn tables(
        &self,
        context: &Context,
        job: &FactorJob,
        ring: &Arc<Ring>,
        candidates: u64,
    ) -> Result<Rc<RingTables>> {
        let (patterns, sieve) = (self.patterns_of(context, ring.form)?, job.sieve());
        let cost = job.test_cost(self.arithmetic);
        let budget = Budget {
            tile: self.sizes.tile,
            depth_per_cell: DEPTH_PER_CELL * cost * self.depth_percent as f64 / 100.0,
            least_chance: LEAST_CHANCE / cost,
        };
        let make = || {
            let began = Instant::now();
            let mut tiling = Tiling::new(ring, budget, candidates);
            log::debug!("{tiling}, made in {:.1?}", began.elapsed());
            let offsets = match sieve {
                Sieve::Device => std::mem::take(&mut tiling.offsets),
                Sieve::Cpu => OffsetTable::default(),
            };
            Ok(Rc::new(RingTables {
                patterns,
                locators: Buffer::from_slice(context, &tiling.locators)?,
                pieces: Buffer::from_slice(context, &tiling.pieces)?,
                blocks: Buffer::from_slice(context, &tiling.blocks)?,
                rounds: Buffer::from_slice(context, &offsets.rounds)?,
                heads: Buffer::from_slice(context, &offsets.heads)?,
                quads: Buffer::from_slice(context, &offsets.quads)?,
                tiling,
            }))
        };
        self.rings
            .borrow_mut()
            .get_or_make(|tables| tables.tiling.serves(ring, budget, candidates), make)
    }

    fn patterns_of(&self, context: &Context, form: &'static Form) -> Result<Rc<PatternTables>> {
        if let Some(tables) = self.patterns.borrow().iter().find(|tables| tables.form == form) {
            return Ok(tables.clone());
        }
        let Patterns { patterns, entries, .. } = Patterns::of(form);
        let (patterns, entries) =
            (Buffer::from_slice(context, patterns)?, Buffer::from_slice(context, entries)?);
        let tables = Rc::new(PatternTables { form, patterns, entries });
        self.patterns.borrow_mut().push(tables.clone());
        Ok(tables)
    }
}
