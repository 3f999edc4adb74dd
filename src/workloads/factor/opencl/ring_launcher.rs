//! Launches `regions.cl` and `lattice.cl` on the ring parts of a batch.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::super::job::FactorJob;
use super::super::layout::ring::Ring;
use super::super::sieve::patterns::Block;
use super::super::sieve::tiling::{MOST_SLOTS, Placement};
use super::arguments::{LadderTable, PlacedPiece, RingLaunch, SLOT_WORDS};
use super::host_sieve::HostSieve;
use super::labels::{FIRST_LABEL, Labels};
use super::ring_program::{LIST, RingProgram, RingTables};
use crate::Result;
use crate::device::opencl::{Buffer, Kernel, Queue};

/// The most slots in a launch, and the most blocks that the host sieves for one: 6 and 16 MiB.
const MOST_LAUNCH_SLOTS: u64 = 1 << 17;
const MOST_LAUNCH_BLOCKS: u64 = 1 << 19;

/// Where a batch's ring parts report, and what.
pub struct Reporting<'a> {
    pub buffer: &'a Buffer<[u32; 2]>,
    /// Check words below this are near misses.
    pub width: u32,
    pub labels: &'a mut Labels,
}

/// The buffers and kernels of one stream.
pub struct RingLauncher {
    program: Rc<RingProgram>,
    place_pieces: Kernel,
    sweep_ring: Kernel,
    placed: Buffer<PlacedPiece>,
    slots: Buffer<[u32; SLOT_WORDS]>,
    sieved: Buffer<Block>,
    lists: Buffer<u32>,
    tiles_taken: Buffer<u32>,
}

impl RingLauncher {
    pub fn new(program: &Rc<RingProgram>, queue: &Queue) -> Result<Self> {
        let (context, sizes) = (queue.context(), program.sizes);
        Ok(Self {
            program: program.clone(),
            place_pieces: program.program.kernel("place_pieces")?,
            sweep_ring: program.program.kernel("sweep_ring")?,
            placed: Buffer::new(context, 0)?,
            slots: Buffer::new(context, MOST_LAUNCH_SLOTS as usize)?,
            sieved: Buffer::new(context, 0)?,
            lists: Buffer::new(context, (sizes.groups * (LIST + sizes.group)) as usize)?,
            tiles_taken: Buffer::new(context, 1)?,
        })
    }

    /// Tests some runs of one of a job's rings. They are sieved by `host_sieve`, or else by the device.
    pub fn run(
        &mut self,
        queue: &Queue,
        job: &FactorJob,
        (ring, runs): (&Arc<Ring>, Vec<Range<u64>>),
        mut host_sieve: Option<&mut HostSieve>,
        reporting: &mut Reporting,
    ) -> Result<()> {
        let candidates = runs.iter().map(|run| run.end - run.start).sum();
        let tables = self.program.tables(queue.context(), job, ring, candidates)?;
        let tiling = &tables.tiling;
        let most_slots = match host_sieve {
            Some(_) => (MOST_LAUNCH_BLOCKS / tiling.most_blocks() as u64)
                .clamp(MOST_SLOTS, MOST_LAUNCH_SLOTS),
            None => MOST_LAUNCH_SLOTS,
        };
        let placements = runs.into_iter().flat_map(|indices| tiling.placements(indices));
        for placements in in_launches(placements, tiling.slots, most_slots) {
            if let Some(sieve) = &mut host_sieve {
                if self.sieved.capacity() < most_slots as usize * tiling.most_blocks() {
                    self.sieved =
                        Buffer::new(queue.context(), most_slots as usize * tiling.most_blocks())?;
                }
                sieve.send_pieces(queue, &self.sieved, tiling, &placements)?;
            }
            let most_blocks = host_sieve.as_ref().map_or(0, |_| tiling.most_blocks() as u32);
            self.launch(queue, &tables, placements, most_blocks, reporting)?;
        }
        Ok(())
    }

    fn launch(
        &mut self,
        queue: &Queue,
        tables: &RingTables,
        placements: Vec<Placement>,
        most_blocks: u32,
        Reporting { buffer, width, labels }: &mut Reporting,
    ) -> Result<()> {
        let (tiling, program) = (&tables.tiling, &self.program);
        let (ring, first_slot, mut placed) = (&tiling.ring, labels.slots(), Vec::new());
        for placement in placements {
            placed.push(PlacedPiece::new(&placement, (labels.slots() - first_slot) / tiling.slots));
            labels.add(tiling, placement);
        }
        if self.placed.capacity() < placed.len() {
            self.placed =
                Buffer::new(queue.context(), placed.len().next_power_of_two().max(1 << 10))?;
        }
        queue.write(&self.placed, &placed)?;

        let (slots, group) = (labels.slots() - first_slot, program.sizes.group);
        let launch = RingLaunch {
            tiles: (slots / tiling.slots) as u32,
            placements: placed.len() as u32,
            label: FIRST_LABEL + first_slot as u32,
            width: *width,
            most_blocks,
            ..RingLaunch::of(tiling)
        };
        let plan = program.arithmetic.ladder(ring.number.exponent(), 1 << ring.bits.0);
        let ladder = LadderTable::new(plan, program.arithmetic.is_paired(), ring.number.target());
        queue.launch(
            &mut self.place_pieces,
            slots.div_ceil(group) as usize,
            group as usize,
            &[&launch, &self.placed, &self.slots, &self.tiles_taken],
        )?;
        queue.launch(
            &mut self.sweep_ring,
            program.sizes.groups.min(launch.tiles.into()) as usize,
            group as usize,
            &[
                &launch,
                &ladder,
                &self.slots,
                &tables.pieces,
                &tables.blocks,
                &tables.rounds,
                &tables.heads,
                &tables.quads,
                &tables.patterns.patterns,
                &tables.locators,
                &tables.patterns.entries,
                &self.sieved,
                &self.lists,
                &self.tiles_taken,
                *buffer,
            ],
        )
    }
}

/// Cuts placements into launches of at most `most` slots. Each placement starts a new tile.
fn in_launches(
    placements: impl Iterator<Item = Placement>,
    tile_slots: u64,
    most: u64,
) -> Vec<Vec<Placement>> {
    let (mut launches, mut room) = (Vec::<Vec<Placement>>::new(), 0);
    for mut rest in placements {
        while rest.regions() > 0 {
            match launches.last_mut() {
                Some(launch) if room > 0 => {
                    let (mut part, regions) = (rest.clone(), rest.regions().min(room));
                    rest.patch.parameters.start += regions;
                    part.patch.parameters.end = rest.patch.parameters.start;
                    launch.push(part);
                    room -= regions.next_multiple_of(tile_slots);
                }
                _ => {
                    launches.push(Vec::new());
                    room = most - most % tile_slots;
                }
            }
        }
    }
    launches
}
