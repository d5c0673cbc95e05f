//! A trial's memory and arguments, as `driver.c` reads them.
//!
//! Each array and each table gets just the bytes that the walk used. What it never used is null or empty. Containers
//! and descriptors are laid out as the compilers' libraries have them.

use std::fmt::Write;

use crate::case::Trial;
use crate::language::Language;
use crate::nest::*;
use crate::scalar::Scalar;
use crate::walk::layout::Layout;

/// The limits of `driver.c`.
const MOST_BLOCKS: usize = 64;
const MOST_ARGUMENTS: usize = 48;
const MOST_BYTES: usize = 1 << 22;
/// `CFI_VERSION` in flang's `ISO_Fortran_binding.h`.
const DESCRIPTOR_VERSION: i64 = 20240719;

pub struct Image {
    pub bytes: Vec<u8>,
    /// The statements and iterations that the kernel runs, at most.
    pub statements: i64,
    /// The arguments, for a reader.
    pub summary: String,
}

#[derive(Clone, Copy)]
enum Word {
    Number(i64),
    /// The offset may lie outside the block, where only other offsets from there are used.
    Pointer {
        block: usize,
        offset: i64,
    },
    Errno,
}

#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    /// A table has these instead.
    words: Vec<Word>,
    is_written: bool,
    has_reals: bool,
}

struct Builder<'a> {
    kernel: &'a Kernel,
    layout: Layout,
    blocks: Vec<Block>,
    moves_pointers: bool,
}

impl Image {
    pub fn new(kernel: &Kernel, trial: &Trial, layout: Layout, statements: i64, moves_pointers: bool) -> Option<Self> {
        let mut builder = Builder { kernel, layout, blocks: Vec::new(), moves_pointers };
        (0..kernel.arrays.len()).try_for_each(|array| builder.cover(array))?;
        builder.copy_buffers();
        let (mut arguments, mut summary) = (Vec::new(), String::new());
        for parameter in kernel.parameters() {
            let first = arguments.len();
            match parameter {
                Parameter::Size(at) => arguments.push(Word::Number(trial.sizes[at])),
                Parameter::Dimension(at, dim) => {
                    let placement = &builder.layout.placements[at];
                    let is_stride = kernel.arrays[at].shape.is_linear();
                    arguments.push(Word::Number(if is_stride {
                        placement.strides[dim]
                    } else {
                        placement.lengths[dim]
                    }));
                }
                Parameter::Array(at) => arguments.extend(builder.array(at)),
            }
            let words: Vec<_> = arguments[first..].iter().map(Word::to_string).collect();
            let _ = write!(summary, "{}={} ", crate::print::name(parameter), words.join(","));
        }
        if kernel.takes_struct {
            arguments = vec![builder.table(arguments)];
        }
        for (at, block) in builder.blocks.iter().enumerate().filter(|(_, block)| block.length() > 0) {
            let _ = write!(summary, "|b{at}|={} ", block.length());
        }
        let fits =
            builder.blocks.len() <= MOST_BLOCKS && builder.blocks.iter().all(|block| block.length() <= MOST_BYTES);
        (fits && arguments.len() <= MOST_ARGUMENTS).then(|| Self {
            bytes: builder.encode(&arguments),
            statements,
            summary,
        })
    }
}

impl Builder<'_> {
    /// Containers and Fortran's arrays are there in full.
    fn cover(&mut self, at: usize) -> Option<()> {
        let (array, placement) = (&self.kernel.arrays[at], &self.layout.placements[at]);
        let (size, buffer) = (array.element.bytes() * array.fields as i64, &mut self.layout.buffers[placement.buffer]);
        if array.role == Role::Section {
            return Some(());
        }
        if self.kernel.language == Language::Fortran {
            let ends =
                placement.lengths.iter().zip(&placement.strides).map(|(length, stride)| (length - 1) * stride * size);
            let (low, high) = ends.fold((0, size), |(low, high), end| (low + end.min(0), high + end.max(0)));
            let origin = self.layout.nodes[placement.root].origin;
            return buffer.cover(origin + low, origin + high);
        }
        let mut level = vec![&self.layout.nodes[placement.root]];
        for _ in (1..array.rank).filter(|_| array.shape == Shape::Vectors) {
            level =
                level.iter().flat_map(|node| &node.rows).filter_map(|slot| Some(&self.layout.nodes[slot.0?])).collect();
        }
        level.retain(|node| array.shape.knows_length() && node.length > 0);
        // A vector owns its elements.
        level.sort_by_key(|node| node.origin);
        level.windows(2).all(|pair| pair[0].origin + pair[0].length * size <= pair[1].origin).then_some(())?;
        level.iter().try_for_each(|node| buffer.cover(node.origin, node.origin + node.length * size))
    }

    fn copy_buffers(&mut self) {
        for buffer in &mut self.layout.buffers {
            // Zeros and huge numbers make arithmetic on a cell that the source never reads raise exceptions.
            buffer.fill(self.layout.random.pick(&[0, 0x7f, 0xfe]));
            buffer.used = buffer
                .used
                .map(|(low, high)| (low & -buffer.alignment, (high + buffer.alignment - 1) & -buffer.alignment));
            let range = |(low, high): (i64, i64)| (low - buffer.window.0) as usize..(high - buffer.window.0) as usize;
            let bytes = buffer.used.map_or_else(Vec::new, |used| buffer.initial[range(used)].to_vec());
            self.blocks.push(Block {
                bytes,
                words: Vec::new(),
                is_written: buffer.is_written,
                has_reals: buffer.has_reals,
            });
        }
    }

    fn table(&mut self, words: Vec<Word>) -> Word {
        self.blocks.push(Block { words, is_written: self.moves_pointers, ..Block::default() });
        Word::Pointer { block: self.blocks.len() - 1, offset: 0 }
    }

    fn array(&mut self, at: usize) -> Vec<Word> {
        let (array, placement) = (&self.kernel.arrays[at], self.layout.placements[at].clone());
        if array.role == Role::Status && self.layout.watches_errno {
            return vec![Word::Errno];
        }
        let levels = if array.shape.has_tables() { array.rank - 1 } else { 0 };
        let first_table = self.blocks.len();
        (0..levels).for_each(|_| _ = self.table(Vec::new()));
        let words = self.node(at, Some(placement.root), first_table..first_table + levels);
        match (array.shape, self.kernel.language) {
            (Shape::Vector | Shape::Vectors, Language::Rust) => words[1..].to_vec(),
            (Shape::Vector | Shape::Vectors, _) => vec![self.table(words)],
            (Shape::Assumed | Shape::Pointer, _) => {
                let (size, is_pointer) = (array.element.bytes(), i64::from(array.shape == Shape::Pointer));
                let code = match array.element {
                    Scalar::F32 => 27,
                    Scalar::F64 => 28,
                    Scalar::I64 => 10,
                    _ => 9,
                };
                let head = DESCRIPTOR_VERSION | (array.rank as i64) << 32 | code << 40 | is_pointer << 48;
                let dims =
                    (0..array.rank).rev().flat_map(|dim| [1, placement.lengths[dim], placement.strides[dim] * size]);
                vec![
                    self.table(
                        words.into_iter().chain([size, head].into_iter().chain(dims).map(Word::Number)).collect(),
                    ),
                ]
            }
            _ => words,
        }
    }

    /// What refers to a node: a pointer or a vector. `tables` are the blocks of its level and those below.
    fn node(&mut self, at: usize, node: Option<usize>, tables: std::ops::Range<usize>) -> Vec<Word> {
        let (array, buffer) = (&self.kernel.arrays[at], self.layout.placements[at].buffer);
        let (is_vector, length) = (array.shape.knows_length(), node.map_or(0, |node| self.layout.nodes[node].length));
        let size = if tables.is_empty() {
            array.element.bytes() * array.fields as i64
        } else if is_vector {
            24
        } else {
            8
        };
        let start = node.filter(|_| length > 0 || tables.is_empty() && !is_vector).and_then(|node| {
            if tables.is_empty() {
                return Some((buffer, self.layout.nodes[node].origin - self.layout.buffers[buffer].used?.0));
            }
            let first = if is_vector { 0 } else { self.layout.nodes[node].start? };
            let offset = 8 * self.blocks[tables.start].words.len() as i64 - first * size;
            for entry in first..length {
                let row = self.layout.nodes[node].rows.get(entry as usize).and_then(|slot| slot.0);
                let words = self.node(at, row, tables.start + 1..tables.end);
                self.blocks[tables.start].words.extend(words);
            }
            Some((tables.start, offset))
        });
        // An empty `Vec` points to its alignment.
        let nothing = Word::Number(if self.kernel.language == Language::Rust { 8 } else { 0 });
        let pointer =
            |further| start.map_or(nothing, |(block, offset)| Word::Pointer { block, offset: offset + further });
        match (is_vector, self.kernel.language) {
            (true, Language::Rust) => vec![Word::Number(length), pointer(0), Word::Number(length)],
            (true, _) => vec![pointer(0), pointer(length * size), pointer(length * size)],
            (false, _) => vec![pointer(0)],
        }
    }

    fn encode(&mut self, arguments: &[Word]) -> Vec<u8> {
        let mut out = Vec::new();
        let put = |out: &mut Vec<u8>, numbers: &[i64]| out.extend(numbers.iter().flat_map(|each| each.to_le_bytes()));
        put(&mut out, &[self.blocks.len() as i64]);
        for block in &self.blocks {
            let flags = [block.is_written, block.has_reals, !block.words.is_empty(), self.layout.random.chance(65)];
            put(&mut out, &[block.length() as i64]);
            put(&mut out, &flags.map(i64::from));
        }
        for block in &self.blocks {
            out.extend(&block.bytes);
            out.resize(out.len().next_multiple_of(8), 0);
            block.words.iter().for_each(|word| put(&mut out, &word.numbers()));
        }
        put(&mut out, &[arguments.len() as i64]);
        arguments.iter().for_each(|word| put(&mut out, &word.numbers()));
        out
    }
}

impl Block {
    fn length(&self) -> usize {
        self.bytes.len() + 8 * self.words.len()
    }
}

impl Word {
    fn numbers(self) -> [i64; 2] {
        match self {
            Self::Number(value) => [-1, value],
            Self::Errno => [-2, 0],
            Self::Pointer { block, offset } => [block as i64, offset],
        }
    }
}

impl std::fmt::Display for Word {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(value) => write!(f, "{value}"),
            Self::Errno => f.write_str("&errno"),
            Self::Pointer { block, offset } => write!(f, "b{block}{offset:+}"),
        }
    }
}
