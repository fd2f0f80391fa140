//! Checkpoints that have been cut or corrupted.

use std::fs;
use std::sync::LazyLock;

use ergodic::prelude::*;
use ergodic::{Error, Result};
use proptest::prelude::{ProptestConfig, any, prop, prop_assert, proptest};
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::checkpoint::scratch;
use crate::{assert_error, assert_prefix, normal};

fn run(draws: usize, path: &std::path::Path) -> Result<Chain> {
    let target = normal(2);
    Slice::new().on(&target).chains(2).warmup(5).seed(1).draws(draws).checkpoint(path).run()
}

/// The file of a run that was extended from 10 draws to 20, and its chain.
static SOUND: LazyLock<(Vec<u8>, Chain)> = LazyLock::new(|| {
    let (_folder, path) = scratch();
    let chain = run(10, &path).and_then(|_| run(20, &path)).unwrap();
    (fs::read(&path).unwrap(), chain)
});

/// Whether a file is refused and left as it is. If not, it must hold and resume the right draws.
fn is_refused(bytes: &[u8]) -> bool {
    let (_folder, path) = scratch();
    fs::write(&path, bytes).unwrap();
    let Ok(part) = Chain::from_checkpoint(&path) else {
        assert_error!(run(20, &path), Error::InvalidCheckpoint { .. }, "run.checkpoint");
        assert!(fs::read(&path).unwrap() == bytes);
        return true;
    };
    assert_prefix(&part, &SOUND.1);
    assert!(
        run(20, &path).unwrap() == SOUND.1 && Chain::from_checkpoint(&path).unwrap() == SOUND.1
    );
    false
}

/// The places of the records' payloads.
fn payloads(bytes: &[u8]) -> Vec<std::ops::Range<usize>> {
    let at = |start: usize| {
        let length = u64::from_le_bytes(*bytes.get(start..)?.first_chunk()?) as usize;
        Some(start + 12..start + 12 + length)
    };
    std::iter::successors(at(32), |last| at(last.end + 4)).collect()
}

fn mend_checksum(bytes: &mut [u8], covered: std::ops::Range<usize>) {
    let checksum = crc32fast::hash(&bytes[covered.clone()]);
    bytes[covered.end..][..4].copy_from_slice(&checksum.to_le_bytes());
}

#[test]
fn a_torn_last_write_falls_back_and_an_earlier_cut_is_refused() {
    let bytes = &SOUND.0;
    assert!(!is_refused(&bytes[..bytes.len() - 1]));
    for length in [1, 8, 31, 32, 100, bytes.len() / 2] {
        assert!(is_refused(&bytes[..length]), "cut to {length}");
    }
}

#[test]
fn a_later_format_is_named_as_such() {
    let ((_folder, path), mut bytes) = (scratch(), SOUND.0.clone());
    bytes[8] = 4;
    mend_checksum(&mut bytes, 0..28);
    fs::write(&path, bytes).unwrap();
    assert_error!(Chain::from_checkpoint(&path), Error::InvalidCheckpoint { .. }, "later release");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() })]

    #[test]
    fn a_cut_never_gives_wrong_draws(length in any::<Index>()) {
        is_refused(&SOUND.0[..1 + length.index(SOUND.0.len())]);
    }

    #[test]
    fn any_changed_byte_is_refused(place in any::<Index>(), flip in 1..=255_u8) {
        let mut bytes = SOUND.0.clone();
        *place.get_mut(&mut bytes) ^= flip;
        prop_assert!(is_refused(&bytes));
    }

    #[test]
    fn what_was_written_but_not_committed_is_ignored(tail in prop::collection::vec(any::<u8>(), 1..99)) {
        prop_assert!(!is_refused(&[&SOUND.0[..], &tail].concat()));
    }

    #[test]
    fn nonsense_under_a_right_checksum_is_refused_or_read_in_bounds(
        record in any::<Index>(),
        place in 0..60_usize,
        nonsense in prop::collection::vec(prop::sample::select(vec![0, 1, 3, 127, 255_u8]), 1..11),
    ) {
        let ((_folder, path), mut bytes) = (scratch(), SOUND.0.clone());
        let payload = record.get(&payloads(&bytes)).clone();
        let spoilt = bytes[payload.clone()].iter_mut().skip(place % payload.len());
        spoilt.zip(nonsense).for_each(|(byte, nonsense)| *byte = nonsense);
        mend_checksum(&mut bytes, payload.start - 12..payload.end);
        fs::write(&path, bytes).unwrap();
        match Chain::from_checkpoint(&path) {
            Ok(chain) => prop_assert!(chain.total_draws() <= 40 && !chain.summary().to_string().is_empty()),
            Err(error) => prop_assert!(matches!(error, Error::InvalidCheckpoint { .. }), "{error}"),
        }
    }
}
