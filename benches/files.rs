//! Whether writing and reading CSV cost the same for each byte of 1 GB as of 100 MB.

use std::time::Instant;

use ergodic::Generator;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};

const COLUMNS: usize = 100;
/// A row takes about 1.9 kB.
const ROWS_IN_100_MB: usize = 52_000;

/// The most memory that the process has held, where Linux tells.
fn peak_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(1024.0 * kilobytes.parse::<f64>().ok()?)
}

/// The seconds to write, the seconds to read and the peak memory of reading, each for one GB.
fn measure(rows: usize) -> Result<[f64; 3], Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("draws.csv");
    let mut rng = Generator::seed_from_u64(1);
    let mut row = || (0..COLUMNS).map(|_| rng.random::<f64>()).collect();
    let draws = (0..4).map(|_| (0..rows / 4).map(|_| row()).collect()).collect();
    let chain = Chain::from_draws((0..COLUMNS).map(|index| format!("x[{index}]")), draws)?;
    let start = Instant::now();
    chain.write_csv(&path)?;
    let write = start.elapsed().as_secs_f64();

    // A process of its own reads, so that memory freed here does not count.
    let output = std::process::Command::new(std::env::current_exe()?).arg(&path).output()?;
    let [read, memory]: [f64; 2] = serde_json::from_slice(&output.stdout)?;
    let gigabytes = std::fs::metadata(&path)?.len() as f64 / 1e9;
    println!("{gigabytes:.2} GB: write {write:.2} s, read {read:.2} s in {:.0} MB", memory / 1e6);
    Ok([write, read, memory].map(|cost| cost / gigabytes))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if let Some(path) = std::env::args().find(|argument| argument.ends_with(".csv")) {
        let start = Instant::now();
        std::hint::black_box(Chain::read_csv(path)?);
        println!("[{}, {}]", start.elapsed().as_secs_f64(), peak_bytes().unwrap_or(0.0));
        return Ok(());
    }
    let (small, large) = (measure(ROWS_IN_100_MB)?, measure(10 * ROWS_IN_100_MB)?);
    for (index, name) in ["time to write", "time to read", "memory to read"].iter().enumerate() {
        println!("{name} a byte, 1 GB over 100 MB: {:.2}", large[index] / small[index]);
    }
    Ok(())
}
