//! The nine benchmark kernels of `fixtures/bench`, with their launches and data.

use bbprof_runtime::{Argument, Grid};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

/// The names of the kernels, which are also those of their files.
pub const NAMES: [&str; 9] = [
    "vector_add",
    "three_arms",
    "stencil",
    "reduce",
    "matmul",
    "nbody",
    "mandelbrot",
    "collatz",
    "sparse",
];

/// How large the problems are.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// The side of the stencil. Its square is the length of the element-wise kernels.
    pub side: usize,
    /// The side of the matrices.
    pub matrix: usize,
    /// The number of bodies.
    pub bodies: usize,
    /// The side of the Mandelbrot image. Its square is the length of Collatz, and the number of
    /// sparse rows.
    pub image: usize,
}

impl Scale {
    /// Small enough for an interpreter.
    pub const TINY: Self = Self { side: 128, matrix: 48, bodies: 256, image: 64 };
    /// Fills a CPU for some milliseconds.
    pub const CPU: Self = Self { side: 2048, matrix: 384, bodies: 4096, image: 512 };
    /// Fills a large GPU.
    pub const GPU: Self = Self { side: 8192, matrix: 2048, bodies: 135_168, image: 2048 };
}

/// One launch.
pub struct Workload {
    /// The kernel.
    pub name: &'static str,
    /// The size of the launch.
    pub grid: Grid,
    /// The arguments.
    pub arguments: Vec<Argument>,
}

impl Workload {
    /// The launch of `name`, which is one of [`NAMES`], with seeded data.
    pub fn new(name: &'static str, scale: Scale) -> Self {
        let Scale { side, matrix, bodies, image } = scale;
        let mut random = Pcg32::seed_from_u64(1);
        let mut floats = |count: usize| {
            Argument::Buffer(
                (0..count).flat_map(|_| random.random::<f32>().to_le_bytes()).collect(),
            )
        };
        let zeros = |count: usize| Argument::Buffer(vec![0; 4 * count]);
        let int = |value: usize| Argument::Value((value as u32).to_le_bytes().to_vec());
        let line = |count| Grid { global: vec![count], local: Some(vec![256]) };
        let square = |side| Grid { global: vec![side; 2], local: Some(vec![16; 2]) };
        let (n, cells, pixels) = (side * side, matrix * matrix, image * image);
        let (grid, arguments) = match name {
            "vector_add" | "three_arms" => (line(n), vec![floats(n), floats(n), zeros(n), int(n)]),
            "stencil" => (square(side), vec![floats(n), zeros(n), int(side), int(side)]),
            "reduce" => (line(n), vec![floats(n), zeros(n / 256), int(n)]),
            "matmul" => {
                (square(matrix), vec![floats(cells), floats(cells), zeros(cells), int(matrix)])
            }
            "nbody" => (line(bodies), vec![floats(4 * bodies), zeros(4 * bodies), int(bodies)]),
            "mandelbrot" => (square(image), vec![zeros(pixels), int(image), int(image), int(256)]),
            "collatz" => (line(pixels), vec![zeros(pixels), int(pixels)]),
            _ => {
                let (starts, columns, entries) = sparse_rows(pixels);
                let (values, x) = (floats(entries), floats(pixels));
                (line(pixels), vec![starts, columns, values, x, zeros(pixels), int(pixels)])
            }
        };
        Self { name, grid, arguments }
    }
}

/// Rows of 0 to 63 entries, most of them short, in columns near the diagonal.
fn sparse_rows(rows: usize) -> (Argument, Argument, usize) {
    let mut random = Pcg32::seed_from_u64(2);
    let (mut starts, mut columns) = (vec![0u32], Vec::new());
    for row in 0..rows {
        for _ in 0..(random.random::<f32>().powi(3) * 64.0) as u32 {
            columns.push(((row + random.random_range(0..1024)) % rows) as u32);
        }
        starts.push(columns.len() as u32);
    }
    let buffer =
        |words: &[u32]| Argument::Buffer(words.iter().flat_map(|w| w.to_le_bytes()).collect());
    (buffer(&starts), buffer(&columns), columns.len())
}
