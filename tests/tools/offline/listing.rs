//! A compiled kernel, and counts of its machine code.

/// A line of machine code, as far as the counts need it.
pub enum Line {
    Label(String),
    /// A jump, with all the words that may name its target.
    Branch(Vec<String>),
    /// An instruction that runs in every lane, by its name.
    Vector(String),
}

pub struct Kernel {
    pub name: String,
    pub code: Vec<Line>,
    /// Vector registers for each lane; on Intel, registers for each thread.
    pub registers: u64,
    pub spilled_bytes: u64,
    /// Memory for arrays that are indexed at run time, and for spills.
    pub private_bytes: u64,
    /// The waves, warps or threads that one SIMD holds.
    pub waves: u64,
}

/// The products of 32 bits by 32 on each maker's cards.
const WIDE_PRODUCTS: [&str; 5] = ["v_mad_u64", "IMAD.WIDE", "IMAD.HI", "mach", "mul"];

fn vector_names(code: &[Line]) -> impl Iterator<Item = &String> {
    code.iter().filter_map(|line| if let Line::Vector(name) = line { Some(name) } else { None })
}

impl Kernel {
    /// The most vector instructions between two labels or branches.
    pub fn longest_block(&self) -> u64 {
        let blocks = self.code.split(|line| !matches!(line, Line::Vector(_)));
        blocks.map(<[Line]>::len).max().unwrap_or(0) as u64
    }

    /// The most vector instructions in a loop that has no loop inside it and no wide product.
    pub fn longest_loop_of_logic(&self) -> u64 {
        let start_of = |end: usize| {
            let Line::Branch(targets) = &self.code[end] else { return None };
            let is_target = |line: &Line| matches!(line, Line::Label(it) if targets.contains(it));
            self.code[..end].iter().rposition(is_target)
        };
        let loops: Vec<_> =
            (0..self.code.len()).filter_map(|end| Some(start_of(end)?..end)).collect();
        let innermost = loops.iter().filter(|outer| {
            !loops.iter().any(|it| it != *outer && outer.start <= it.start && it.end <= outer.end)
        });
        let is_product = |name: &String| WIDE_PRODUCTS.iter().any(|it| name.starts_with(it));
        let bodies = innermost.map(|lines| &self.code[lines.clone()]);
        let logic = bodies.filter(|body| !vector_names(body).any(is_product));
        logic.map(|body| vector_names(body).count()).max().unwrap_or(0) as u64
    }
}
