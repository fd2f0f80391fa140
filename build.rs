//! Digests the code that decides what a chain draws, so that no run is resumed under other code.

use std::path::Path;
use std::{env, fs, io};

const KERNELS: [&str; 6] =
    ["src/math", "src/density", "src/model", "src/stats", "src/sampler", "src/run/worker.rs"];

fn main() -> io::Result<()> {
    let mut digest = 0xcbf2_9ce4_8422_2325;
    for path in KERNELS {
        println!("cargo::rerun-if-changed={path}");
        digest = absorb(digest, Path::new(path))?;
    }
    let version = env::var("CARGO_PKG_VERSION").unwrap_or_default();
    println!("cargo::rustc-env=ERGODIC_KERNELS={version}+{digest:016x}");
    Ok(())
}

/// Adds the Rust source at or under `path` to an FNV-1a hash, whatever its line endings.
fn absorb(digest: u64, path: &Path) -> io::Result<u64> {
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| {
            path.is_dir() || path.is_file() && path.extension() == Some("rs".as_ref())
        });
        paths.sort();
        return paths.iter().try_fold(digest, |digest, path| absorb(digest, path));
    }
    let bytes = fs::read(path)?.into_iter().filter(|&byte| byte != b'\r');
    Ok(bytes.fold(digest, |digest, byte| (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)))
}
